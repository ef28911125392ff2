#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/time.hpp"

namespace lacuna {

// The spans of time that the model and detection work with, counted in bins. They are stated in hours, which
// are real hours for bins of a minute to half an hour. With finer bins an "hour" is 60 bins, and with coarser
// ones it is 2, so that every test still has enough bins to go by.
struct TimeScales {
  static constexpr float least_hour_bins = 2;
  static constexpr float most_hour_bins = 60;
  static constexpr double least_day_bins = 6;  // that can show a daily cycle
  static constexpr float memory_days = 2;
  static constexpr float warm_up_hours = 3;
  static constexpr std::int64_t least_warm_up_bins = 24;

  TimeScales(BinGrid grid, Duration window_length, TimeZone local = {})
      : window(std::max<std::int64_t>(window_length / grid.width, 2)),
        hour(std::clamp(static_cast<float>(3600 / to_seconds(grid.width)), least_hour_bins, most_hour_bins)),
        day(86400 / to_seconds(grid.width)),
        has_days(day >= least_day_bins && static_cast<double>(window) >= day),
        memory(std::max(static_cast<float>(has_days ? memory_days * day : 0), memory_days * 24 * hour)),
        grid_(grid),
        zone_(local) {}

  // The days from the epoch to a bin, by the wall clock.
  double local_days(BinIndex bin) const {
    return (static_cast<double>(bin - BinIndex{}) + lead_bins(bin)) / day;
  }

  // The bin at which the wall clock showed the same time, this many days earlier.
  BinIndex days_before(BinIndex bin, int days) const {
    const BinIndex earlier = bin - std::llround(days * day);
    return earlier + std::llround(lead_bins(bin) - lead_bins(earlier));
  }

  // At least one bin.
  std::int64_t hours(float count) const { return std::max<std::int64_t>(std::lround(count * hour), 1); }

  // The measured bins that the model needs before it raises anything but a flood.
  std::int64_t warm_up() const {
    return std::min(std::max(hours(warm_up_hours), least_warm_up_bins), window / 2);
  }

  std::int64_t window;
  float hour;
  double day;     // a real one
  bool has_days;  // whether the window is long enough, and the bins fine enough, to learn a daily cycle
  float memory;   // how long it is remembered what is normal for a series

 private:
  double lead_bins(BinIndex bin) const {
    return to_seconds(zone_.offset_at(grid_.start_of(bin))) / to_seconds(grid_.width);
  }

  BinGrid grid_;
  TimeZone zone_;
};

}  // namespace lacuna
