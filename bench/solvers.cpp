// lacuna-bench solvers: the time that each method takes to reach the same held-out error.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <memory>
#include <string>

#include "bench/commands.hpp"
#include "bench/convergence.hpp"
#include "bench/solver_arguments.hpp"
#include "kernels/cuda/ablations/ablations.hpp"

namespace lacuna::bench {
namespace {

struct Arguments : SolverArguments {
  std::vector<std::string> solvers{"als", "tucker", "sgd"};
  std::vector<std::size_t> lock_free;
  std::vector<double> targets{0.5, 0.3, 0.12};
  kernels::SweepOptions sweep;
  bool json = false;
};

std::map<std::string, kernels::Method> methods() {
  return {{"als", kernels::Method::als}, {"tucker", kernels::Method::tucker}, {"sgd", kernels::Method::sgd}};
}

std::unique_ptr<kernels::Solver> make_lock_free([[maybe_unused]] const kernels::SolverOptions& options,
                                                [[maybe_unused]] std::size_t concurrent_updates) {
#ifdef LACUNA_HAS_CUDA
  if (options.backend == kernels::Backend::cuda) {
    return kernels::descent::make_solver(options.rank,
                                         kernels::cuda::make_lock_free_sgd(options.rank, concurrent_updates));
  }
#endif
  throw std::runtime_error("--lock-free needs the CUDA back end");
}

void print_json(const std::string& name, const Convergence& convergence, const Arguments& arguments) {
  const auto number = [](std::optional<double> value) {
    return value && std::isfinite(*value) ? fmt::format("{:.5f}", *value) : "null";
  };
  std::string errors;
  for (const Sample& sample : convergence.samples)
    errors += (errors.empty() ? "" : ", ") + number(sample.held_out_rmse);
  std::string times;
  for (const double target : arguments.targets) {
    times +=
        fmt::format(R"({}"{}": {})", times.empty() ? "" : ", ", target, number(convergence.ms_until(target)));
  }
  fmt::print(R"({{"solver": "{}", "ms_per_sweep": {:.4f}, "setup_ms": {:.1f}, "peak_bytes": {}, )"
             R"("ms_to_rmse": {{{}}}, "held_out_rmse_by_sweep": [{}]}})"
             "\n",
             name, convergence.median_ms(), convergence.setup_ms, convergence.peak_bytes, times, errors);
}

void print_line(const std::string& name, const Convergence& convergence, const Arguments& arguments) {
  fmt::print("{:<16} {:8.3f} ms/sweep, set-up {:.0f} ms, peak {:.3f} GB, last RMSE {:.4f}", name,
             convergence.median_ms(), convergence.setup_ms, static_cast<double>(convergence.peak_bytes) / 1e9,
             convergence.samples.back().held_out_rmse);
  for (const double target : arguments.targets) {
    const std::optional<double> ms = convergence.ms_until(target);
    fmt::print("; {} {}", target, ms ? fmt::format("in {:.1f} ms", *ms) : "not reached");
  }
  fmt::print("\n");
}

void run(const Arguments& arguments) {
  kernels::SolverOptions options = arguments.options();
  const Problem problem = read_problem(arguments.entries);
  const kernels::Factors start =
      problem.start.rank == options.rank ? problem.start : random_factors(problem.shape, options.rank);
  const auto compare = [&](const std::string& name, const std::unique_ptr<kernels::Solver>& solver) {
    const Convergence convergence =
        measure_convergence(problem, *solver, start, arguments.sweep, arguments.sweeps);
    (arguments.json ? print_json : print_line)(name, convergence, arguments);
  };
  for (const std::string& name : arguments.solvers) {
    options.method = methods().at(name);
    compare(name, kernels::make_solver(options));
  }
  for (const std::size_t updates : arguments.lock_free) {
    compare(fmt::format("lock-free {}", updates), make_lock_free(options, updates));
  }
}

}  // namespace

void add_solvers(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand("solvers", "Time ALS, FastTuckerPlus and SGD to equal error");
  command.option_defaults()->always_capture_default();
  arguments->sweeps = 30;
  arguments->add_to(command);
  command.option_defaults()->delimiter(',');
  command.add_option("--solver", arguments->solvers, "The methods to run")->check(CLI::IsMember(methods()));
  command
      .add_option("--lock-free", arguments->lock_free,
                  "Also run lock-free SGD, with this many updates at once")
      ->check(CLI::Range(16, 1 << 24));
  command.add_option("--target", arguments->targets, "Held-out RMSEs to report the time to");
  command.add_flag("--json", arguments->json, "Print one JSON object for each solver");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
