#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "completion/tensor/slots.hpp"
#include "core/time_scales.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

struct Options {
  Duration window = std::chrono::days(7);
  TimeZone timezone;  // that daily cycles follow
  kernels::Backend backend = kernels::Backend::cpu;
  kernels::Method method = kernels::Method::als;
  std::optional<std::size_t> rank;                // empty: the model chooses; 0 turns the tensor off
  std::size_t threads = 0;                        // 0 takes every core
  std::size_t max_pairs = completion::max_pairs;  // of each measure
  // The budgets, in bytes. Empty: as the machine allows.
  std::optional<std::size_t> memory;
  std::optional<std::size_t> gpu_memory;
  // Off where only scores and incidents are wanted, which do not depend on it.
  bool refines_estimates = true;
  // How long a bin waits for a refit that is due before going on without it. Empty waits for as long as
  // it takes, which makes a replay repeatable.
  std::optional<Duration> refit_patience;
  std::optional<Duration> refit_interval;  // empty: the model chooses
  // Tests hand in solvers that fail or round differently.
  std::function<std::unique_ptr<kernels::Solver>(const kernels::SolverOptions&)> make_solver =
      kernels::make_solver;

  TimeScales scales(BinGrid grid) const { return {grid, window, timezone}; }
};

}  // namespace lacuna::completion
