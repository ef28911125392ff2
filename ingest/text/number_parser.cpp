#include "ingest/text/number_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::text {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

std::optional<double> read_plain(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

// The length of the thousands separator at the front of the text, or 0.
std::size_t separator_length(std::string_view text, DecimalMark mark) {
  const std::array<std::string_view, 6> separators{
      mark == DecimalMark::point ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
  for (const std::string_view separator : separators) {
    if (text.starts_with(separator)) return separator.size();
  }
  return 0;
}

}  // namespace

std::optional<double> read_number(DecimalMark mark, std::string_view text) {
  if (mark == DecimalMark::point) {
    if (const auto number = read_plain(text)) return number;
  }
  std::string plain = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const auto take_digits = [&] {
    const std::string_view group = text.substr(0, text.find_first_not_of(decimal_digits));
    plain += group;
    text.remove_prefix(group.size());
    return group;
  };
  const std::string_view lead = take_digits();
  const bool may_group = !lead.empty() && lead.size() <= 3 && lead.front() != '0';
  while (const std::size_t length = separator_length(text, mark)) {
    text.remove_prefix(length);
    if (!may_group || take_digits().size() != 3) return std::nullopt;
  }
  if (text.starts_with(static_cast<char>(mark))) {
    plain += '.';
    text.remove_prefix(1);
  } else if (lead.empty()) {
    return std::nullopt;
  }
  return read_plain(plain += text);
}

void NumberParser::learn(std::string_view text) {
  if (mark_) return;
  const bool with_point = read_number(DecimalMark::point, text).has_value();
  const bool with_comma = read_number(DecimalMark::comma, text).has_value();
  if (with_point != with_comma) mark_ = with_point ? DecimalMark::point : DecimalMark::comma;
}

double NumberParser::parse_plain(std::string_view text) const {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_plain = error == std::errc() && end == text.end() &&
                        (mark_ == DecimalMark::point || text.find('.') == std::string_view::npos);
  return is_plain ? number : std::numeric_limits<double>::quiet_NaN();
}

std::optional<double> NumberParser::parse(std::string_view text) {
  if (!mark_ && std::ranges::any_of(text, [](char letter) { return letter == '.' || letter == ','; })) {
    learn(text);
    if (!mark_ && read_number(usual_, text)) {
      if (text.find(static_cast<char>(usual_)) == std::string_view::npos) {
        throw Error(quote(text) +
                    " may have a decimal mark or a thousands separator; say which mark is the "
                    "decimal one with --decimal point or --decimal comma");
      }
      mark_ = usual_;
    }
  }
  const DecimalMark mark = mark_.value_or(DecimalMark::point);
  if (const auto number = read_number(mark, text)) return number;
  const bool point = mark == DecimalMark::point;
  if (read_number(point ? DecimalMark::comma : DecimalMark::point, text)) {
    throw Error(fmt::format("{} does not have the decimal {} of the other values; --decimal sets the mark",
                            quote(text), point ? "point" : "comma"));
  }
  return std::nullopt;
}

}  // namespace lacuna::text
