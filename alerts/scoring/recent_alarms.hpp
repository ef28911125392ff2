// Which series have scored high in the last hour or so. While a node is disturbed, its other series swing
// too, and those swings are rarely news; so they need a somewhat higher score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "alerts/scoring/series_score.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

class RecentAlarms {
 public:
  // Lower scores are neither recorded nor lowered.
  static constexpr float notable_score = 2;

  struct Notable {
    Pair scope;
    SeriesScore* series = nullptr;
  };

  explicit RecentAlarms(const TimeScales& scales) : hour_bins_(scales.hour) {}

  // Records a bin's notable scores, and lowers each by what other series have scored before.
  void review(BinIndex bin, std::span<const Notable> notable, std::size_t node_count);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(last_bin_, strengths_);
  }

 private:
  float hour_bins_;
  BinIndex last_bin_{};
  std::map<std::uint64_t, float> strengths_;  // by Pair::key: the score beyond the notable, fading
};

}  // namespace lacuna::alerts
