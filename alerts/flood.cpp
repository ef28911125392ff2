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
// The excess that matters, in typical pairs: on a pair that is busy, on one that is idle or was never seen,
// and between nodes one of which is new, whose ordinary traffic may be anything.
constexpr float busy_excess = 1.F;
constexpr float idle_excess = 5.F;
constexpr float new_node_excess = 100.F;
// A pair is idle if the flood is more than this many times its ceiling.
constexpr float idle_ratio = 100.F;

}  // namespace

float ceiling_of(const PairView& view) {
  return std::max({view.expected, view.usual, view.high / 2});
}

std::vector<Anomaly> find_floods(std::span<const PairRate> rates, const Scene& scene,
                                 const completion::NodeSlots& nodes, float threshold) {
  const completion::Window& window = scene.model.window();
  const float typical = scene.scorer.typical_rate();
  if (window.measured_bins() < least_history || typical <= 0) return {};
  const auto is_new = [&](NodeId node) { return window.end() - nodes.first_seen(node) <= least_history; };

  std::vector<Anomaly> floods;
  std::map<Pair, float> weights;  // of the floods to and from each node; 1 matters
  for (const auto& [pair, rate, quantum] : rates) {
    const std::uint32_t slot = scene.model.pairs().find(pair);
    const PairView view =
        slot == completion::PairSlots::no_slot ? PairView{} : view_of(scene.model, pair, slot);
    const float ceiling = ceiling_of(view);
    if (rate <= flood_ratio * ceiling || rate < least_samples * quantum) continue;
    const bool is_known = view.history >= least_history;
    float matters = rate > idle_ratio * ceiling || !is_known ? idle_excess : busy_excess;
    if (is_new(pair.origin) || is_new(pair.destination)) matters = new_node_excess;
    const float excess = rate - view.expected;
    const float ratio = rate / std::max(ceiling, rate / idle_ratio);
    floods.push_back(
        {.scope = pair, .score = threshold * std::log(ratio) / std::log(flood_ratio), .excess = excess});
    weights[{pair.origin, any_node}] += excess / (matters * typical);
    weights[{any_node, pair.destination}] += excess / (matters * typical);
  }
  std::erase_if(floods, [&](const Anomaly& flood) {
    return std::max(weights[{flood.scope.origin, any_node}], weights[{any_node, flood.scope.destination}]) <
           1;
  });
  return floods;
}

}  // namespace lacuna::alerts
