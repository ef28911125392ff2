#pragma once

#include <cstddef>
#include <vector>

#include "alerts/findings/finding.hpp"

namespace lacuna::alerts {

// The most groups that one bin yields; the strongest are kept.
inline constexpr std::size_t max_groups = 64;

// Sorts a bin's anomalies by cause, strongest first. Each group has a member that reaches the threshold.
// Those that reach it and find no room are added to `left_out`.
std::vector<Group> group_by_node(std::vector<Anomaly> anomalies, float threshold,
                                 std::size_t* left_out = nullptr);

}  // namespace lacuna::alerts
