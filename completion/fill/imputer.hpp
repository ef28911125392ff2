// Estimates every cell of a window, looking both ways in time.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "completion/gaps/blending_network.hpp"
#include "completion/options.hpp"
#include "completion/tensor/window.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

// A block's estimates as rates, in the bins where one of its pairs is missing. Those of a pair that the
// window never measures are NaN.
struct BlockEstimates {
  std::vector<std::size_t> bins;  // ascending
  std::vector<Quantiles> rates;
};

// By block of `pairs`, which ascend. `on_progress` is told how much is done, from 0 to 1.
std::vector<BlockEstimates> impute(Measure measure, const Window& window, std::span<const PairKey> pairs,
                                   const TimeScales& scales, const Options& options,
                                   const std::function<void(double)>& on_progress);

}  // namespace lacuna::completion
