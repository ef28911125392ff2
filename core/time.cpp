#include "core/time.hpp"

#include <date/date.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>

namespace lacuna {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view name;
  Duration length;
};

// Largest first. Weeks are read but never written.
constexpr std::array<Unit, 6> units{
    {{"w", 168h}, {"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

constexpr Timestamp end_of_time = std::chrono::sys_days(std::chrono::year(10000) / 1 / 1);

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
  // As seconds this would be the year 5138, as milliseconds it is 1973.
  constexpr double least_milliseconds = 1e11;
  const double milliseconds = *number < least_milliseconds ? *number * 1000 : *number;
  if (milliseconds >= static_cast<double>(end_of_time.time_since_epoch().count())) return std::nullopt;
  return Timestamp(Duration(std::llround(milliseconds)));
}

// The spelling of nearly every file, 2004-05-01T00:05:00Z, read without the cost of a stream.
std::optional<Timestamp> parse_usual_time(std::string_view text) {
  constexpr std::string_view shape = "0000-00-00T00:00:00.000";
  constexpr std::size_t whole_seconds_length = shape.find('.');
  if (text.ends_with('Z')) text.remove_suffix(1);
  if (text.size() != shape.size() && text.size() != whole_seconds_length) return std::nullopt;
  std::array<int, 7> parts{};
  for (std::size_t at = 0, part = 0; at < text.size(); ++at) {
    if (shape[at] == '0' && text[at] >= '0' && text[at] <= '9') {
      parts[part] = parts[part] * 10 + (text[at] - '0');
    } else if (text[at] == shape[at] || (shape[at] == 'T' && text[at] == ' ')) {
      ++part;
    } else {
      return std::nullopt;
    }
  }
  const auto [year, month, day, hours, minutes, seconds, milliseconds] = parts;
  const auto date = std::chrono::year(year) / month / day;
  if (year < 1970 || !date.ok() || hours > 23 || minutes > 59 || seconds > 59) return std::nullopt;
  return std::chrono::sys_days(date) + hours * 1h + minutes * 1min + seconds * 1s + milliseconds * 1ms;
}

// Rewrites each accepted spelling as date, T, time with seconds, numeric offset.
std::string canonical_date_time(std::string_view text) {
  constexpr std::size_t date_length = std::string_view("2004-05-01").size();
  std::string_view rest = text.substr(date_length);
  if (rest.empty()) rest = "T00:00";
  if (std::string_view("Tt ").find(rest.front()) == std::string_view::npos) return {};
  rest.remove_prefix(1);
  const std::string_view clock = rest.substr(0, rest.find_first_not_of("0123456789:."));
  std::string zone(rest.substr(clock.size()));
  std::erase(zone, ' ');
  if (zone.empty() || zone == "Z" || zone == "z" || zone == "UTC") zone = "+00:00";
  if (zone.front() != '+' && zone.front() != '-') return {};
  if (zone.size() == 5 && zone.find(':') == std::string::npos) zone.insert(3, 1, ':');
  const bool has_seconds = std::ranges::count(clock, ':') == 2;
  constexpr std::size_t millisecond_length = std::string_view("00:00:00.000").size();
  return fmt::format("{}T{}{}{}", text.substr(0, date_length), clock.substr(0, millisecond_length),
                     has_seconds ? "" : ":00", zone);
}

}  // namespace

std::string format_time(Timestamp time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

std::optional<Timestamp> parse_time(std::string_view text) {
  if (text.size() < 10 || text[4] != '-') return parse_unix_time(text);
  if (const auto time = parse_usual_time(text)) return time;
  std::istringstream stream(canonical_date_time(text));
  Timestamp time;
  date::from_stream(stream, "%FT%T%Ez", time);
  if (stream.fail() || stream.peek() != std::char_traits<char>::eof()) return std::nullopt;
  if (time < Timestamp() || time >= end_of_time) return std::nullopt;
  return time;
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  const Unit& unit = *std::find_if(units.begin() + 1, units.end(),
                                   [&](const Unit& candidate) { return duration % candidate.length == 0s; });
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
    const auto* unit = std::ranges::find(units, name, &Unit::name);
    if (!number || unit == units.end()) return std::nullopt;
    milliseconds += *number * static_cast<double>(unit->length.count());
    text.remove_prefix(name.size());
    skip_spaces();
  } while (!text.empty());
  if (milliseconds >= static_cast<double>(end_of_time.time_since_epoch().count())) return std::nullopt;
  return Duration(std::llround(milliseconds));
}

}  // namespace lacuna
