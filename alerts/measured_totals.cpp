#include "alerts/measured_totals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "alerts/findings/diagnosis.hpp"

namespace lacuna::alerts {

namespace {

// A change is explained once this share of it is.
constexpr float explaining_share = 0.5F;

// Whether two scopes have a pair in common.
bool overlap(Pair one, Pair other) {
  const auto meet = [](NodeId end, NodeId other_end) {
    return end == any_node || other_end == any_node || end == other_end;
  };
  return meet(one.origin, other.origin) && meet(one.destination, other.destination);
}

float change_of(const Member& member) {
  return std::abs(member.observed - member.expected);
}

// How much of a total's change is seen elsewhere.
float explained_change(const Member& total, std::size_t test, const ScoredBin& pairs,
                       const TrackedIncidents& incidents) {
  float by_pairs = 0;
  pairs.frame.for_each_pair(total.pair, [&](const PairForecast& view) {
    if (view.is_measured())
      by_pairs += static_cast<float>(total.direction) * (view.value - pairs.expected_before(view, test));
  });
  float by_incidents = 0;
  const auto add = [&](const TrackedIncident& tracked) {
    if (tracked.incident.measure != pairs.frame.measure) return;
    for (const Member& member : tracked.members) {
      if (member.pair != total.pair && overlap(member.pair, total.pair)) by_incidents += change_of(member);
    }
  };
  for (const TrackedIncident& open : incidents.open) {
    if (open.incident.kind != IncidentKind::silence) add(open);
  }
  // The end of an incident is a change too.
  for (const TrackedIncident& past : incidents.ended) {
    if (past.direction() != total.direction && !past.is_lasting && !past.is_own_kind()) add(past);
  }
  return std::max(by_pairs, by_incidents);
}

}  // namespace

void MeasuredTotalDetector::score(const ForecastFrame& totals, const Policies& policies) {
  scorer_.score(totals, {}, policies.watched_lanes(totals));
  habits_.expire(totals.bin);
  scores_.assign(totals.block_count() * lane_count, {});
  for (const auto [scope, slot] : totals.pairs) {
    scores_[slot] = scorer_.score_of(slot);
    const Treatment treatment = policies.of(scope);
    scores_[slot].scale(treatment.gain);
    if (!treatment.habits) continue;
    scores_[slot].score = habits_.review(
        scope, totals.bin, scores_[slot],
        scores_[slot].direction > 0 ? totals.columns.value[slot] : std::exp(scores_[slot].departure));
  }
}

void MeasuredTotalDetector::detect(const ForecastFrame& totals, const ScoredBin& pairs, Thresholds thresholds,
                                   const BinContext& context, Tracker& tracker) const {
  std::vector<Member> alarms;
  for (const PairSlot known : totals.pairs) {
    const SeriesScore& own = scores_[known.slot];
    if (own.score < thresholds.threshold) continue;
    const PairForecast view = totals.at(known);
    alarms.push_back({view.pair, own.direction, scored(totals).expected_before(view, own.test), view.baseline,
                      view.value, own.score});
  }
  // The node that changed most is likely the cause, and its incident then explains the other totals.
  std::ranges::stable_sort(alarms, std::greater{}, [](const Member& alarm) {
    return std::pair(alarm.pair != whole_network, change_of(alarm));
  });
  for (const Member& alarm : alarms) {
    const std::size_t test = scores_[totals.slot_of(alarm.pair)].test;
    if (change_of(alarm) < thresholds.min_rate_of(alarm.pair) ||
        explained_change(alarm, test, pairs, tracker.incidents()) >= explaining_share * change_of(alarm))
      continue;
    tracker.raise({.scope = alarm.pair,
                   .kind = is_black_hole(totals.measure, alarm.observed, alarm.expected)
                               ? IncidentKind::black_hole
                               : plain_kind(alarm.pair, alarm.direction),
                   .score = alarm.score,
                   .bins_ago = test == ramp_test ? 0 : static_cast<std::int64_t>(step_bins[test]) - 1,
                   .claims = {{alarm.pair, alarm.direction}},
                   .members = {alarm}},
                  context);
  }
}

}  // namespace lacuna::alerts
