#include "alerts/scoring/recent_alarms.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace lacuna::alerts {

namespace {

constexpr struct RecentAlarmTuning {
  // A strength is held within these, so that no past alarm lowers a score by more than 45%.
  float least_strength = 0.05F;
  float most_strength = 4;
  // What each unit of strength, at one of a series' nodes and anywhere, adds to the score's divisor.
  float node_share = 0.15F;
  float network_share = 0.05F;
} recent_alarm_tuning;

}  // namespace

void RecentAlarms::review(BinIndex bin, std::span<const Notable> notable, std::size_t node_count) {
  const float keep = std::exp(-static_cast<float>(bin - std::exchange(last_bin_, bin) - 1) / hour_bins_);
  std::vector<float> at_node(node_count + 1);  // the last stands for any_node, and is not read
  const auto place_of = [&](std::uint64_t node) {
    return std::min<std::size_t>(node & UINT32_MAX, node_count);
  };
  float anywhere = 0;
  for (auto& [key, strength] : strengths_) {
    strength *= keep;
    anywhere = std::max(anywhere, strength);
    for (const std::size_t node : {place_of(key >> 32U), place_of(key)})
      at_node[node] = std::max(at_node[node], strength);
  }
  at_node.back() = 0;
  std::vector<float> strengths;
  strengths.reserve(notable.size());
  for (const auto [scope, series] : notable) {
    const float own = strengths_[scope.key()];
    const float nearby =
        std::max(at_node[place_of(index_of(scope.origin))], at_node[place_of(index_of(scope.destination))]);
    strengths.push_back(std::min(series->score - notable_score, recent_alarm_tuning.most_strength));
    const float divisor = 1 + recent_alarm_tuning.node_share * std::max(nearby - own, 0.F) +
                          recent_alarm_tuning.network_share * (anywhere - own);
    series->score = std::max(series->score / divisor, std::min(series->score, notable_score));
  }
  for (auto& [key, strength] : strengths_) strength *= std::exp(-1 / hour_bins_);
  for (std::size_t index = 0; index < notable.size(); ++index) {
    float& strength = strengths_[notable[index].scope.key()];
    strength = std::max(strength, strengths[index]);
  }
  std::erase_if(strengths_,
                [](const auto& series) { return series.second < recent_alarm_tuning.least_strength; });
}

}  // namespace lacuna::alerts
