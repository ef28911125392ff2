#include "ingest/text/time_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/error.hpp"
#include "ingest/text/input.hpp"

namespace lacuna::text {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_time_bytes = 64;

std::string_view take(std::string_view& text, std::string_view letters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(run.size());
  return run;
}

// 0 for what is not one or two digits.
int small_number(std::string_view text) {
  int number = 0;
  if (text.size() <= 2) std::from_chars(text.begin(), text.end(), number);
  return number;
}

int month_named(std::string_view name) {
  constexpr std::array<std::string_view, 12> months{"JANUARY",   "FEBRUARY", "MARCH",    "APRIL",
                                                    "MAY",       "JUNE",     "JULY",     "AUGUST",
                                                    "SEPTEMBER", "OCTOBER",  "NOVEMBER", "DECEMBER"};
  const auto* month =
      std::ranges::find_if(months, [&](std::string_view full) { return full.starts_with(name); });
  return name.size() < 3 || month == months.end() ? 0 : static_cast<int>(month - months.begin()) + 1;
}

// 200405010005, and the same with seconds or with no time of day. As Unix times these would fall in 1970,
// 1976 or after 2500.
std::optional<Timestamp> read_compact(std::string_view text) {
  if (text.size() != 8 && text.size() != 12 && text.size() != 14) return std::nullopt;
  if (!text.starts_with("19") && !text.starts_with("20")) return std::nullopt;
  std::string full(text);
  full.resize(14, '0');
  return parse_time(fmt::format("{}-{}-{}T{}:{}:{}", full.substr(0, 4), full.substr(4, 2), full.substr(6, 2),
                                full.substr(8, 2), full.substr(10, 2), full.substr(12)));
}

std::optional<Timestamp> read_digits(std::string_view text) {
  if (const auto time = read_compact(text)) return time;
  // Microseconds and nanoseconds.
  constexpr std::size_t millisecond_digits = 13;
  return parse_time(text.size() == 16 || text.size() == 19 ? text.substr(0, millisecond_digits) : text);
}

// What follows a date, respelt for parse_time.
std::string standard_clock(std::string_view text) {
  take(text, " ,T_-");
  if (text.empty()) return "00:00";
  std::string_view hours = take(text, digits);
  std::string rest(text);
  if (hours.size() == 4 || hours.size() == 6) {
    rest = fmt::format(":{}{}{}{}", hours.substr(2, 2), hours.size() == 6 ? ":" : "", hours.substr(4), text);
    hours = hours.substr(0, 2);
  } else if (rest.starts_with('-')) {
    std::ranges::replace(rest, '-', ':');
  }
  if (hours.empty() || hours.size() > 2) return {};
  int hour = small_number(hours);
  if (const std::size_t half = std::min(rest.find("AM"), rest.find("PM")); half != std::string::npos) {
    if (hour > 12) return {};
    hour = hour % 12 + (rest[half] == 'P' ? 12 : 0);
    rest.erase(half, 2);
  }
  if (const std::size_t comma = rest.find(','); comma != std::string::npos) rest[comma] = '.';
  return fmt::format("{:02}{}", hour, rest);
}

std::optional<Timestamp> read_spelt_out(std::string_view original, DateOrder order) {
  std::string upper(original);
  for (char& letter : upper) letter = letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
  std::string_view text = upper;
  std::array<std::string_view, 3> parts;
  std::string_view separator;
  for (std::string_view& part : parts) {
    if (&part != parts.data()) separator = take(text, "-/., ");
    part = take(text, digits);
    if (part.empty()) part = take(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  }
  auto [day, month, year] = parts;
  if (day.size() == 4 && month_named(day) == 0) {
    std::swap(day, year);
  } else if (month_named(day) != 0 ||
             (month_named(month) == 0 && separator != "." && order == DateOrder::month_first)) {
    // Nobody who writes dates with points puts the month first.
    std::swap(day, month);
  }
  const std::string clock = standard_clock(text);
  if (year.size() != 4 || clock.empty()) return std::nullopt;
  return parse_time(fmt::format("{}-{:02}-{:02}T{}", year, std::max(month_named(month), small_number(month)),
                                small_number(day), clock));
}

std::optional<Timestamp> read_with(DateOrder order, std::string_view text) {
  if (text.size() > most_time_bytes) return std::nullopt;
  if (text.find_first_not_of(digits) == std::string_view::npos) return read_digits(text);
  if (const auto time = parse_time(text)) return time;
  // Unix seconds in a file with decimal commas.
  if (const std::size_t comma = text.find(','); comma == text.find_first_not_of(digits)) {
    return parse_time(std::string(text).replace(comma, 1, "."));
  }
  return read_spelt_out(text, order);
}

// A spreadsheet counts days from 1900; read as seconds, its dates since 1968 fall within these hours.
bool may_be_day_number(Timestamp time) {
  using namespace std::chrono_literals;
  const Duration since_epoch = time.time_since_epoch();
  return since_epoch > 25'000s && since_epoch < 75'000s && since_epoch % 1s != 0s;
}

}  // namespace

void TimeParser::learn(std::string_view text) {
  if (order_ || text == last_text_) return;
  const bool day_first = read_with(DateOrder::day_first, text).has_value();
  const bool month_first = read_with(DateOrder::month_first, text).has_value();
  if (day_first != month_first) order_ = day_first ? DateOrder::day_first : DateOrder::month_first;
}

Timestamp TimeParser::parse(std::string_view text) {
  if (text.empty()) throw Error("the time is empty");
  if (text == last_text_) return last_time_;
  const bool year_first = text.substr(0, 4).find_first_not_of(digits) == std::string_view::npos;
  if (!year_first) learn(text);
  const DateOrder order = order_.value_or(DateOrder::day_first);
  const auto time = read_with(order, text);
  if (!year_first && (!time || !order_)) {
    const bool day_first = order == DateOrder::day_first;
    const auto other = read_with(day_first ? DateOrder::month_first : DateOrder::day_first, text);
    if (other && other != time) {
      throw Error(
          quote(text) +
          (time ? " may have the day or the month first" : " orders day and month unlike the other times") +
          "; say which with --date-order day-first or --date-order month-first");
    }
  }
  if (!time) throw Error(quote(text) + " is not a time such as 2004-05-01T00:05:00Z, or Unix seconds");
  if (may_be_day_number(*time)) {
    throw Error(quote(text) + " looks like a spreadsheet's day number; format the column as a date and time");
  }
  last_text_ = text;
  return last_time_ = *time;
}

bool looks_like_time(std::string_view text) {
  return read_with(DateOrder::day_first, text) || read_with(DateOrder::month_first, text);
}

std::optional<Timestamp> time_in_file_name(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  while (!name.empty()) {
    name.remove_prefix(std::min(name.find_first_of(digits), name.size()));
    std::string stamp(name.substr(0, name.find_first_not_of("0123456789-_:T")));
    std::erase_if(stamp, [](char letter) { return letter < '0' || letter > '9'; });
    if (const auto time = read_compact(stamp)) return time;
    take(name, digits);
  }
  return std::nullopt;
}

}  // namespace lacuna::text
