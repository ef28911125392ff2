#include "alerts/scoring/habits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>

namespace lacuna::alerts {

namespace {

constexpr struct HabitTuning {
  // Lower scores are neither recorded nor lowered. The discount grows from zero there, so it has no edge.
  float notable_score = 2.5F;
  // A habit may come back with this many times the score, and the size.
  float leeway = 2.F;
  float size_leeway = 3.F;
  // The days on which a precedent counts. It takes two.
  std::array<int, 8> days_ago{1, 2, 3, 4, 5, 6, 7, 14};
  // How far a habit may be off its time, in days.
  double punctuality = 20.0 / (24 * 60);
  // Finer bins share an episode for five minutes.
  double episodes_per_day = 288;
  float expiry_hours = 6.F;  // between two sweeps for old episodes
  // For each series. The weakest goes first.
  std::size_t max_episodes = 256;
} habit_tuning;

}  // namespace

float Habits::review(Pair scope, BinIndex bin, const SeriesScore& series, float size) {
  if (series.score <= habit_tuning.notable_score || scales_.day < TimeScales::least_day_bins)
    return series.score;
  std::vector<Episode>& episodes = episodes_[scope.key()];
  const float score = static_cast<float>(series.direction) * series.score;
  const BinIndex slot =
      bin - (bin - BinIndex{}) %
                std::max<std::int64_t>(std::llround(scales_.day / habit_tuning.episodes_per_day), 1);
  if (!episodes.empty() && episodes.back().bin == slot) {
    if (series.score > std::abs(episodes.back().score)) episodes.back().score = score;
    episodes.back().size = std::max(episodes.back().size, size);
  } else {
    if (episodes.size() == habit_tuning.max_episodes) {
      episodes.erase(
          std::ranges::min_element(episodes, {}, [](const Episode& past) { return std::abs(past.score); }));
    }
    episodes.push_back({slot, score, size});
  }
  return discounted(scope, bin, series.direction, series.score, size);
}

template <typename Visit>
void Habits::for_each_precedent(Pair scope, BinIndex bin, Visit visit) const {
  const auto found = episodes_.find(scope.key());
  if (found == episodes_.end()) return;
  const double reach = std::max(habit_tuning.punctuality * scales_.day, 1.0);
  for (std::size_t day = 0; day < habit_tuning.days_ago.size(); ++day) {
    const BinIndex then = scales_.days_before(bin, habit_tuning.days_ago[day]);
    for (const Episode& past : found->second) {
      if (std::abs(static_cast<double>(past.bin - then)) <= reach) visit(day, past);
    }
  }
}

bool Habits::has_precedent(Pair scope, BinIndex bin, int direction, float score) const {
  bool found = false;
  for_each_precedent(scope, bin, [&](std::size_t /*day*/, const Episode& past) {
    found |= static_cast<float>(direction) * past.score >= score;
  });
  return found;
}

float Habits::discounted(Pair scope, BinIndex bin, int direction, float score, float size) const {
  if (score <= habit_tuning.notable_score) return score;
  std::array<float, habit_tuning.days_ago.size()> precedents{};
  float largest = 0;
  for_each_precedent(scope, bin, [&](std::size_t day, const Episode& past) {
    precedents[day] = std::max(precedents[day], static_cast<float>(direction) * past.score);
    if (static_cast<float>(direction) * past.score > 0) largest = std::max(largest, past.size);
  });
  if (size > habit_tuning.size_leeway * largest) return score;
  std::ranges::sort(precedents, std::greater{});
  return std::max(score - habit_tuning.leeway * std::max(precedents[1] - habit_tuning.notable_score, 0.F),
                  habit_tuning.notable_score);
}

void Habits::forget(NodeId node) {
  std::erase_if(episodes_, [&](const auto& series) {
    return NodeId(series.first >> 32U) == node || NodeId(series.first & UINT32_MAX) == node;
  });
}

void Habits::expire(BinIndex bin) {
  if ((bin - BinIndex{}) % scales_.hours(habit_tuning.expiry_hours) != 0) return;
  const BinIndex oldest = bin - std::llround((habit_tuning.days_ago.back() + 0.5) * scales_.day);
  for (auto& [key, episodes] : episodes_) {
    std::erase_if(episodes, [&](const Episode& past) { return past.bin < oldest; });
  }
  std::erase_if(episodes_, [](const auto& series) { return series.second.empty(); });
}

}  // namespace lacuna::alerts
