// cctz reads the dates. It takes one format at a time, and people's separators and spellings are too many to
// list, so the code here first rewrites each time in one spelling.
#include "ingest/text/time_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::text {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_time_bytes = 64;
// This holds a year of five-minute bins, in about 13 MB.
constexpr std::size_t most_known_times = std::size_t{1} << 17U;

std::string_view take(std::string_view& text, std::string_view letters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(run.size());
  return run;
}

// Reads 200405010005, and the same with seconds or with no time of day. As Unix times these would fall in
// 1970, in 1976 or after 2500.
std::optional<Timestamp> read_compact(std::string_view text, const TimeZone& zone) {
  constexpr std::array<std::size_t, 3> lengths{8, 12, 14};
  if (std::ranges::count(lengths, text.size()) == 0) return std::nullopt;
  if (!text.starts_with("19") && !text.starts_with("20")) return std::nullopt;
  return parse_date_time(fmt::format("{:0<{}}", text, lengths.back()), "%E4Y%m%d%H%M%S", zone);
}

std::optional<Timestamp> read_digits(std::string_view text, const TimeZone& zone) {
  if (const auto time = read_compact(text, zone)) return time;
  constexpr std::size_t millisecond_digits = 13;
  constexpr std::size_t microsecond_digits = 16;
  constexpr std::size_t nanosecond_digits = 19;
  const bool is_finer = text.size() == microsecond_digits || text.size() == nanosecond_digits;
  return parse_time(is_finer ? text.substr(0, millisecond_digits) : text);
}

// Rewrites a time of day such as 0005, 00-05 or 12:05:00,5 AM as RFC 3339 has it. The result is empty if the
// text is no time of day.
std::string rfc3339_clock(std::string_view text) {
  if (text.empty()) return "00:00";
  std::string clock(text);
  const std::size_t leading_digits = take(text, digits).size();
  if (leading_digits == 6) clock.insert(4, ":");
  if (leading_digits == 6 || leading_digits == 4) {
    clock.insert(2, ":");
  } else if (text.starts_with('-')) {
    std::ranges::replace(clock, '-', ':');
  }
  std::ranges::replace(clock, ',', '.');
  // cctz's own twelve-hour format refuses 0:05 AM.
  if (const std::size_t half = std::min(clock.find("AM"), clock.find("PM")); half != std::string::npos) {
    int hour = 0;
    const char* const after_hour = std::from_chars(clock.data(), clock.data() + half, hour).ptr;
    if (leading_digits == 0 || hour > 12) return {};
    hour = hour % 12 + (clock[half] == 'P' ? 12 : 0);
    clock.erase(half, 2).replace(0, after_hour - clock.data(), std::to_string(hour));
  }
  return clock;
}

// Reads a date of three parts, in any order and with any separators, and what follows it.
std::optional<Timestamp> read_spelt_out(std::string_view original, DateOrder order, const TimeZone& zone) {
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
  take(text, " ,T_-");

  const auto is_word = [](std::string_view part) { return part >= "A"; };
  auto [day, month, year] = parts;
  if (day.size() == 4 && !is_word(day)) {
    std::swap(day, year);
  } else if (is_word(day) || (!is_word(month) && separator != "." && order == DateOrder::month_first)) {
    // Nobody who writes dates with points puts the month first.
    std::swap(day, month);
  }
  // cctz knows a month by three letters or by all, and people also write Sept and Febr.
  constexpr std::string_view months =
      "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";
  if (is_word(month) && months.find(month) == std::string_view::npos) return std::nullopt;
  return parse_date_time(fmt::format("{}-{:.3}-{}T{}", year, month, day, rfc3339_clock(text)),
                         is_word(month) ? "%E4Y-%b-%d" : "%E4Y-%m-%d", zone);
}

std::optional<Timestamp> read_with(DateOrder order, std::string_view text, const TimeZone& zone = {}) {
  if (text.size() > most_time_bytes) return std::nullopt;
  if (text.find_first_not_of(digits) == std::string_view::npos) return read_digits(text, zone);
  if (const auto time = parse_local_time(text, zone)) return time;
  // A file with decimal commas has them in its Unix seconds too.
  if (const std::size_t comma = text.find(','); comma == text.find_first_not_of(digits)) {
    return parse_time(std::string(text).replace(comma, 1, "."));
  }
  return read_spelt_out(text, order, zone);
}

