#include "alerts/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

namespace lacuna::alerts {

namespace {

// A rise is a ramp if no single bin holds this share of it.
constexpr float ramp_step_share = 0.6F;
constexpr float onset_share = 0.15F;
// The log-likelihood ratio at which traffic is taken to have moved to another node, and one pair's most.
constexpr float shift_evidence = 2.F;
constexpr float pair_evidence_limit = 4.F;
constexpr float shift_deviation = 0.05F;
// Two pairs are a shift if what one gained is within this share of what the other lost.
constexpr float shift_mismatch = 0.25F;

void add_members(Finding& finding, Claim claim, std::size_t test, const Scene& scene) {
  const auto claimed = [&](Pair pair) {
    return std::ranges::any_of(finding.claims, [&](const Claim& held) { return covers(held.scope, pair); });
  };
  if (claimed(claim.scope)) return;
  for_each_pair(scene.model, claim.scope, [&](const PairView& view) {
    if (claimed(view.pair)) return;
    // The shared term follows a network-wide change, and must not explain it away.
    const float unmoved = claim.scope == whole_network ? std::exp(-view.moved) : 1;
    finding.members.push_back({.pair = view.pair,
                               .direction = claim.direction,
                               .expected = unmoved * scene.expected_before(view, test),
                               .baseline = view.baseline,
                               .observed = view.observed,
                               .score = scene.verdicts[view.slot].score});
  });
  finding.claims.push_back(claim);
}

// The other node whose pairs each changed by the opposite of what this node's did. One that has
// fallen wholly silent may have lost all that it carried, as when its router has died.
std::optional<Pair> shift_partner(Pair scope, std::size_t test, const Scene& scene) {
  const bool by_destination = scope.origin == any_node;
  const auto far_end = [&](Pair pair) { return by_destination ? pair.origin : pair.destination; };
  std::map<NodeId, float> moved;
  for_each_pair(scene.model, scope, [&](const PairView& view) {
    if (view.counted) moved[far_end(view.pair)] = view.observed - scene.expected_before(view, test);
  });
  const auto node_of = [&](Pair pair) {
    return by_destination ? Pair{any_node, pair.destination} : Pair{pair.origin, any_node};
  };
  std::vector<bool> is_heard(2 * completion::max_nodes + 1);
  for_each_pair(scene.model, whole_network, [&](const PairView& view) {
    if (view.counted) is_heard[total_index(node_of(view.pair))] = true;
  });
  std::map<Pair, float> evidence;
  for_each_pair(scene.model, whole_network, [&](const PairView& view) {
    const auto ours = moved.find(far_end(view.pair));
    const Pair node = node_of(view.pair);
    if (ours == moved.end() || node == scope || (!view.counted && is_heard[total_index(node)])) return;
    const float observed = view.counted ? view.observed : 0;
    const float expected = scene.expected_before(view, test);
    const float offset = view.offset + shift_mismatch * std::abs(ours->second);
    // Student's t with three degrees of freedom, in the logarithm.
    const auto misfit = [&](float rate) {
      const float error = std::log((observed + offset) / (std::max(rate, 0.F) + offset));
      return 2 * std::log1p(std::pow(error / (scene.deviation(view) + shift_deviation), 2.F) / 3);
    };
    // A pair cannot lose more than it carries.
    const float overdrawn = ours->second > 2 * expected ? 1 : 0;
    evidence[node] += std::clamp(misfit(expected) - misfit(expected - ours->second), -pair_evidence_limit,
                                 pair_evidence_limit) -
                      overdrawn;
  });
  const auto best = std::ranges::max_element(evidence, {}, [](const auto& entry) { return entry.second; });
  if (best == evidence.end() || best->second < shift_evidence) return std::nullopt;
  return best->first;
}

// A pair with one end in common that changed by the opposite amount.
std::optional<Pair> shift_partner(const Anomaly& lead, std::span<const Anomaly> anomalies) {
  const auto found = std::ranges::find_if(anomalies, [&](const Anomaly& other) {
    return !other.scope.is_total() && other.direction != lead.direction &&
           (other.scope.origin == lead.scope.origin || other.scope.destination == lead.scope.destination) &&
           std::abs(other.excess + lead.excess) < shift_mismatch * std::abs(lead.excess);
  });
  return found == anomalies.end() ? std::nullopt : std::optional(found->scope);
}

// How many steps back a trail, newest first, was still this share of the way to where it is now.
std::int64_t steps_since_onset(std::span<const float> trail, float share) {
  const auto calm = std::ranges::find_if(trail, [&](float past) { return past / trail[0] < share; });
  return std::max<std::int64_t>(calm - trail.begin() - 1, 0);
}

// Whether a rise took several steps, none of which holds most of it.
bool is_gradual(std::span<const float> trail) {
  const auto steps = static_cast<std::size_t>(steps_since_onset(trail, onset_share)) + 1;
  float largest = 0;
  for (std::size_t age = 0; age < steps && age + 1 < trail.size(); ++age) {
    largest = std::max(largest, trail[age] - trail[age + 1]);
  }
  return steps > 2 && largest < ramp_step_share * trail[0];
}

// Sets when a pair's finding began, and tells a ramp from a surge.
void trace_onset(Finding& finding, const Anomaly& lead, const Scene& scene) {
  bool is_ramp = false;
  if (lead.test == ramp_test) {
    const PairView view = view_of(scene.model, lead.scope);
    std::vector<float> quarters;
    for (const Lanes quarter : scene.scorer.memory(view.slot).quarters) {
      quarters.push_back(quarter[view.lane()] - scene.level_before(view, ramp_test));
    }
    is_ramp = is_gradual(quarters);
    finding.bins_ago = (steps_since_onset(quarters, onset_share) + 1) * scene.model.pace().hours(0.25F) - 1;
  } else if (!lead.trail.empty()) {
    is_ramp = is_gradual(lead.trail);
    finding.bins_ago = steps_since_onset(lead.trail, is_ramp ? onset_share : 0.5F);
  }
  if (is_ramp && finding.kind == IncidentKind::surge) finding.kind = IncidentKind::ramp;
}

bool is_black_hole(const Finding& finding) {
  float observed = 0;
  float expected = 0;
  for (const Member& member : finding.members) {
    observed += member.observed;
    expected += member.expected;
  }
  return observed < black_hole_share * expected;
}

}  // namespace

IncidentKind plain_kind(Pair scope, int direction) {
  if (scope == whole_network) return IncidentKind::network_wide;
  if (direction < 0) return IncidentKind::drop;
  if (!scope.is_total()) return IncidentKind::surge;
  return scope.origin == any_node ? IncidentKind::fan_in : IncidentKind::fan_out;
}

Finding diagnose(const Group& group, std::span<const Anomaly> anomalies, const Scene& scene) {
  const Anomaly& lead = group.members.front();
  Finding finding{.scope = group.scope, .kind = plain_kind(group.scope, lead.direction)};
  add_members(finding, {group.scope, lead.direction}, lead.test, scene);
  if (finding.kind == IncidentKind::drop && is_black_hole(finding)) finding.kind = IncidentKind::black_hole;
  if (lead.scope.is_total()) {
    finding.bins_ago = static_cast<std::int64_t>(step_bins[lead.test]) - 1;
  } else {
    trace_onset(finding, lead, scene);
  }
  if (group.scope != whole_network) {
    const std::optional<Pair> partner = group.scope.is_total() ? shift_partner(group.scope, lead.test, scene)
                                                               : shift_partner(lead, anomalies);
    if (partner) {
      finding.kind = IncidentKind::shift;
      add_members(finding, {*partner, -lead.direction}, lead.test, scene);
    }
  }
  for (const Anomaly& member : group.members) {
    finding.score = std::max(finding.score, member.score);
    add_members(finding, {member.scope, member.direction}, lead.test, scene);
  }
  return finding;
}

}  // namespace lacuna::alerts
