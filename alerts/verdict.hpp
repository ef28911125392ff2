#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "core/node.hpp"

namespace lacuna::alerts {

// The score at which an incident opens, at a sensitivity of 1.
inline constexpr float default_threshold = 4;

// The tests that a series takes: for a step that has lasted this many measured bins, and for a ramp.
inline constexpr std::array<std::size_t, 3> step_bins{1, 2, 4};
inline constexpr std::size_t ramp_test = step_bins.size();
inline constexpr std::size_t test_count = ramp_test + 1;

// The outcome for one series in one bin.
struct Verdict {
  float score = 0;
  int direction = 1;     // −1 for less traffic than expected
  std::size_t test = 0;  // the one that gave the score
  float departure = 0;   // its size, in the logarithm
};

// Chance has more tries where there are more series and more bins in an hour. Scores are divided by this, so
// that one threshold serves every network. `series` is their number over that of a small network.
inline float crowding(float series, float hour_bins) {
  return 0.95F + 0.17F * std::log(std::max(series, 1.F)) + 0.1F * std::log(std::max(hour_bins / 4, 1.F));
}

inline constexpr Pair whole_network{any_node, any_node};

// Totals are numbered: the network, then each node's traffic out and in.
constexpr std::size_t total_index(Pair scope) {
  if (scope.origin != any_node) return 2 * index_of(scope.origin) + 1;
  return scope.destination == any_node ? 0 : 2 * index_of(scope.destination) + 2;
}
constexpr Pair total_scope(std::size_t index) {
  if (index == 0) return whole_network;
  const NodeId node{static_cast<std::uint32_t>((index - 1) / 2)};
  return index % 2 == 1 ? Pair{node, any_node} : Pair{any_node, node};
}
constexpr std::array<std::size_t, 3> totals_of(Pair pair) {
  return {0, total_index({pair.origin, any_node}), total_index({any_node, pair.destination})};
}

}  // namespace lacuna::alerts
