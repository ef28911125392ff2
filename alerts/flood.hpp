// Floods: rates so far above the expected that they need neither a warm model nor a closed bin.
#pragma once

#include <span>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/scene.hpp"
#include "completion/catalogue.hpp"

namespace lacuna::alerts {

// A flood is this many times a pair's ordinary rate. It leaves room for a tenfold rise to show through noise.
inline constexpr float flood_ratio = 6;

struct PairRate {
  Pair pair;
  float rate = 0;
  float quantum = 0;
};

inline float ordinary_rate(const PairView& view) {
  return std::max(view.expected, view.usual / 2);
}

// Those of `rates` that are floods, with scores from the default threshold up. Small pairs count only if,
// together with the others that flood the same node, they add up to something: `least_excess` typical pairs,
// if they are busy.
std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const Scene& scene,
                                 const completion::NodeSlots& nodes, float least_excess);

}  // namespace lacuna::alerts
