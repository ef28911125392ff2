#include "alerts/findings/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "alerts/scoring/total_scorer.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct DiagnosisTuning {
  // A rise is a ramp if no single bin holds this share of it.
  float ramp_step_share = 0.6F;
  // A ramp began where it had this share of its present size, and a step where it had this share.
  float onset_share = 0.15F;
  float step_onset_share = 0.5F;
  // The log-likelihood ratio at which traffic is taken to have moved to another node, and one pair's most.
  float shift_evidence = 2.F;
  float pair_evidence_limit = 4.F;
  // Added to each pair's deviation in that test, whose errors follow Student's t with three degrees of
  // freedom.
  float shift_deviation = 0.05F;
  // It counts one nat against a shift if a pair would have lost this many times what it carries.
  float overdrawn_ratio = 2.F;
  // Two pairs are a shift if what one gained is within this share of what the other lost.
  float shift_mismatch = 0.25F;
  // A node with few pairs is at fault if one of them has departed by the first of these, in the logarithm,
  // and each of the others by this share of that.
  float least_node_departure = 1.F;
  float node_departure_share = 0.7F;
} diagnosis_tuning;

void add_members(Finding& finding, Claim claim, std::size_t test, const ScoredBin& scored) {
  const auto claimed = [&](Pair pair) {
    return std::ranges::any_of(finding.claims, [&](const Claim& held) { return covers(held.scope, pair); });
  };
  if (claimed(claim.scope)) return;
  scored.frame.for_each_pair(claim.scope, [&](const PairForecast& view) {
    if (claimed(view.pair)) return;
    finding.members.push_back({.pair = view.pair,
                               .direction = claim.direction,
                               .expected = scored.expected_before(view, test),
                               .baseline = view.baseline,
                               .observed = view.observed(),
                               .score = scored.scores[view.slot].score});
  });
  finding.claims.push_back(claim);
}

// The other node whose pairs each changed by the opposite of what this node's did. One that has
// fallen wholly silent may have lost all that it carried, as when its router has died.
std::optional<Pair> shift_partner(Pair scope, std::size_t test, const ScoredBin& scored,
                                  const Workers& workers) {
  const bool by_destination = scope.origin == any_node;
  const auto far_end = [&](Pair pair) { return by_destination ? pair.origin : pair.destination; };
  std::vector<float> moved;  // by far end, or NaN
  scored.frame.for_each_pair(scope, [&](const PairForecast& view) {
    if (!view.is_counted()) return;
    moved.resize(index_of(far_end(view.pair)) + 1, NAN);  // they ascend
    moved.back() = view.observed() - scored.expected_before(view, test);
  });
  const auto node_of = by_destination ? into : out_of;
  struct Evidence {
    Evidence& operator+=(const Evidence& other) {
      measured += other.measured;
      missing += other.missing;
      is_heard |= other.is_heard;
      return *this;
    }
    float total() const { return is_heard ? measured : missing; }

    float measured = 0;
    float missing = 0;
    bool is_heard = false;
  };
  const std::vector<PairSlot>& pairs = scored.frame.pairs;
  const std::vector<Evidence> evidence = workers.sums<Evidence>(
      pairs.size(), scored.total_count, [&](std::size_t index, std::span<Evidence> by_total) {
        const PairForecast view = scored.frame.at(pairs[index]);
        Evidence& own = by_total[total_index(node_of(view.pair))];
        own.is_heard |= view.is_counted();
        const std::size_t far = index_of(far_end(view.pair));
        const float ours = far < moved.size() ? moved[far] : NAN;
        if (std::isnan(ours) || node_of(view.pair) == scope) return;
        const float observed = view.is_counted() ? view.observed() : 0;
        const float expected = scored.expected_before(view, test);
        const float offset = view.offset + diagnosis_tuning.shift_mismatch * std::abs(ours);
        const auto misfit = [&](float rate) {
          const float error = std::log((observed + offset) / (std::max(rate, 0.F) + offset));
          return 2 *
                 std::log1p(
                     std::pow(error / (scored.deviation(view) + diagnosis_tuning.shift_deviation), 2.F) / 3);
        };
        const float overdrawn = ours > diagnosis_tuning.overdrawn_ratio * expected ? 1 : 0;
        (view.is_counted() ? own.measured : own.missing) +=
            std::clamp(misfit(expected) - misfit(expected - ours), -diagnosis_tuning.pair_evidence_limit,
                       diagnosis_tuning.pair_evidence_limit) -
            overdrawn;
      });
  const auto best = std::ranges::max_element(evidence, {}, &Evidence::total);
  if (best == evidence.end() || best->total() < diagnosis_tuning.shift_evidence) return std::nullopt;
  return total_scope(best - evidence.begin());
}

// A pair with one end in common that changed by the opposite amount.
std::optional<Pair> shift_partner(const Anomaly& lead, std::span<const Anomaly> anomalies) {
  const auto found = std::ranges::find_if(anomalies, [&](const Anomaly& other) {
    return !other.scope.is_total() && other.direction != lead.direction &&
           (other.scope.origin == lead.scope.origin || other.scope.destination == lead.scope.destination) &&
           std::abs(other.excess + lead.excess) < diagnosis_tuning.shift_mismatch * std::abs(lead.excess);
  });
  return found == anomalies.end() ? std::nullopt : std::optional(found->scope);
}

