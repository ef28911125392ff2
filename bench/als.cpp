// lacuna-bench als: the time of an ALS sweep, on a problem that torch_als.py has written.
#include <fmt/core.h>

#include <memory>
#include <string>

#include "bench/commands.hpp"
#include "bench/problem.hpp"

namespace lacuna::bench {
namespace {

struct Arguments {
  std::string entries;
  std::string backend = "auto";
  kernels::SolverOptions solver{.rank = 32};
  kernels::SweepOptions sweep;
  std::size_t sweeps = 10;
  bool json = false;
};

void run(Arguments arguments) {
  const bool on_gpu =
      arguments.backend == "cuda" || (arguments.backend == "auto" && kernels::probe_gpu().usable);
  arguments.solver.backend = on_gpu ? kernels::Backend::cuda : kernels::Backend::cpu;
  const Problem problem = read_problem(arguments.entries);
  if (problem.start.rank != arguments.solver.rank) {
    fmt::print(stderr, "{}.start has rank {}, so rank {} starts from random factors\n", arguments.entries,
               problem.start.rank, arguments.solver.rank);
  }
  const Measurement result = measure(problem, arguments.solver, arguments.sweep, arguments.sweeps);
  const char* backend = on_gpu ? "cuda" : "cpu";
  if (arguments.json) {
    fmt::print(R"({{"ms_per_sweep": {:.4f}, "setup_ms": {:.1f}, "held_out_rmse": {:.6f}, "peak_bytes": {}, )"
               R"("backend": "{}", "entries": {}, "rank": {}, "imbalance": {:.3f}}})"
               "\n",
               result.ms_per_sweep, result.setup_ms, result.held_out_rmse, result.peak_bytes, backend,
               problem.training.size(), arguments.solver.rank, result.last_sweep.imbalance);
    return;
  }
  fmt::print(
      "{} entries, rank {}, {}: {:.3f} ms/sweep, set-up {:.0f} ms, held-out RMSE {:.4f}, peak {:.3f} GB\n",
      problem.training.size(), arguments.solver.rank, backend, result.ms_per_sweep, result.setup_ms,
      result.held_out_rmse, static_cast<double>(result.peak_bytes) / 1e9);
}

}  // namespace

void add_als(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand("als", "Time ALS sweeps");
  command.option_defaults()->always_capture_default();
  command.add_option("--entries", arguments->entries, "What `torch_als.py --dump` wrote")->required();
  command.add_option("--rank", arguments->solver.rank, "Columns of each factor")
      ->check(CLI::Range(std::size_t{1}, kernels::max_rank));
  command.add_option("--sweeps", arguments->sweeps, "Sweeps to run; the median is reported")
      ->check(CLI::Range(1, 1'000'000));
  command.add_option("--backend", arguments->backend, "Where to solve")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  command.add_option("--threads", arguments->solver.threads, "CPU threads; 0 takes every core")
      ->check(CLI::Range(0, 4096));
  command.add_option("--huber", arguments->sweep.huber, "Huber's threshold, for robust weights");
  command.add_option("--smoothness", arguments->sweep.smoothness, "Penalty on the time factor's steps");
  command.add_option("--smoothing-rounds", arguments->sweep.smoothing_rounds,
                     "Even and odd solves of the bins");
  command.add_flag("--json", arguments->json, "Print one JSON object");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
