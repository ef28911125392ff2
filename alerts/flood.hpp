// Floods: rates so far above the expected that they need neither a warm model nor a closed bin.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/scene.hpp"
#include "completion/catalogue.hpp"

namespace lacuna::alerts {

// A flood is this many times a pair's ceiling. It leaves room for a tenfold rise to show through noise.
inline constexpr float flood_ratio = 6;

struct PairRate {
  Pair pair;
  float rate = 0;
  float quantum = 0;
};

// The most that a pair is expected to carry in the ordinary way; 0 if it has never carried anything.
float ceiling_of(const PairView& view);

// Those of `rates` that are floods, with scores from `threshold` up. Small pairs count only if, together
// with the others that flood the same node, they add up to something.
std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const Scene& scene,
                                 const completion::NodeSlots& nodes, float threshold);

}  // namespace lacuna::alerts
