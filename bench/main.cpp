#include "bench/commands.hpp"
#include "bench/program.hpp"

namespace lacuna::bench {
namespace {

void define(CLI::App& program) {
  program.description("Times Lacuna's numerical kernels.");
  program.require_subcommand(1);
  add_als(program);
  add_banks(program);
  add_correlation(program);
  add_ablations(program);
  add_pagerank(program);
  add_window(program);
  add_solvers(program);
}

}  // namespace
}  // namespace lacuna::bench

int main(int argc, char** argv) {
  return lacuna::bench::run_program("lacuna-bench", lacuna::bench::define, argc, argv);
}
