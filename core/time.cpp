#include "core/time.hpp"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace lacuna {
namespace {

using namespace std::chrono_literals;

struct TimeUnit {
  std::string_view name;
  Duration length;
};

// The largest unit comes first. Weeks are read but never written.
constexpr std::array<TimeUnit, 6> units{
    {{"w", 168h}, {"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

// Takes a plain decimal number, with no sign or exponent, off the front of the text.
std::optional<double> take_number(std::string_view& text) {
  if (text.empty() || text.front() < '0' || text.front() > '9') return std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.begin());
  return number;
}

std::optional<Timestamp> parse_unix_time(std::string_view text) {
  const auto number = take_number(text);
  if (!number || !text.empty()) return std::nullopt;
  // As seconds this number would fall in the year 5138, and as milliseconds it falls in 1973.
  constexpr double least_milliseconds = 1e11;
  const double milliseconds = *number < least_milliseconds ? *number * 1000 : *number;
  if (milliseconds >= static_cast<double>(end_of_time.time_since_epoch().count())) return std::nullopt;
  return Timestamp(Duration(std::llround(milliseconds)));
}

}  // namespace

std::string format_time(Timestamp time) {
  return cctz::format("%E4Y-%m-%dT%H:%M:%SZ", time, cctz::utc_time_zone());
}

std::optional<Timestamp> parse_date_time(const std::string& text, std::string format, const TimeZone& zone) {
  // A format has no optional parts, so it gets those that this text has.
  if (const std::size_t colon = text.find(':'); colon != std::string::npos) {
    const std::string_view clock = std::string_view(text).substr(colon);
    const auto has = [&](char letter) { return clock.find(letter) != std::string_view::npos; };
    format += text.find('T') < colon ? "T%H:%M" : text.find('t') < colon ? "t%H:%M" : " %H:%M";
    if (clock.find(':', 1) == std::string_view(":MM").size()) format += has('.') ? ":%S.%E*f" : ":%S";
    if (clock.ends_with('z') || clock.ends_with("UTC")) {
      format += clock.ends_with('z') ? " z" : " UTC";
    } else if (has('Z') || has('+') || has('-')) {
      format += " %Ez";
    }
    // cctz would take a time that is cut short, such as 00:1, for 00:01.
    if (clock.substr(clock.rfind(':')).size() < std::string_view(":MM").size()) return std::nullopt;
  }
  Timestamp time;
  const bool says_utc = text.ends_with('z') || text.ends_with("UTC");
  if (!cctz::parse(format, text, says_utc ? cctz::utc_time_zone() : zone.rules(), &time)) return std::nullopt;
  return time >= Timestamp() && time < end_of_time ? std::optional(time) : std::nullopt;
}

std::optional<Timestamp> parse_local_time(std::string_view text, const TimeZone& zone) {
  const bool is_date = text.find('-') != std::string_view::npos;
  return is_date ? parse_date_time(std::string(text), "%E4Y-%m-%d", zone) : parse_unix_time(text);
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  const TimeUnit& unit = *std::find_if(units.begin() + 1, units.end(), [&](const TimeUnit& candidate) {
    return duration % candidate.length == 0s;
  });
  return fmt::format("{}{}", duration / unit.length, unit.name);
}

std::optional<Duration> parse_duration(std::string_view text) {
  const auto skip_spaces = [&] { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); };
  double milliseconds = 0;
  do {
    skip_spaces();
    const auto number = take_number(text);
    skip_spaces();
    const std::string_view name = text.substr(0, text.find_first_of("0123456789 "));
    const auto* unit = std::ranges::find(units, name, &TimeUnit::name);
    if (!number || unit == units.end()) return std::nullopt;
    milliseconds += *number * static_cast<double>(unit->length.count());
    text.remove_prefix(name.size());
    skip_spaces();
  } while (!text.empty());
  if (milliseconds >= static_cast<double>(end_of_time.time_since_epoch().count())) return std::nullopt;
  return Duration(std::llround(milliseconds));
}

}  // namespace lacuna
