#include "alerts/floods/flood.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace lacuna::alerts {

namespace {

constexpr struct FloodTuning {
  // The bins that it takes to know a pair's size.
  float least_history = 3.F;
  // And to know that it is idle, not sparsely sampled.
  float least_idle_history = 12.F;
  float often_zero_chance = 0.05F;
  // Fewer sampled packets than this prove nothing.
  float least_samples = 30.F;
  // A pair that often spikes must go this many of its deviations up, or this many times past its peak.
  float spike_deviations = 8.F;
  float peak_ratio = 4.F;
  float most_spike = 30.F;  // in the logarithm, so that it cannot overflow
  // The excess that matters on a pair that is idle or was never seen, in typical pairs.
  float idle_excess = 5.F;
  // A pair that first appears in the first day of one of its nodes may only have gone unmeasured until then.
  // It is a flood only at this many times the largest pair, and well past its own lower bounds so far.
  float newcomer_ratio = 3.F;
  float new_node_hours = 24.F;
  // A pair is idle if the flood is more than this many times its ordinary rate.
  float idle_ratio = 100.F;
} flood_tuning;

// The rate above which a pair is flooded.
float flood_line(const PairForecast& view, const ScoredBin& scored) {
  if (view.usual <= 0) return 0;
  const float deviation = scored.scorer.outcome(view.slot).spike_deviation[view.lane()];
  const float spiking =
      (view.expected + view.offset) *
      std::exp(std::min(flood_tuning.spike_deviations * deviation, flood_tuning.most_spike));
  return std::max(flood_ratio * ordinary_rate(view), std::min(spiking, flood_tuning.peak_ratio * view.peak));
}

bool is_often_zero(const PairForecast& view, const ScoredBin& scored) {
  return scored.scorer.memory(view.slot).zero_chance.mean[view.lane()] > flood_tuning.often_zero_chance;
}

}  // namespace

std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const ScoredBin& scored,
                                 std::span<const BinIndex> first_seen, float least_excess) {
  const ForecastFrame& frame = scored.frame;
  const auto bins = static_cast<float>(frame.measured_bins);
  const float typical = scored.scorer.typical_rate();
  if (!frame.measure->rise_is_bad || rates.empty() || bins < flood_tuning.least_history || typical <= 0)
    return {};
  const auto first_day = std::min(scored.scales.hours(flood_tuning.new_node_hours), scored.scales.window / 2);
  const auto is_new = [&](NodeId node) { return frame.bin - first_seen[index_of(node)] < first_day; };
  std::optional<float> largest;  // of the usual rates, once it is needed

  std::vector<Anomaly> floods;
  std::map<Pair, float> weights;  // of the floods to and from each node; 1 matters
  for (const auto& [pair, rate, quantum] : rates) {
    const PairForecast view = frame.at(pair);
    const bool is_unseen = view.history < flood_tuning.least_history ||
                           (view.history < flood_tuning.least_idle_history && is_often_zero(view, scored));
    if (is_unseen && !frame.measure->unseen_is_idle) continue;
    const bool is_newcomer = is_unseen && (is_new(pair.origin) || is_new(pair.destination));
    if (is_newcomer && !largest) largest = std::ranges::max(frame.columns.usual);
    const float newcomer_line = flood_tuning.newcomer_ratio * largest.value_or(0);
    const float line =
        std::max(flood_line(view, scored),
                 is_newcomer ? std::max(newcomer_line, flood_tuning.peak_ratio * view.peak) : 0);
    if (rate <= line || rate < flood_tuning.least_samples * quantum) continue;
    const bool is_idle = is_unseen || rate > flood_tuning.idle_ratio * ordinary_rate(view);
    const float matters = typical * std::max(is_idle ? flood_tuning.idle_excess : 0, least_excess);
    const float excess = rate - view.expected;
    const float beyond = std::log(rate / std::max(line, std::min(matters, rate / 2)));
    floods.push_back({.scope = pair,
                      .score = default_threshold * (1 + beyond / std::log(flood_ratio)),
                      .departure = std::log(flood_ratio) + beyond,
                      .excess = excess});
    weights[out_of(pair)] += excess / matters;
    weights[into(pair)] += excess / matters;
  }
  for (Anomaly& flood : floods) {
    const float weight = std::max(weights[out_of(flood.scope)], weights[into(flood.scope)]);
    flood.score = std::min(flood.score, default_threshold * weight);
  }
  return floods;
}

}  // namespace lacuna::alerts
