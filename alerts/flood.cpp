#include "alerts/flood.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace lacuna::alerts {

namespace {

// The bins that it takes to know a pair's size.
constexpr float least_history = 3.F;
// Fewer sampled packets than this prove nothing.
constexpr float least_samples = 30.F;
// A pair that spikes by habit must go this many of its deviations up, or this many times past its peak.
constexpr float habit_deviations = 8.F;
constexpr float peak_ratio = 4.F;
// The excess that matters, in typical pairs: on a pair that is busy, on one that is idle or was never seen,
// and to or from a new node, whose ordinary traffic may be anything.
constexpr float busy_excess = 1.F;
constexpr float idle_excess = 5.F;
constexpr float new_node_excess = 100.F;
// A pair is idle if the flood is more than this many times its ordinary rate.
constexpr float idle_ratio = 100.F;

// The rate above which a pair is flooded.
float flood_line(const PairView& view, const Scene& scene) {
  if (view.usual <= 0) return 0;
  const float deviation = scene.scorer.outcome(view.slot).spike_deviation[view.slot % completion::lane_count];
  const float habitual =
      (view.expected + view.offset) * std::exp(std::min(habit_deviations * deviation, 30.F));
  return std::max(flood_ratio * ordinary_rate(view), std::min(habitual, peak_ratio * view.peak));
}

}  // namespace

std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const Scene& scene,
                                 const completion::NodeSlots& nodes) {
  const completion::Window& window = scene.model.window();
  const float typical = scene.scorer.typical_rate();
  if (static_cast<float>(window.measured_bins()) < least_history || typical <= 0) return {};
  const auto is_new = [&](NodeId node) {
    return static_cast<float>(window.end() - nodes.first_seen(node)) <= least_history;
  };

  std::vector<Anomaly> floods;
  std::map<Pair, float> weights;  // of the floods to and from each node; 1 matters
  for (const auto& [pair, rate, quantum] : rates) {
    const PairView view = view_of(scene.model, pair);
    const float line = flood_line(view, scene);
    if (rate <= line || rate < least_samples * quantum) continue;
    const bool is_idle = rate > idle_ratio * ordinary_rate(view) || view.history < least_history;
    const bool is_between_known = !is_new(pair.origin) && !is_new(pair.destination);
    const float matters =
        typical * (is_between_known ? (is_idle ? idle_excess : busy_excess) : new_node_excess);
    const float excess = rate - view.expected;
    const float beyond = std::log(rate / std::max(line, std::min(matters, rate / 2)));
    floods.push_back({.scope = pair,
                      .score = default_threshold * (1 + beyond / std::log(flood_ratio)),
                      .departure = std::log(flood_ratio) + beyond,
                      .excess = excess});
    weights[{pair.origin, any_node}] += excess / matters;
    weights[{any_node, pair.destination}] += excess / matters;
  }
  for (Anomaly& flood : floods) {
    const float weight =
        std::max(weights[{flood.scope.origin, any_node}], weights[{any_node, flood.scope.destination}]);
    flood.score = weight < 1 ? default_threshold * weight : std::min(flood.score, default_threshold * weight);
  }
  return floods;
}

}  // namespace lacuna::alerts
