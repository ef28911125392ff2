#include "alerts/detector.hpp"

#include <algorithm>
#include <cmath>

#include "alerts/diagnosis.hpp"
#include "alerts/flood.hpp"
#include "alerts/grouping.hpp"

namespace lacuna::alerts {

namespace {

// A series with this share of the threshold can support another's alarm.
constexpr float support_share = 0.6F;

double departure_of(const Finding& finding) {
  double departure = 0;
  for (const Member& member : finding.members) {
    if (covers(finding.scope, member.pair)) departure += member.observed - member.expected;
  }
  return std::abs(departure);
}

}  // namespace

void Detector::score(const completion::Model& model, const completion::NodeSlots& nodes) {
  scorer_.score(model, nodes.size());
  pairs_.assign(model.pairs().capacity(), {});
  std::vector<PairRate> high_rates;
  for_each_pair(model, whole_network, [&](const PairView& view) {
    pairs_[view.slot] = scorer_.pair(view.slot);
    if (view.counted && view.observed > flood_ratio * ceiling_of(view)) {
      high_rates.push_back({view.pair, view.observed, view.quantum});
    }
  });
  totals_.resize(2 * nodes.size() + 1);
  for (std::size_t index = 0; index < totals_.size(); ++index)
    totals_[index] = scorer_.total(total_scope(index));
  const auto threshold = static_cast<float>(scorer_.threshold());
  for (const Anomaly& flood : find_floods(high_rates, {model, scorer_}, nodes, threshold)) {
    Verdict& verdict = pairs_[model.pairs().find(flood.scope)];
    if (flood.score > verdict.score) verdict = {.score = flood.score};
  }
}

std::vector<Anomaly> Detector::anomalies(const Scene& scene, float least_score) const {
  std::vector<Anomaly> anomalies;
  for (const auto [key, slot] : scene.model.pairs().known()) {
    const auto [score, direction, test] = pairs_[slot];
    if (score < least_score) continue;
    const PairView view = view_of(scene.model, completion::pair_of(key), slot);
    Anomaly anomaly{view.pair, score, direction, test, view.observed - scene.expected_before(view, test)};
    if (view.usual > 0) {
      for (const float residual : scorer_.trail(slot)) {
        anomaly.trail.push_back((residual - scorer_.level_before(slot, test)) /
                                scorer_.deviation(slot, test));
      }
    }
    anomalies.push_back(std::move(anomaly));
  }
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    const auto [score, direction, test] = totals_[index];
    if (score >= least_score) anomalies.push_back({total_scope(index), score, direction, test});
  }
  return anomalies;
}

std::vector<Finding> Detector::findings(const completion::Model& model, float threshold,
                                        double min_rate) const {
  const Scene scene{model, scorer_};
  const std::vector<Anomaly> all = anomalies(scene, support_share * threshold);
  std::vector<Finding> findings;
  for (const Group& group : group_by_node(all, threshold)) {
    Finding finding = diagnose(group, all, scene);
    if (departure_of(finding) >= min_rate) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace lacuna::alerts
