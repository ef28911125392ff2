// A logarithm for each pair, centred and scaled, so that neither large pairs nor spikes own the fit.
#pragma once

#include <cmath>
#include <vector>

#include "completion/levels/pair_prior.hpp"
#include "completion/tensor/slots.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// The offset of a pair that has only ever been zero.
inline constexpr float least_offset = 1e-12F;

struct PairScale {
  PairKey key = 0;
  float offset = least_offset;
  float centre = 0;
  float spread = 1;

  float scaled(float value) const { return (std::log(value + offset) - centre) / spread; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(key, offset, centre, spread);
  }
};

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