// A spreadsheet counts days from 1900; read as seconds, its dates fall on the first day of 1970.
bool may_be_day_number(Timestamp time) {
  constexpr Duration day_number_of_1968 = 25'000s;
  constexpr Duration day_number_of_2105 = 75'000s;
  const Duration since_epoch = time.time_since_epoch();
  return since_epoch > day_number_of_1968 && since_epoch < day_number_of_2105 && since_epoch % 1s != 0s;
}

}  // namespace

void TimeParser::learn(std::string_view text) {
  if (order_ || text == last_text_) return;
  const bool day_first = read_with(DateOrder::day_first, text).has_value();
  const bool month_first = read_with(DateOrder::month_first, text).has_value();
  if (day_first != month_first) order_ = day_first ? DateOrder::day_first : DateOrder::month_first;
}

Timestamp TimeParser::parse(std::string_view text, const std::function<std::size_t()>& series) {
  if (text.empty()) throw Error("the time is empty");
  if (text != last_text_) {
    // A time with no colon is nearly always a number, which is quicker to read than to look up.
    last_meanings_ = text.find(':') == std::string_view::npos ? read(text) : look_up(text);
    last_text_ = text;
  }
  const Timestamp time =
      last_meanings_.first == last_meanings_.second ? last_meanings_.first : choose(last_meanings_, series);
  if (time != last_time_) last_step_ = time - std::exchange(last_time_, time);
  return time;
}

// The nearer to the row before or, in a tie, the one that goes on in the same direction.
Timestamp TimeParser::choose(Meanings time, const std::function<std::size_t()>& series) {
  ++repeated_times_;
  const auto [behind, ahead] =
      last_step_ < 0s ? std::pair(time.second, time.first) : std::pair(time.first, time.second);
  Timestamp chosen =
      std::chrono::abs(behind - last_time_) < std::chrono::abs(ahead - last_time_) ? behind : ahead;
  // With steps of a whole hour, only a series that comes again shows that the time has moved on.
  if (!series || std::chrono::abs(last_step_) < time.second - time.first) return chosen;
  if (chosen == last_time_ && series_at_last_time_.contains(series())) chosen = ahead;
  if (chosen != last_time_) series_at_last_time_.clear();
  series_at_last_time_.insert(series());
  return chosen;
}

// The times of flows differ mostly in their fractions of a second, so only whole seconds are remembered.
TimeParser::Meanings TimeParser::look_up(std::string_view text) {
  key_ = text;
  Duration fraction{0};
  if (const std::size_t point = text.find('.', text.find(':')); point != std::string_view::npos) {
    std::string_view rest = text.substr(point + 1);
    const std::string_view decimals = take(rest, digits);
    for (Duration place = 100ms; const char digit : decimals)
      fraction += (digit - '0') * std::exchange(place, place / 10);
    key_.erase(point + 1, decimals.size());
  }
  auto known = known_.find(key_);
  if (known == known_.end()) {
    if (known_.size() == most_known_times) known_.clear();
    const Meanings time = read(text);
    known = known_.emplace(key_, Meanings{time.first - fraction, time.second - fraction}).first;
  }
  return {known->second.first + fraction, known->second.second + fraction};
}

TimeParser::Meanings TimeParser::read(std::string_view text) {
  const bool year_first = text.substr(0, 4).find_first_not_of(digits) == std::string_view::npos;
  if (!year_first) learn(text);
  const DateOrder order = order_.value_or(DateOrder::day_first);
  const auto time = read_with(order, text, zone_);
  if (!year_first && (!time || !order_)) {
    const bool day_first = order == DateOrder::day_first;
    const auto other = read_with(day_first ? DateOrder::month_first : DateOrder::day_first, text, zone_);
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
  const std::optional<TimeZone> later = zone_.repeating(*time);
  return {*time, later ? read_with(order, text, *later).value_or(*time) : *time};
}

bool looks_like_time(std::string_view text) {
  return read_with(DateOrder::day_first, text) || read_with(DateOrder::month_first, text);
}

std::optional<Timestamp> time_in_file_name(std::string_view path, const TimeZone& zone) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  while (!name.empty()) {
    name.remove_prefix(std::min(name.find_first_of(digits), name.size()));
    std::string stamp(name.substr(0, name.find_first_not_of("0123456789-_:T")));
    std::erase_if(stamp, [](char letter) { return letter < '0' || letter > '9'; });
    if (const auto time = read_compact(stamp, zone)) return time;
    take(name, digits);
  }
  return std::nullopt;
}

}  // namespace lacuna::text
