#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/time.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

// How one measure's model is doing.
struct Status {
  kernels::Backend backend = kernels::Backend::cpu;  // in use: the CPU, once a GPU has failed
  bool warming_up = true;
  std::size_t rank = 0;
  std::size_t window_bins = 0;
  std::size_t window_entries = 0;
  std::size_t pairs = 0;
  std::uint64_t ignored_cells = 0;  // unusable, or beyond the limits on nodes and pairs
  std::uint64_t refits = 0;
  std::uint64_t late_refits = 0;
  std::uint64_t rejected_refits = 0;   // they diverged, and the last good model stayed
  std::uint64_t device_failures = 0;   // since the start, which gives the GPU another chance
  std::string device_error;            // the cause of the last
  std::optional<BinIndex> last_refit;  // the bin at which the fit in use took effect
  double refit_seconds = 0;            // of the last refit
  double imbalance = 1;
  // Recent absolute error over volume, on cells that the model had not seen, and the same for a forecast
  // that repeats each pair's last value.
  double error = 0;
  double naive_error = 0;

  template <typename Archive>
  void serialize(Archive& archive) {
    std::uint64_t unused = 0;
    archive(ignored_cells, refits, late_refits, rejected_refits, unused, last_refit, refit_seconds,
            imbalance);
  }
};

}  // namespace lacuna::completion
