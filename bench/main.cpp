#include <exception>
#include <iostream>

#include "bench/commands.hpp"

namespace {

int run(int argc, char** argv) {
  CLI::App program("Times Lacuna's numerical kernels.", "lacuna-bench");
  program.require_subcommand(1);
  lacuna::bench::add_als(program);
  lacuna::bench::add_banks(program);
  lacuna::bench::add_correlation(program);
  lacuna::bench::add_ideas(program);
  lacuna::bench::add_pagerank(program);
  lacuna::bench::add_window(program);
  lacuna::bench::add_solvers(program);
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "lacuna-bench: " << error.what() << '\n';
    return 1;
  }
}
