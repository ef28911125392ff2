#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "core/time.hpp"

namespace lacuna::completion {

// The model's spans of time, in bins. They are stated in hours, for bins of a minute to half an hour. With
// finer bins the model lives faster, and an "hour" is 60 bins; with coarser ones it is 2.
struct Pace {
  Pace(BinGrid grid, Duration window_length)
      : window(std::max<std::int64_t>(window_length / grid.width, 2)),
        hour(std::clamp(static_cast<float>(3600 / to_seconds(grid.width)), 2.F, 60.F)),
        day(86400 / to_seconds(grid.width)),
        has_days(day >= 6 && static_cast<double>(window) >= day),
        memory(std::max(static_cast<float>(has_days ? 2 * day : 0), 48 * hour)) {}

  // At least one bin.
  std::int64_t hours(float count) const { return std::max<std::int64_t>(std::lround(count * hour), 1); }

  // The measured bins that the model needs before it raises anything but a flood.
  std::int64_t warm_up() const { return std::min(std::max<std::int64_t>(hours(3), 24), window / 2); }

  std::int64_t window;
  float hour;
  double day;     // a real one
  bool has_days;  // whether the window is long enough, and the bins fine enough, to learn a daily cycle
  float memory;   // of what is normal for a series
};

}  // namespace lacuna::completion
