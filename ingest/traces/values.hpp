// The cells of a trace that hold numbers: plain ones, those with a unit, and missing ones.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "ingest/text/number_parser.hpp"
#include "ingest/text/units.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::ingest {

// One reader reads one file.
class ValueReader {
 public:
  ValueReader(text::NumberParser numbers, const TraceOptions& options)
      : numbers_(numbers), options_(options) {}

  // Notes the decimal mark if this cell leaves no doubt about it.
  void learn(std::string_view field) { numbers_.learn(text::split_unit(field).number); }

  // Both are empty for a missing number, and throw Error, with the cause, for one that is out of range.
  std::optional<double> value(std::string_view field, Measure measure) {
    const double plain = numbers_.parse_plain(field);
    const bool is_ordinary = plain >= 0 && plain <= std::min(measure->most, largest_value) &&
                             !is_declared_missing(field) &&
                             (base_ == text::BaseUnit::none || measure != Measure::value);
    if (is_ordinary) return plain + 0.0;  // turns -0 into 0
    return checked_value(field, measure);
  }
  std::optional<double> samples(std::string_view field);

  // Whether the two have settled the same things about how the file is written.
  bool reads_like(const ValueReader& other) const {
    return numbers_.mark() == other.numbers_.mark() && base_ == other.base_;
  }

 private:
  // Far above any traffic, and low enough that sums of such values still fit in a float.
  static constexpr double largest_value = 1e30;

  std::optional<double> checked_value(std::string_view field, Measure measure);
  bool is_declared_missing(std::string_view field) const;
  std::optional<double> with_unit(std::string_view field, Measure measure);
  void hold_to(text::BaseUnit base, std::string_view field);

  text::NumberParser numbers_;
  const TraceOptions& options_;
  std::optional<text::BaseUnit>
      base_;  // of the plain values, which have no unit but the one that they are given
};

}  // namespace lacuna::ingest
