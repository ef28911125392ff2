// A logarithm for each pair, centred and scaled, so that neither large pairs nor spikes own the fit.
#pragma once

#include <cmath>
#include <vector>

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

// Sets the centre and spread of each of `pairs` from the window, and drops those that are nearly always idle
// or hardly ever measured.
Scaling scale_busy_pairs(Scaling pairs, const Window& window, const Workers& workers = {});

}  // namespace lacuna::completion
