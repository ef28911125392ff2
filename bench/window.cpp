// lacuna-bench window: a made-up tensor of any size on the GPU, filled and slid slab by slab as the daemon
// does.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string_view>

#include "bench/commands.hpp"
#include "bench/problem.hpp"
#include "bench/traffic.hpp"

namespace lacuna::bench {
namespace {

using kernels::Balancing;

constexpr std::uint32_t sweeps = 10;
constexpr std::uint32_t drift_stages = 8;

struct Arguments {
  TrafficOptions traffic;
  std::size_t rank = 32;
  bool drift = false;
};

class Window {
 public:
  Window(const Arguments& arguments, const kernels::Tuning& tuning)
      : bins_(arguments.traffic.bins),
        traffic_(arguments.traffic),
        solver_(kernels::make_solver(
            {.backend = kernels::Backend::cuda, .rank = arguments.rank, .tuning = tuning})) {
    solver_->grow(arguments.traffic.nodes, arguments.traffic.nodes);
    slide(bins_);
    solver_->set_factors(random_factors(solver_->shape(), arguments.rank));
  }

  kernels::Solver& solver() { return *solver_; }

  // Returns the seconds spent in the solver.
  double slide(std::uint32_t bins) {
    constexpr std::uint32_t batch_bins = 64;
    std::chrono::duration<double> spent{};
    for (const std::uint32_t end = next_bin_ + bins; next_bin_ < end;) {
      for (const auto& slab : traffic_.slabs(next_bin_, std::min(batch_bins, end - next_bin_))) {
        const auto start = std::chrono::steady_clock::now();
        solver_->append(slab);
        if (++next_bin_ > bins_) solver_->evict(1);
        spent += std::chrono::steady_clock::now() - start;
      }
    }
    return spent.count();
  }

  // On fresh measurements of a few bins.
  double held_out_rmse() const {
    std::vector<kernels::Entry> entries;
    for (std::uint32_t bin = 0; bin < bins_; bin += bins_ / 4 + 1) {
      for (const kernels::SlabEntry& entry : traffic_.slab(next_bin_ - bins_ + bin, 1)) {
        entries.push_back({entry.origin, entry.destination, bin, entry.value});
      }
    }
    return root_mean_square_error(solver_->factors(), entries);
  }

 private:
  std::uint32_t bins_;
  std::uint32_t next_bin_ = 0;
  Traffic traffic_;
  std::unique_ptr<kernels::Solver> solver_;
};

void run_steady(const Arguments& arguments) {
  Window window(arguments, {});
  std::vector<double> sweep_ms(sweeps);
  for (double& ms : sweep_ms) ms = 1e3 * window.solver().sweep({}).seconds;
  const double rmse = window.held_out_rmse();
  std::vector<double> step_ms(sweeps);
  for (double& ms : step_ms) {
    ms = 1e3 * window.slide(1);
    ms += 1e3 * window.solver().sweep(robust_sweep).seconds;
  }
  fmt::print(
      R"({{"entries": {}, "ms_per_sweep": {:.4f}, "ms_per_step": {:.3f}, "rmse": {:.6f}, "peak_bytes": {}}})"
      "\n",
      window.solver().entry_count(), median(sweep_ms), median(step_ms), rmse, window.solver().peak_bytes());
}

// The window turns over once, while the busiest nodes change. Prints the worst imbalances on the way.
void run_drifting(const Arguments& arguments, Balancing balancing, std::string_view name) {
  Window window(arguments, {.storage = kernels::Storage::sparse, .balancing = balancing, .time_parts = true});
  std::vector<double> sweep_ms;
  double modelled = 1;
  double measured = 1;
  for (std::uint32_t stage = 0; stage < drift_stages; ++stage) {
    window.slide(arguments.traffic.bins / drift_stages);
    window.solver().sweep({});  // takes in the new slabs
    const kernels::SweepReport report = window.solver().sweep({});
    sweep_ms.push_back(1e3 * report.seconds);
    modelled = std::max(modelled, report.imbalance);
    measured = std::max(measured, report.measured_imbalance);
  }
  fmt::print(
      R"({{"variant": "{}", "ms_per_sweep": {:.4f}, "imbalance": {:.3f}, "measured_imbalance": {:.3f}}})"
      "\n",
      name, median(sweep_ms), modelled, measured);
  std::fflush(stdout);
}

void run(const Arguments& arguments) {
  if (!arguments.drift) return run_steady(arguments);
  run_drifting(arguments, Balancing::heat, "heat");
  run_drifting(arguments, Balancing::equal_entries, "equal-entries");
  run_drifting(arguments, Balancing::row_per_block, "row-per-block");
}

}  // namespace

void add_window(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *program.add_subcommand("window", "Time a made-up sliding window on the GPU; prints JSON Lines");
  command.option_defaults()->always_capture_default();
  command.add_option("--nodes", arguments->traffic.nodes, "Origins, and as many destinations")
      ->check(CLI::Range(1, 65536));
  command.add_option("--bins", arguments->traffic.bins, "The window's length")
      ->check(CLI::Range(1, 1'000'000));
  command.add_option("--size", arguments->traffic.entries, "Entries in the window")
      ->check(CLI::Range(1.0, 1e11));
  command.add_option("--skew", arguments->traffic.skew, "How fast activity falls from node to node")
      ->check(CLI::Range(0.0, 2.0));
  command.add_option("--rank", arguments->rank, "Columns of each factor")
      ->check(CLI::Range(std::size_t{1}, kernels::max_rank));
  command.add_flag("--drift", arguments->drift, "Compare the ways of balancing while the load moves");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
