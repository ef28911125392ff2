// Which series have scored high in the last hour or so. While a node is disturbed, its other series swing
// too, and those swings are rarely news; so they need a somewhat higher score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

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
    archive(last_bin_, alarms_);
  }

 private:
  struct Alarm {
    std::uint64_t key = 0;  // of its series
    float strength = 0;     // the score beyond the notable, fading

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(key, strength);
    }
  };

  float hour_bins_;
  BinIndex last_bin_{};
  std::vector<Alarm> alarms_;  // ascending
};

}  // namespace lacuna::alerts
