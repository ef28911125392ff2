// The wall clock, made to run forwards. Bins that have closed cannot open again, so when the clock is set
// back the timeline carries on ahead of it, and runs 1% slow until the two agree.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "core/time.hpp"

namespace lacuna::flows {

class Timeline {
 public:
  // A step back of up to `disorder` is taken for arrivals that are out of order.
  explicit Timeline(Duration disorder) : disorder_(disorder) {}

  // The time of an arrival.
  Timestamp place(Timestamp wall) {
    if (wall_ && *wall_ - wall > disorder_) {
      lead_ += *wall_ - wall;
      wall_ = wall;
    }
    tick(wall);
    return wall + lead();
  }

  // The present. A reading that lies in the past may merely be stale, and changes nothing.
  Timestamp tick(Timestamp wall) {
    if (!wall_) lead_ = std::max(earliest_ - wall, Duration::zero());
    const std::chrono::microseconds step = std::max(wall - wall_.value_or(wall), Duration::zero());
    const bool set_right_again = step > std::chrono::minutes(1) && step >= lead_ / 2;
    lead_ -= std::min(lead_, set_right_again ? step : step / 100);
    wall_ = std::max(wall_.value_or(wall), wall);
    return now();
  }

  // For a clock that was set back while the daemon was down.
  void begin_no_earlier_than(Timestamp time) { earliest_ = time; }

  Timestamp now() const { return wall_.value_or(Timestamp()) + lead(); }
  Duration lead() const { return std::chrono::ceil<Duration>(lead_); }

 private:
  Duration disorder_;
  Timestamp earliest_;
  std::optional<Timestamp> wall_;  // the latest reading
  std::chrono::microseconds lead_{0};
};

}  // namespace lacuna::flows
