// Instants, and the grid that cuts them into bins. Nothing here reads a clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/time_zone.hpp"

namespace lacuna {

using Duration = std::chrono::milliseconds;
using Timestamp = std::chrono::sys_time<Duration>;

// RFC 3339 has four digits for the year, so every time that is read or written lies before this one.
inline constexpr Timestamp end_of_time = std::chrono::sys_days(std::chrono::year(10000) / 1 / 1);

// A bin's position on its grid; bin 0 begins at the grid's phase after the Unix epoch.
enum class BinIndex : std::int64_t {};

constexpr BinIndex operator+(BinIndex bin, std::int64_t bins) {
  return BinIndex{static_cast<std::int64_t>(bin) + bins};
}
constexpr BinIndex operator-(BinIndex bin, std::int64_t bins) {
  return bin + -bins;
}
constexpr std::int64_t operator-(BinIndex later, BinIndex earlier) {
  return static_cast<std::int64_t>(later) - static_cast<std::int64_t>(earlier);
}
constexpr BinIndex& operator++(BinIndex& bin) {
  return bin = bin + 1;
}

struct BinGrid {
  Duration width = std::chrono::minutes(1);
  Duration phase{0};  // for traces whose times are not multiples of the width

  constexpr BinIndex bin_of(Timestamp time) const {
    const Duration offset = time.time_since_epoch() - phase;
    return BinIndex{offset / width - (offset % width < Duration::zero() ? 1 : 0)};
  }
  constexpr Timestamp start_of(BinIndex bin) const {
    return Timestamp(phase + width * static_cast<std::int64_t>(bin));
  }
  constexpr Timestamp end_of(BinIndex bin) const { return start_of(bin + 1); }

  bool operator==(const BinGrid&) const = default;
};

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// RFC 3339 in UTC, to the second: 2004-05-01T00:05:00Z.
std::string format_time(Timestamp time);

// Reads RFC 3339 with any offset, a space for its T, optional seconds and `zone` where none is given; a bare
// date; or Unix seconds or milliseconds. Years run from 1970 to 9999.
std::optional<Timestamp> parse_local_time(std::string_view text, const TimeZone& zone);
inline std::optional<Timestamp> parse_time(std::string_view text) {
  return parse_local_time(text, {});
}

// Reads a date in a format of cctz's, such as "%E4Y-%b-%d", and any time of day and zone as parse_time does.
std::optional<Timestamp> parse_date_time(const std::string& text, std::string format,
                                         const TimeZone& zone = {});

// The shortest exact spelling: 90s, 5m, 7d.
std::string format_duration(Duration duration);

// Reads numbers with the units ms, s, m, h, d and w, alone or in a row: 5m, 1.5h, 1h30m.
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace lacuna
