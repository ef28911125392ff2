#include "alerts/detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "alerts/findings/diagnosis.hpp"
#include "alerts/findings/grouping.hpp"
#include "alerts/floods/flood.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct DetectorTuning {
  // A series with this share of the threshold can support another's alarm.
  float support_share = 0.65F;
  // The excess, in typical pairs, at which a flood fires: where nothing else is looking, and where the step
  // tests will catch a smaller one a bin later.
  float lone_flood_excess = 1.F;
  float backed_flood_excess = 5.F;
  // In a closed bin it grows with the root of the number of pairs beyond this.
  float few_pairs = 200.F;
  // A group that scores this many thresholds does not wait for another bin.
  float clear_alarm = 2.F;
  // The network's pairs may move together while their sum hardly does, as when traffic changes paths. Below
  // this share, that is no network-wide event.
  double least_network_change = 0.1;
} detector_tuning;

bool is_large_enough(const Finding& finding, Thresholds thresholds) {
  const auto [observed, expected] = finding.in_scope();

  return std::abs(observed - expected) >= thresholds.min_rate_of(finding.scope);
}

bool changes_network_total(const ScoredBin& scored, const SeriesScore& network) {
  double observed = 0;
  double expected = 0;
  scored.frame.for_each_pair(whole_network, [&](const PairForecast& view) {
    if (!view.is_counted()) return;
    observed += view.observed();
    expected += scored.expected_before(view, network.test);
  });
  return network.direction * (observed - expected) >= detector_tuning.least_network_change * expected;
}

// One bin says too little of whether a second node in mild alarm has a cause of its own, or a pair beside a
// fault of several nodes. The next will tell.
bool should_wait(const Group& group, std::span<const Group> groups, std::span<const Finding> stronger,
                 Thresholds thresholds) {
  const Anomaly& lead = group.members.front();
  float now = 0;
  float before = 0;
  for (const Anomaly& member : group.members) {
    if (member.recent.empty()) continue;
    now += member.recent[0];
    before += member.recent[1];
  }
  if (std::abs(before) >= std::abs(now) / 2 ||
      lead.score >= detector_tuning.clear_alarm * thresholds.threshold)
    return false;
  const auto wide_groups = std::ranges::count_if(groups, [&](const Group& other) {
    return other.scope.is_total() && other.members.front().direction == lead.direction;
  });
  return std::ranges::any_of(stronger, [&](const Finding& other) {
    return other.scope.is_total() && other.direction() == lead.direction &&
           (group.scope.is_total() || is_merged(other.claims) || wide_groups > 2);
  });
}

}  // namespace

void Detector::score(const ForecastFrame& frame, std::span<const BinIndex> first_seen, const Workers& workers,
                     const Policies& policies) {
  pair_scorer_.score(frame, workers, policies.watched_lanes(frame, workers));
  totals_ = total_scorer_.score(frame, pair_scorer_, first_seen.size(), workers);
  pairs_.resize(frame.block_count() * lane_count);
  const auto is_high = [](const PairForecast& view) {
    return view.is_counted() && view.observed() > flood_ratio * ordinary_rate(view);
  };
  std::vector<PairSlot> striking =
      workers.collect<PairSlot>(frame.pairs.size(), [&](std::size_t index, auto& list) {
        const PairSlot known = frame.pairs[index];
        SeriesScore& own = pairs_[known.slot] = pair_scorer_.score_of(known.slot);
        if (!frame.measure->is_bad(own.direction)) own = {};
        if (!policies.empty()) own.scale(policies.of(known.pair).gain);
        if (own.support > RecentAlarms::notable_score || is_high(frame.at(known))) list.push_back(known);
      });
  std::vector<PairRate> high_rates;
  for (const PairSlot known : striking) {
    if (const PairForecast view = frame.at(known); is_high(view))
      high_rates.push_back({view.pair, view.observed(), view.quantum});
  }

  std::vector<RecentAlarms::Notable> notable;
  const auto note = [&](Pair scope, SeriesScore& series) {
    if (series.score > RecentAlarms::notable_score) notable.push_back({scope, &series});
  };
  for (const auto [pair, slot] : striking) note(pair, pairs_[slot]);
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    if (!frame.measure->is_bad(totals_[index].direction)) totals_[index] = {};
    totals_[index].scale(policies.of(total_scope(index)).gain);
    note(total_scope(index), totals_[index]);
  }
  recent_alarms_.review(frame.bin, notable, first_seen.size());

  // A flood is never lowered for what went before it.
  const float size_factor =
      std::sqrt(std::max(static_cast<float>(frame.pairs.size()) / detector_tuning.few_pairs, 1.F));
  const float least_excess = size_factor * (frame.warming_up ? detector_tuning.lone_flood_excess
                                                             : detector_tuning.backed_flood_excess);
  for (const Anomaly& flood : find_floods(high_rates, scored(frame), first_seen, least_excess)) {
    SeriesScore& own = pairs_[frame.slot_of(flood.scope)];
    const float score = flood.score * policies.of(flood.scope).gain;
    if (score > own.score) own = {.score = score, .departure = flood.departure, .support = score};
  }

  habits_.expire(frame.bin);
  discounts_.clear();
  const auto discount_habit = [&](Pair scope, SeriesScore& series) {
    if (series.score <= RecentAlarms::notable_score || !policies.of(scope).habits) return;
    const float size =
        series.direction > 0 && !scope.is_total() ? frame.at(scope).observed() : std::exp(series.departure);
    const float score = habits_.review(scope, frame.bin, series, size);
    if (score >= series.score) return;
    discounts_.push_back({series.score, score});
    series.support = series.score = score;
  };
  for (const auto [pair, slot] : striking) discount_habit(pair, pairs_[slot]);
  for (std::size_t index = 0; index < totals_.size(); ++index)
    discount_habit(total_scope(index), totals_[index]);
  striking_ = std::move(striking);
}

