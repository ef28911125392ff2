// What a series has done at this time before. A burst that came at the same time of day on two of the last
// seven days, or at the same time of week in both of the last two weeks, is a habit and not news, unless it
// is much larger than it was then.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "alerts/scoring/series_score.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

class Habits {
 public:
  explicit Habits(const TimeScales& scales) : scales_(scales) {}

  // Records a score, and returns what habit leaves of it. Bins come in ascending order. `size` is any figure
  // that grows in proportion to the series' departures in that direction.
  float review(Pair scope, BinIndex bin, const SeriesScore& series, float size);

  float discounted(Pair scope, BinIndex bin, int direction, float score, float size) const;

  // Whether the series has reached this score at this time on one of the days that count.
  bool has_precedent(Pair scope, BinIndex bin, int direction, float score) const;

  // Forgets what is too old to be a precedent for this bin.
  void expire(BinIndex bin);

  void forget(NodeId node);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(episodes_);
  }

  // The episodes' sizes follow the rest, since a checkpoint of the first version lacks them.
  template <typename Archive>
  void serialize_sizes(Archive& archive) {
    for (auto& [key, episodes] : episodes_) {
      for (Episode& episode : episodes) archive(episode.size);
    }
  }

 private:
  struct Episode {
    BinIndex bin{};
    float score = 0;  // signed
    float size = std::numeric_limits<float>::infinity();

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(bin, score);
    }
  };

  // Calls visit(day, episode) for the episodes at this time on the days that count, which it numbers.
  template <typename Visit>
  void for_each_precedent(Pair scope, BinIndex bin, Visit visit) const;

  TimeScales scales_;
  std::map<std::uint64_t, std::vector<Episode>> episodes_;  // by Pair::key, oldest first
};

}  // namespace lacuna::alerts
