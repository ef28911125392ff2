#include "alerts/findings/grouping.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <span>
#include <utility>

namespace lacuna::alerts {

namespace {

constexpr struct GroupingTuning {
  // A pair with this share of a group's excess is the incident; the others only happen to be in alarm too.
  float dominant_share = 0.9F;
  // A node that is not itself in alarm explains a pair's departure up to this many times its own.
  float explained_ratio = 2.F;
  // Pairs and nodes in alarm are one network-wide event if they take more groups than this to tell.
  std::size_t most_coincidences = 8;
} grouping_tuning;

// The total that explains a seed: the network, or else the stronger of its own nodes, if it moved alike.
const Anomaly* widest_cause(const Anomaly& seed, std::span<const Anomaly> strongest_first, float threshold) {
  const Anomaly* cause = nullptr;
  for (const Anomaly& other : strongest_first) {
    if (!other.scope.is_total() || other.direction != seed.direction || !covers(other.scope, seed.scope)) {
      continue;
    }
    if (other.scope == whole_network) {
      if (other.score >= threshold) return &other;
    } else if (cause == nullptr && (other.score >= threshold ||
                                    seed.departure < grouping_tuning.explained_ratio * other.departure)) {
      cause = &other;
    }
  }
  return cause;
}

// The node that a pair shares with the most other pairs in alarm, or the pair itself if there is none.
Pair shared_end(const Anomaly& seed, std::span<const Anomaly> anomalies, float threshold) {
  const auto alike = [&](Pair scope) {
    return std::ranges::count_if(anomalies, [&](const Anomaly& other) {
      return other.score >= threshold && other.direction == seed.direction && covers(scope, other.scope);
    });
  };
  const auto in = alike(into(seed.scope));
  const auto out = alike(out_of(seed.scope));
  if (std::max(in, out) < 2) return seed.scope;
  return in >= out ? into(seed.scope) : out_of(seed.scope);
}

// Moves the anomalies that `belongs` accepts into the group, in their order.
void take(std::vector<Anomaly>& anomalies, Group& group, const std::function<bool(const Anomaly&)>& belongs) {
  const auto taken = std::ranges::stable_partition(anomalies, std::not_fn(belongs));
  std::ranges::move(taken, std::back_inserter(group.members));
  anomalies.erase(taken.begin(), taken.end());
}

void narrow_to_dominant_pair(Group& group) {
  const auto size = [](const Anomaly& member) { return std::abs(member.excess); };
  float excess = 0;
  for (const Anomaly& member : group.members) excess += size(member);
  const auto largest = std::ranges::max_element(group.members, {}, size);
  if (size(*largest) < grouping_tuning.dominant_share * excess) return;
  group.scope = largest->scope;
  std::iter_swap(group.members.begin(), largest);
}

Group gather(std::vector<Anomaly>& anomalies, float threshold) {
  const Anomaly seed = anomalies.front();
  const Anomaly* cause = widest_cause(seed, anomalies, threshold);
  const bool is_pooled = cause != nullptr;
  Group group{.scope = is_pooled ? cause->scope : shared_end(seed, anomalies, threshold)};
  const Pair scope = group.scope;
  const Pair mirror{scope.destination, scope.origin};
  const auto inside = [&](Pair outer, const Anomaly& other) {
    return covers(outer, other.scope) && (other.direction == seed.direction || outer == whole_network);
  };
  const auto in_alarm = [&](const Anomaly& other) { return is_pooled || other.score >= threshold; };
  take(anomalies, group, [&](const Anomaly& other) { return other.scope == scope; });
  take(anomalies, group, [&](const Anomaly& other) { return inside(scope, other) && in_alarm(other); });
  if (!is_pooled) narrow_to_dominant_pair(group);
  // What hits a node or a conversation often hits both of its directions.
  take(anomalies, group, [&](const Anomaly& other) { return inside(mirror, other) && in_alarm(other); });
  return group;
}

// Many groups that move the same way at once are no coincidence.
void merge_if_widespread(std::vector<Group>& groups, int direction) {
  const auto apart = [&](const Group& group) { return group.members.front().direction != direction; };
  const auto node_wide = [&](const Group& group) { return !apart(group) && group.scope.is_total(); };
  if (std::cmp_less_equal(std::ranges::count_if(groups, node_wide), grouping_tuning.most_coincidences))
    return;
  Group all{.scope = whole_network};
  const auto merged = std::ranges::stable_partition(groups, apart);
  for (Group& group : merged) std::ranges::move(group.members, std::back_inserter(all.members));
  groups.erase(merged.begin(), merged.end());
  groups.insert(groups.begin(), std::move(all));
}

}  // namespace

std::vector<Group> group_by_node(std::vector<Anomaly> anomalies, float threshold, std::size_t* left_out) {
  std::ranges::stable_sort(anomalies, std::greater{}, &Anomaly::score);
  std::vector<Group> groups;
  while (!anomalies.empty() && anomalies.front().score >= threshold && groups.size() < max_groups) {
    groups.push_back(gather(anomalies, threshold));
  }
  for (const int direction : {1, -1}) merge_if_widespread(groups, direction);
  if (left_out != nullptr && std::ranges::count(groups, whole_network, &Group::scope) == 0)
    *left_out +=
        std::ranges::count_if(anomalies, [&](const Anomaly& rest) { return rest.score >= threshold; });
  return groups;
}

}  // namespace lacuna::alerts