std::size_t Detector::habitual_alarms(float threshold) const {
  return std::ranges::count_if(
      discounts_, [&](Discount score) { return score.before >= threshold && score.after < threshold; });
}

std::vector<Anomaly> Detector::anomalies(const ScoredBin& scored, float least_score) const {
  std::vector<Anomaly> anomalies;
  for (const auto [pair, slot] : least_score > RecentAlarms::notable_score ? striking_ : scored.frame.pairs) {
    const auto [score, direction, test, departure, support] = pairs_[slot];
    if (support < least_score) continue;
    const PairForecast view = scored.frame.at({pair, slot});
    Anomaly& anomaly = anomalies.emplace_back(Anomaly{view.pair, score, direction, test, departure});
    anomaly.excess = view.observed() - scored.expected_before(view, test);
    if (view.history < static_cast<float>(recent_bins) || view.usual <= 0) continue;
    for (const Lanes residual : pair_scorer_.memory(slot).residuals) {
      anomaly.recent.push_back((residual[view.lane()] - scored.level_before(view, test)) /
                               scored.deviation(view));
    }
  }
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    const auto [score, direction, test, departure, support] = totals_[index];
    const Pair scope = total_scope(index);
    if (support >= least_score && (scope != whole_network || changes_network_total(scored, totals_[index])))
      anomalies.push_back({scope, score, direction, test, departure});
  }
  return anomalies;
}

std::vector<Finding> Detector::findings(const ForecastFrame& frame, Thresholds thresholds,
                                        GroupMerger& merger, std::size_t* left_out,
                                        const Workers& workers) const {
  const std::vector<Anomaly> all =
      anomalies(scored(frame), detector_tuning.support_share * thresholds.threshold);
  std::vector<Finding> findings;
  std::vector<Group> groups = merger.merge(group_by_node(all, thresholds.threshold, left_out), all);
  // The wide ones go first, so that their incidents are there to take in single pairs.
  std::ranges::stable_partition(groups, &Pair::is_total, &Group::scope);
  for (const Group& group : groups) {
    if (should_wait(group, groups, findings, thresholds)) continue;
    Finding finding = diagnose(group, all, scored(frame), workers);
    finding.is_recurring = habits_.has_precedent(group.members.front().scope, frame.bin, finding.direction(),
                                                 thresholds.threshold);
    if (is_large_enough(finding, thresholds)) findings.push_back(std::move(finding));
  }
  return findings;
}

std::vector<Finding> Detector::scan_open_bin(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                                             const ForecastFrame& frame, std::span<const BinIndex> first_seen,
                                             Thresholds thresholds) {
  std::vector<Anomaly> floods = find_floods(open_bins_.update(bin, cells, now, frame), scored(frame),
                                            first_seen, detector_tuning.lone_flood_excess);
  for (Anomaly& flood : floods) {
    const Treatment treatment = thresholds.treatment_of(flood.scope);
    flood.score *= treatment.gain;
    if (treatment.habits)
      flood.score =
          habits_.discounted(flood.scope, bin, 1, flood.score, frame.at(flood.scope).expected + flood.excess);
  }
  std::vector<Finding> findings;
  for (const Group& group : group_by_node(std::move(floods), thresholds.threshold)) {
    Finding finding{.scope = group.scope, .kind = plain_kind(group.scope, 1), .claims = {{group.scope, 1}}};
    finding.is_recurring = habits_.has_precedent(group.members.front().scope, bin, 1, thresholds.threshold);
    for (const Anomaly& flood : group.members) {
      const PairForecast view = frame.at(flood.scope);
      finding.score = std::max(finding.score, flood.score);
      finding.members.push_back(
          {flood.scope, 1, view.expected, view.baseline, view.expected + flood.excess, flood.score});
      if (!covers(group.scope, flood.scope)) finding.claims.push_back({flood.scope, 1});
    }
    if (is_large_enough(finding, thresholds)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace lacuna::alerts
