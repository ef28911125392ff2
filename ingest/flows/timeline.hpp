// The wall clock, made to run forwards. Bins that have closed cannot open again, so when the clock is set
// back the timeline carries on ahead of it, and runs 1% slow until the two agree.
//
// A leap far ahead would expire the whole window, and could never be taken back. So it can be ignored: the
// timeline carries on as it was, and follows only if the clock has not been put right within an hour.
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
      const Duration undone = std::min(*wall_ - wall, ignored_leap_);
      ignored_leap_ -= undone;
      lead_ += *wall_ - wall - undone;
      wall_ = wall;
    }
    tick(wall);
    return wall + lead() - ignored_leap_;
  }

  // The present. A reading that lies in the past may merely be stale, and changes nothing.
  Timestamp tick(Timestamp wall) {
    if (!wall_) lead_ = std::max(earliest_ - wall, Duration::zero());
    const Duration step = std::max(wall - wall_.value_or(wall), Duration::zero());
    if (ignores_leaps_ && step - lead() > shortest_leap) {
      ignored_leap_ += step - lead();
      ignore_for_ = leap_patience;
    } else {
      ignore_for_ -= std::min(step, ignore_for_);
      if (ignore_for_ == Duration::zero()) ignored_leap_ = Duration::zero();
    }
    const bool set_right_again = step > shortest_correction && step >= lead_ / 2;
    lead_ -= std::min(lead_, std::chrono::microseconds(step) / (set_right_again ? 1 : catch_up_divisor));
    wall_ = std::max(wall_.value_or(wall), wall);
    return now();
  }

  // For a clock that was set back while the daemon was down. It has no effect after the first reading.
  void begin_no_earlier_than(Timestamp time) { earliest_ = time; }

  void ignore_leaps() { ignores_leaps_ = true; }

  Timestamp now() const { return wall_.value_or(Timestamp()) + lead() - ignored_leap_; }
  Duration ignored_leap() const { return ignored_leap_; }
  Duration lead() const { return std::chrono::ceil<Duration>(lead_); }

 private:
  static constexpr Duration shortest_leap = std::chrono::days(1);
  static constexpr Duration leap_patience = std::chrono::hours(1);
  // A step ahead that is longer than this, and makes up half of the lead, is the clock being put right.
  static constexpr Duration shortest_correction = std::chrono::minutes(1);
  static constexpr int catch_up_divisor = 100;  // the lead shrinks by this fraction of the time that passes

  Duration disorder_;
  Timestamp earliest_;
  std::optional<Timestamp> wall_;  // the latest reading
  std::chrono::microseconds lead_{0};
  bool ignores_leaps_ = false;
  Duration ignored_leap_{0};
  Duration ignore_for_{0};
};

}  // namespace lacuna::flows
