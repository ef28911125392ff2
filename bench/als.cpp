// lacuna-bench als: the time of an ALS sweep, on a problem that torch_als.py has written.
#include <fmt/core.h>

#include <memory>

#include "bench/commands.hpp"
#include "bench/problem.hpp"
#include "bench/solver_arguments.hpp"

namespace lacuna::bench {
namespace {

struct Arguments : SolverArguments {
  kernels::SweepOptions sweep;
  bool json = false;
};

void run(const Arguments& arguments) {
  const kernels::SolverOptions options = arguments.options();
  const Problem problem = read_problem(arguments.entries);
  if (problem.start.rank != options.rank) {
    fmt::print(stderr, "{}.start has rank {}, so rank {} starts from random factors\n", arguments.entries,
               problem.start.rank, options.rank);
  }
  const Measurement result = measure(problem, options, arguments.sweep, arguments.sweeps);
  const char* backend = options.backend == kernels::Backend::cuda ? "cuda" : "cpu";
  if (arguments.json) {
    fmt::print(R"({{"ms_per_sweep": {:.4f}, "setup_ms": {:.1f}, "held_out_rmse": {:.6f}, "peak_bytes": {}, )"
               R"("backend": "{}", "entries": {}, "rank": {}, "imbalance": {:.3f}}})"
               "\n",
               result.ms_per_sweep, result.setup_ms, result.held_out_rmse, result.peak_bytes, backend,
               problem.training.size(), options.rank, result.last_sweep.imbalance);
    return;
  }
  fmt::print(
      "{} entries, rank {}, {}: {:.3f} ms/sweep, set-up {:.0f} ms, held-out RMSE {:.4f}, peak {:.3f} GB\n",
      problem.training.size(), options.rank, backend, result.ms_per_sweep, result.setup_ms,
      result.held_out_rmse, static_cast<double>(result.peak_bytes) / 1e9);
}

}  // namespace

void add_als(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand("als", "Time ALS sweeps");
  command.option_defaults()->always_capture_default();
  arguments->add_to(command);
  command.add_option("--huber", arguments->sweep.huber, "Huber's threshold, for robust weights");
  command.add_option("--smoothness", arguments->sweep.smoothness, "Penalty on the time factor's steps");
  command.add_option("--smoothing-rounds", arguments->sweep.smoothing_rounds,
                     "Even and odd solves of the bins");
  command.add_flag("--json", arguments->json, "Print one JSON object");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
