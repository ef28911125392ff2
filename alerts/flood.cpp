#include "alerts/flood.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace lacuna::alerts {

namespace {

// The bins that it takes to know a pair's size.
constexpr float least_history = 3.F;
// And to know that it is idle, not sparsely sampled.
constexpr float least_idle_history = 12.F;
// Fewer sampled packets than this prove nothing.
constexpr float least_samples = 30.F;
// A pair that spikes by habit must go this many of its deviations up, or this many times past its peak.
constexpr float habit_deviations = 8.F;
constexpr float peak_ratio = 4.F;
// The excess that matters on a pair that is idle or was never seen, in typical pairs.
constexpr float idle_excess = 5.F;
// A stranger is a pair that first appears in the first day of one of its nodes. It may only have gone
// unmeasured until then, so it is a flood only at this many times the largest pair, and well past
// its own lower bounds so far.
constexpr float stranger_ratio = 3.F;
constexpr float stranger_hours = 24.F;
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

bool is_often_zero(const PairView& view, const Scene& scene) {
  return scene.scorer.memory(view.slot).zero_chance.mean[view.lane()] > 0.05F;
}

float largest_usual(const completion::Model& model) {
  Lanes largest{};
  for (const Comparison& bin : model.comparison()) largest = completion::lanes::max(largest, bin.usual);
  return std::max({largest[0], largest[1], largest[2], largest[3]});
}

}  // namespace

std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const Scene& scene,
                                 const completion::NodeSlots& nodes, float least_excess) {
  const completion::Model& model = scene.model;
  const auto bins = static_cast<float>(model.window().measured_bins());
  const float typical = scene.scorer.typical_rate();
  if (rates.empty() || bins < least_history || typical <= 0) return {};
  const auto first_day = std::min(model.pace().hours(stranger_hours), model.pace().window / 2);
  const auto is_new = [&](NodeId node) { return model.window().end() - nodes.first_seen(node) <= first_day; };
  const float stranger_line = stranger_ratio * largest_usual(model);

  std::vector<Anomaly> floods;
  std::map<Pair, float> weights;  // of the floods to and from each node; 1 matters
  for (const auto& [pair, rate, quantum] : rates) {
    const PairView view = view_of(model, pair);
    const bool is_unseen =
        view.history < least_history || (view.history < least_idle_history && is_often_zero(view, scene));
    const bool is_stranger = is_unseen && (is_new(pair.origin) || is_new(pair.destination));
    const float line =
        std::max(flood_line(view, scene), is_stranger ? std::max(stranger_line, peak_ratio * view.peak) : 0);
    if (rate <= line || rate < least_samples * quantum) continue;
    const bool is_idle = is_unseen || rate > idle_ratio * ordinary_rate(view);
    const float matters = typical * std::max(is_idle ? idle_excess : 0, least_excess);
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
    flood.score = std::min(flood.score, default_threshold * weight);
  }
  return floods;
}

}  // namespace lacuna::alerts
