// Estimates every cell of a window, looking both ways in time.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "completion/options.hpp"
#include "completion/tensor/window.hpp"
#include "core/lanes.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

// Rates, for a block of pairs in one bin: the median and the 90% interval.
struct Estimate {
  Lanes value{};
  Lanes low{};
  Lanes high{};
};

// By block of `pairs`, which ascend, and then by bin. Only missing cells are set; those of a pair that the
// window never measures are NaN. `on_progress` is told how much is done, from 0 to 1.
std::vector<std::vector<Estimate>> impute(Measure measure, const Window& window,
                                          std::span<const PairKey> pairs, const TimeScales& scales,
                                          const Options& options,
                                          const std::function<void(double)>& on_progress);

}  // namespace lacuna::completion
