// The clock on the wall where the network's users live.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace cctz {
class time_zone;  // NOLINT(readability-identifier-naming): the library's name
}

namespace lacuna {

class TimeZone {
 public:
  using Instant = std::chrono::sys_time<std::chrono::milliseconds>;

  TimeZone() = default;  // UTC

  // By its name in the system's database, such as Europe/Berlin.
  static std::optional<TimeZone> named(const std::string& name);

  std::string name() const;
  const cctz::time_zone& rules() const;

  // What the wall clock is ahead of UTC.
  std::chrono::seconds offset_at(Instant time) const;

  // If the clocks are about to go back and show this time again: a zone that always has the later offset.
  std::optional<TimeZone> repeating(Instant time) const;

  bool operator==(const TimeZone& other) const { return name() == other.name(); }

 private:
  explicit TimeZone(const cctz::time_zone& rules);

  const cctz::time_zone* rules_ = nullptr;  // null for UTC
};

}  // namespace lacuna
