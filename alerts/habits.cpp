#include "alerts/habits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>

namespace lacuna::alerts {

namespace {

// Lower scores are neither recorded nor lowered. The discount grows from zero there, so it has no edge.
constexpr float notable_score = 2.5F;
// A habit may come back this much stronger.
constexpr float habit_leeway = 2.F;
constexpr std::array<int, 8> days_ago{1, 2, 3, 4, 5, 6, 7, 14};
// How far a habit may be off its time, in days.
constexpr double punctuality = 20.0 / (24 * 60);
// For each series. The weakest goes first.
constexpr std::size_t max_episodes = 256;

}  // namespace

float Habits::review(Pair scope, BinIndex bin, const Verdict& verdict) {
  if (verdict.score <= notable_score || pace_.day < 6) return verdict.score;
  std::vector<Episode>& episodes = episodes_[scope.key()];
  const float score = static_cast<float>(verdict.direction) * verdict.score;
  // Fine bins share an episode for five minutes.
  const BinIndex slot = bin - (bin - BinIndex{}) % std::max<std::int64_t>(std::llround(pace_.day / 288), 1);
  if (!episodes.empty() && episodes.back().bin == slot) {
    if (verdict.score > std::abs(episodes.back().score)) episodes.back().score = score;
  } else {
    if (episodes.size() == max_episodes) {
      episodes.erase(
          std::ranges::min_element(episodes, {}, [](const Episode& past) { return std::abs(past.score); }));
    }
    episodes.push_back({slot, score});
  }
  return discounted(scope, bin, verdict.direction, verdict.score);
}

float Habits::discounted(Pair scope, BinIndex bin, int direction, float score) const {
  const auto found = episodes_.find(scope.key());
  if (found == episodes_.end() || score <= notable_score) return score;
  std::array<float, days_ago.size()> precedents{};
  const double reach = std::max(punctuality * pace_.day, 1.0);
  for (const Episode& past : found->second) {
    for (std::size_t index = 0; index < days_ago.size(); ++index) {
      if (std::abs(static_cast<double>(bin - past.bin) - days_ago[index] * pace_.day) > reach) continue;
      precedents[index] = std::max(precedents[index], static_cast<float>(direction) * past.score);
    }
  }
  std::ranges::sort(precedents, std::greater{});
  return std::max(score - habit_leeway * std::max(precedents[1] - notable_score, 0.F), notable_score);
}

void Habits::expire(BinIndex bin) {
  if ((bin - BinIndex{}) % pace_.hours(6) != 0) return;
  const BinIndex oldest = bin - std::llround((days_ago.back() + 0.5) * pace_.day);
  for (auto& [key, episodes] : episodes_) {
    std::erase_if(episodes, [&](const Episode& past) { return past.bin < oldest; });
  }
  std::erase_if(episodes_, [](const auto& series) { return series.second.empty(); });
}

}  // namespace lacuna::alerts
