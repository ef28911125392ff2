// Floods: rates so far above the expected that they need neither a warm model nor a closed bin.
#pragma once

#include <span>
#include <vector>

#include "alerts/findings/finding.hpp"
#include "alerts/scoring/scored_bin.hpp"

namespace lacuna::alerts {

// A flood is this many times a pair's ordinary rate. It leaves room for a tenfold rise to show through noise.
inline constexpr float flood_ratio = 6;

struct PairRate {
  Pair pair;
  float rate = 0;
  float quantum = 0;
};

inline float ordinary_rate(const PairForecast& view) {
  return std::max(view.expected, view.usual / 2);
}

// Those of `rates` that are floods, with scores from the default threshold up. Small pairs count only if,
// together with the others that flood the same node, they add up to something: `least_excess` typical pairs,
// if they are busy. `first_seen` is by node.
std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const ScoredBin& scored,
                                 std::span<const BinIndex> first_seen, float least_excess);

}  // namespace lacuna::alerts
