// A logarithm for each pair, centred and scaled, so that neither large pairs nor spikes own the fit.
#pragma once

#include <vector>

#include "completion/levels/pair_prior.hpp"
#include "completion/tensor/slots.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

using kernels::least_offset;
using kernels::PairScale;

using Scaling = std::vector<PairScale>;  // ascending by key

// A pair is busy if it is above zero in this share of its measured bins. Others follow no cycle.
inline constexpr float least_busy_share = 0.1F;

struct BusyPairs {
  Scaling pairs;
  PairPrior prior;  // that they give
};

// Sets the centre and spread of each of `pairs` from the window, and drops those that are nearly always idle
// or hardly ever measured. `hour` is the number of the window's bins in one.
BusyPairs scale_busy_pairs(Scaling pairs, const Window& window, float hour, const Workers& workers = {});

}  // namespace lacuna::completion