// How many steps back a series, newest first, was still this share of the way to where it is now.
std::int64_t steps_since_onset(std::span<const float> recent, float share) {
  const auto calm = std::ranges::find_if(recent, [&](float past) { return past / recent[0] < share; });
  return std::max<std::int64_t>(calm - recent.begin() - 1, 0);
}

// Whether a rise took several steps, none of which holds most of it.
bool is_gradual(std::span<const float> recent) {
  const auto steps = static_cast<std::size_t>(steps_since_onset(recent, diagnosis_tuning.onset_share)) + 1;
  float largest = 0;
  for (std::size_t age = 0; age < steps && age + 1 < recent.size(); ++age) {
    largest = std::max(largest, recent[age] - recent[age + 1]);
  }
  return steps > 2 && largest < diagnosis_tuning.ramp_step_share * recent[0];
}

// Sets when a pair's finding began, and tells a ramp from a surge.
void trace_onset(Finding& finding, const Anomaly& lead, const ScoredBin& scored) {
  bool is_ramp = false;
  if (lead.test == ramp_test) {
    const PairForecast view = scored.frame.at(lead.scope);
    std::vector<float> quarters;
    for (const Lanes quarter : scored.scorer.memory(view.slot).quarters) {
      quarters.push_back(quarter[view.lane()] - scored.level_before(view, ramp_test));
    }
    is_ramp = is_gradual(quarters);
    finding.bins_ago =
        (steps_since_onset(quarters, diagnosis_tuning.onset_share) + 1) * scored.scales.hours(quarter_hours) -
        1;
  } else if (!lead.recent.empty()) {
    is_ramp = is_gradual(lead.recent);
    finding.bins_ago = steps_since_onset(
        lead.recent, is_ramp ? diagnosis_tuning.onset_share : diagnosis_tuning.step_onset_share);
  }
  if (is_ramp && finding.kind == IncidentKind::surge) finding.kind = IncidentKind::ramp;
}

// A node with too few pairs for a score of its own, such as a customer of three transits, is the scope if
// they have all moved with the one that is in alarm.
Pair scope_of(const Group& group, const ScoredBin& scored) {
  const Anomaly& lead = group.members.front();
  if (group.scope.is_total()) return group.scope;
  const auto departure = [&](const PairForecast& view) {
    return static_cast<float>(lead.direction) *
           log_ratio(view.observed(), scored.expected_before(view, lead.test));
  };
  const float own = departure(scored.frame.at(group.scope));
  if (own < diagnosis_tuning.least_node_departure) return group.scope;
  for (const Pair node : {into(group.scope), out_of(group.scope)}) {
    std::size_t pairs = 0;
    bool is_whole = true;
    scored.frame.for_each_pair(node, [&](const PairForecast& view) {
      if (!view.is_counted() || view.usual <= 0) return;
      ++pairs;
      is_whole &= departure(view) >= diagnosis_tuning.node_departure_share * own;
    });
    if (is_whole && pairs > 1 && pairs < least_pooled_pairs) return node;
  }
  return group.scope;
}

bool has_vanished(const Finding& finding, Measure measure) {
  float observed = 0;
  float expected = 0;
  for (const Member& member : finding.members) {
    observed += member.observed;
    expected += member.expected;
  }
  return is_black_hole(measure, observed, expected);
}

}  // namespace

IncidentKind plain_kind(Pair scope, int direction) {
  if (scope == whole_network) return IncidentKind::network_wide;
  if (direction < 0) return IncidentKind::drop;
  if (!scope.is_total()) return IncidentKind::surge;
  return scope.origin == any_node ? IncidentKind::fan_in : IncidentKind::fan_out;
}

Finding diagnose(const Group& group, std::span<const Anomaly> anomalies, const ScoredBin& scored,
                 const Workers& workers) {
  const Anomaly& lead = group.members.front();
  const Pair scope = scope_of(group, scored);
  Finding finding{.scope = scope, .kind = plain_kind(scope, lead.direction)};
  add_members(finding, {scope, lead.direction}, lead.test, scored);
  if (finding.kind == IncidentKind::drop && has_vanished(finding, scored.frame.measure))
    finding.kind = IncidentKind::black_hole;
  if (lead.scope.is_total()) {
    finding.bins_ago = static_cast<std::int64_t>(step_bins[lead.test]) - 1;
  } else {
    trace_onset(finding, lead, scored);
  }
  if (scope != whole_network) {
    const std::optional<Pair> partner =
        scope.is_total() ? shift_partner(scope, lead.test, scored, workers) : shift_partner(lead, anomalies);
    if (partner) {
      finding.kind = IncidentKind::shift;
      add_members(finding, {*partner, -lead.direction}, lead.test, scored);
    }
  }
  for (const Anomaly& member : group.members) {
    finding.score = std::max(finding.score, member.score);
    add_members(finding, {member.scope, member.direction}, lead.test, scored);
  }
  return finding;
}

}  // namespace lacuna::alerts
