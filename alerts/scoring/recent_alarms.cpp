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
  for (auto& [key, strength] : alarms_) {
    strength *= keep;
    anywhere = std::max(anywhere, strength);
    for (const std::size_t node : {place_of(key >> 32U), place_of(key)})
      at_node[node] = std::max(at_node[node], strength);
  }
  at_node.back() = 0;
  std::vector<Alarm> latest;
  latest.reserve(notable.size());
  for (const auto [scope, series] : notable) {
    const auto past = std::ranges::lower_bound(alarms_, scope.key(), {}, &Alarm::key);
    const float own = past != alarms_.end() && past->key == scope.key() ? past->strength : 0;
    const float nearby =
        std::max(at_node[place_of(index_of(scope.origin))], at_node[place_of(index_of(scope.destination))]);
    latest.push_back(
        {scope.key(), std::min(series->score - notable_score, recent_alarm_tuning.most_strength)});
    const float divisor = 1 + recent_alarm_tuning.node_share * std::max(nearby - own, 0.F) +
                          recent_alarm_tuning.network_share * (anywhere - own);
    series->score = std::max(series->score / divisor, std::min(series->score, notable_score));
  }
  const float fading = std::exp(-1 / hour_bins_);
  for (Alarm& alarm : alarms_) alarm.strength *= fading;

  // Of a series' two alarms, the stronger stays.
  const auto order = [](Alarm alarm) { return std::pair(alarm.key, -alarm.strength); };
  std::ranges::sort(latest, {}, order);
  const auto first_latest = alarms_.insert(alarms_.end(), latest.begin(), latest.end());
  std::ranges::inplace_merge(alarms_, first_latest, {}, order);
  alarms_.erase(std::ranges::unique(alarms_, {}, &Alarm::key).begin(), alarms_.end());
  std::erase_if(alarms_, [](Alarm alarm) { return alarm.strength < recent_alarm_tuning.least_strength; });
}

}  // namespace lacuna::alerts
