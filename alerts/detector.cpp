#include "alerts/detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "alerts/correlation_kin.hpp"
#include "alerts/diagnosis.hpp"
#include "alerts/flood.hpp"
#include "alerts/grouping.hpp"

namespace lacuna::alerts {

namespace {

// A series with this share of the threshold can support another's alarm.
constexpr float support_share = 0.65F;
// The excess, in typical pairs, at which a flood fires: where nothing else is looking, and where the step
// tests will catch a smaller one a bin later.
constexpr float lone_flood_excess = 1.F;
constexpr float backed_flood_excess = 5.F;
// In a closed bin it grows with the root of the number of pairs beyond this.
constexpr float few_pairs = 200.F;

bool is_large_enough(const Finding& finding, Bar bar) {
  double departure = 0;
  for (const Member& member : finding.members) {
    if (covers(finding.scope, member.pair)) departure += member.observed - member.expected;
  }
  return std::abs(departure) >= bar.min_rate;
}

// One bin says too little of whether a second node in mild alarm has a cause of its own, or a pair beside a
// fault of several nodes. The next will tell.
bool should_wait(const Group& group, std::span<const Group> groups, std::span<const Finding> stronger,
                 Bar bar) {
  const Anomaly& lead = group.members.front();
  float now = 0;
  float before = 0;
  for (const Anomaly& member : group.members) {
    if (member.trail.empty()) continue;
    now += member.trail[0];
    before += member.trail[1];
  }
  if (std::abs(before) >= std::abs(now) / 2 || lead.score >= 2 * bar.threshold) return false;
  const auto wide_groups = std::ranges::count_if(groups, [&](const Group& other) {
    return other.scope.is_total() && other.members.front().direction == lead.direction;
  });
  return std::ranges::any_of(stronger, [&](const Finding& other) {
    return other.scope.is_total() && other.claims.front().direction == lead.direction &&
           (group.scope.is_total() || is_joined(other.claims) || wide_groups > 2);
  });
}

}  // namespace

void Detector::score(const completion::Model& model, const completion::NodeSlots& nodes) {
  pair_scorer_.score(model);
  totals_ = total_scorer_.score(model, pair_scorer_, nodes.size());
  pairs_.assign(model.pairs().capacity(), {});
  std::vector<PairRate> high_rates;
  for_each_pair(model, whole_network, [&](const PairView& view) {
    pairs_[view.slot] = pair_scorer_.verdict(view.slot);
    if (view.counted && view.observed > flood_ratio * ordinary_rate(view)) {
      high_rates.push_back({view.pair, view.observed, view.quantum});
    }
  });
  const float crowd = std::sqrt(std::max(static_cast<float>(model.pairs().known().size()) / few_pairs, 1.F));
  const float least_excess = crowd * (model.warming_up() ? lone_flood_excess : backed_flood_excess);
  for (const Anomaly& flood : find_floods(high_rates, scene(model), nodes, least_excess)) {
    Verdict& verdict = pairs_[model.pairs().find(flood.scope)];
    if (flood.score > verdict.score) verdict = {.score = flood.score, .departure = flood.departure};
  }

  const BinIndex bin = model.window().end() - 1;
  habits_.expire(bin);
  for (const auto [key, slot] : model.pairs().known()) {
    pairs_[slot].score = habits_.review(completion::pair_of(key), bin, pairs_[slot]);
  }
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    totals_[index].score = habits_.review(total_scope(index), bin, totals_[index]);
  }
}

std::vector<Anomaly> Detector::anomalies(const Scene& scene, float least_score) const {
  std::vector<Anomaly> anomalies;
  for (const auto [key, slot] : scene.model.pairs().known()) {
    const auto [score, direction, test, departure] = pairs_[slot];
    if (score < least_score) continue;
    const PairView view = view_of(scene.model, completion::pair_of(key), slot);
    Anomaly& anomaly = anomalies.emplace_back(Anomaly{view.pair, score, direction, test, departure});
    anomaly.excess = view.observed - scene.expected_before(view, test);
    if (view.history < static_cast<float>(trail_length) || view.usual <= 0) continue;
    for (const Lanes residual : pair_scorer_.memory(slot).residuals) {
      anomaly.trail.push_back((residual[view.lane()] - scene.level_before(view, test)) /
                              scene.deviation(view));
    }
  }
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    const auto [score, direction, test, departure] = totals_[index];
    if (score >= least_score) anomalies.push_back({total_scope(index), score, direction, test, departure});
  }
  return anomalies;
}

std::vector<Finding> Detector::findings(const completion::Model& model, Bar bar, Joiner& joiner) const {
  const std::vector<Anomaly> all = anomalies(scene(model), support_share * bar.threshold);
  std::vector<Finding> findings;
  std::vector<Group> groups = joiner.join(group_by_node(all, bar.threshold), all);
  // The wide ones go first, so that their incidents are there to take in stragglers.
  std::ranges::stable_partition(groups, &Pair::is_total, &Group::scope);
  for (const Group& group : groups) {
    if (should_wait(group, groups, findings, bar)) continue;
    Finding finding = diagnose(group, all, scene(model));
    if (is_large_enough(finding, bar)) findings.push_back(std::move(finding));
  }
  return findings;
}

std::vector<Finding> Detector::glimpse(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                                       const completion::Model& model, const completion::NodeSlots& nodes,
                                       Bar bar) {
  std::vector<Anomaly> floods =
      find_floods(watch_.glimpse(bin, cells, now, model), scene(model), nodes, lone_flood_excess);
  for (Anomaly& flood : floods) flood.score = habits_.discounted(flood.scope, bin, 1, flood.score);
  std::vector<Finding> findings;
  for (const Group& group : group_by_node(std::move(floods), bar.threshold)) {
    Finding finding{.scope = group.scope, .kind = plain_kind(group.scope, 1), .claims = {{group.scope, 1}}};
    for (const Anomaly& flood : group.members) {
      const PairView view = view_of(model, flood.scope);
      finding.score = std::max(finding.score, flood.score);
      finding.members.push_back(
          {flood.scope, 1, view.expected, view.baseline, view.expected + flood.excess, flood.score});
      if (!covers(group.scope, flood.scope)) finding.claims.push_back({flood.scope, 1});
    }
    if (is_large_enough(finding, bar)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace lacuna::alerts
