// The wall clock, made to run forwards. Bins that have closed cannot open again, so when the clock is set
// back the timeline carries on ahead of it, and runs 1% slow until the two agree.
//
// A leap far ahead would expire the whole window, and could never be taken back. So it can be doubted: the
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
      const Duration undone = std::min(*wall_ - wall, doubted_);
      doubted_ -= undone;
      lead_ += *wall_ - wall - undone;
      wall_ = wall;
    }
    tick(wall);
    return wall + lead() - doubted_;
  }

  // The present. A reading that lies in the past may merely be stale, and changes nothing.
  Timestamp tick(Timestamp wall) {
    if (!wall_) lead_ = std::max(earliest_ - wall, Duration::zero());
    const Duration step = std::max(wall - wall_.value_or(wall), Duration::zero());
    if (doubts_leaps_ && step - lead() > std::chrono::days(1)) {
      doubted_ += step - lead();
      doubt_left_ = std::chrono::hours(1);
    } else {
      doubt_left_ -= std::min(step, doubt_left_);
      if (doubt_left_ == Duration::zero()) doubted_ = Duration::zero();
    }
    const bool set_right_again = step > std::chrono::minutes(1) && step >= lead_ / 2;
    lead_ -= std::min(lead_, std::chrono::microseconds(step) / (set_right_again ? 1 : 100));
    wall_ = std::max(wall_.value_or(wall), wall);
    return now();
  }

  // For a clock that was set back while the daemon was down.
  void begin_no_earlier_than(Timestamp time) { earliest_ = time; }

  void doubt_leaps() { doubts_leaps_ = true; }

  Timestamp now() const { return wall_.value_or(Timestamp()) + lead() - doubted_; }
  Duration doubted() const { return doubted_; }
  Duration lead() const { return std::chrono::ceil<Duration>(lead_); }

 private:
  Duration disorder_;
  Timestamp earliest_;
  std::optional<Timestamp> wall_;  // the latest reading
  std::chrono::microseconds lead_{0};
  bool doubts_leaps_ = false;
  Duration doubted_{0};
  Duration doubt_left_{0};
};

}  // namespace lacuna::flows
