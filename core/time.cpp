#include "core/time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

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

bool take(std::string_view& text, std::string_view any_of) {
  if (text.empty() || any_of.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

// Exactly `count` digits, for a number up to `most`.
bool take_digits(std::string_view& text, std::size_t count, unsigned most, unsigned& number) {
  if (text.size() < count) return false;
  const auto [end, error] = std::from_chars(text.begin(), text.begin() + count, number);
  if (end != text.begin() + count || number > most) return false;
  text.remove_prefix(count);
  return true;
}

std::optional<Duration> take_time_of_day(std::string_view& text) {
  unsigned hours = 0;
  unsigned minutes = 0;
  unsigned seconds = 0;
  if (!take_digits(text, 2, 23, hours) || !take(text, ":") || !take_digits(text, 2, 59, minutes)) {
    return std::nullopt;
  }
  Duration time = hours * 1h + minutes * 1min;
  if (!take(text, ":")) return time;
  if (!take_digits(text, 2, 60, seconds)) return std::nullopt;
  if (take(text, ".")) {
    unsigned digit = 0;
    for (Duration place = 100ms; take_digits(text, 1, 9, digit); place /= 10) time += digit * place;
  }
  return time + seconds * 1s;
}

std::optional<Duration> parse_offset(std::string_view text) {
  while (take(text, " ")) {
  }
  if (text.empty() || text == "Z" || text == "z" || text == "UTC") return 0s;
  const int sign = text.front() == '-' ? -1 : 1;
  unsigned hours = 0;
  unsigned minutes = 0;
  if (!take(text, "+-") || !take_digits(text, 2, 23, hours)) return std::nullopt;
  if ((take(text, ":") || !text.empty()) && !take_digits(text, 2, 59, minutes)) return std::nullopt;
  if (!text.empty()) return std::nullopt;
  return sign * (hours * 1h + minutes * 1min);
}

// By hand, because a file has millions: a stream costs far more, and date::from_stream has undefined
// behaviour on a malformed time of day.
std::optional<Timestamp> parse_date_time(std::string_view text) {
  unsigned year = 0;
  unsigned month = 0;
  unsigned day = 0;
  if (!take_digits(text, 4, 9999, year) || !take(text, "-") || !take_digits(text, 2, 12, month) ||
      !take(text, "-") || !take_digits(text, 2, 31, day)) {
    return std::nullopt;
  }
  const auto date =
      std::chrono::year(static_cast<int>(year)) / std::chrono::month(month) / std::chrono::day(day);
  if (!date.ok()) return std::nullopt;
  if (text.empty()) return std::chrono::sys_days(date);
  const auto time_of_day = take(text, "Tt ") ? take_time_of_day(text) : std::nullopt;
  const auto offset = parse_offset(text);
  if (!time_of_day || !offset) return std::nullopt;
  return std::chrono::sys_days(date) + *time_of_day - *offset;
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
  const auto time = parse_date_time(text);
  if (!time || *time < Timestamp() || *time >= end_of_time) return std::nullopt;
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
