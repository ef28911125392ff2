#include "ingest/traces/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::ingest {
namespace {

using text::BaseUnit;

// Far above any count of probes or requests, and low enough that sums of such counts stay exact.
constexpr double most_samples = 1e12;

// Empty for a declared measure whose unit is not known.
std::optional<text::UnitScale> unit_of(Measure measure) {
  if (measure->kind == MeasureKind::ratio) return text::UnitScale{BaseUnit::percent, 100};
  return text::parse_unit(measure->value_unit);
}

}  // namespace

bool ValueReader::is_declared_missing(std::string_view field) const {
  return field.empty() || std::ranges::find(options_.missing, field) != options_.missing.end();
}

std::optional<double> ValueReader::checked_value(std::string_view field, Measure measure) {
  field = text::trim(field);
  if (is_declared_missing(field)) return std::nullopt;
  const auto refuse = [&](std::string_view fault) {
    return Error(fmt::format("the {0} {1} is {2}; if it stands for a missing one, say so with --missing={1}",
                             measure->kind == MeasureKind::traffic ? "value" : measure->name,
                             text::quote(field), fault));
  };
  std::optional<double> value = numbers_.parse(field);
  if (!value) {
    if (text::means_missing(field)) return std::nullopt;
    value = with_unit(field, measure);
  } else if (base_ != BaseUnit::none && *value != 0 && measure == Measure::value) {
    hold_to(BaseUnit::none, field);
  }
  if (!value) throw refuse("not a finite number");
  if (*value < 0) throw refuse("negative");
  if (measure->kind == MeasureKind::ratio && *value > measure->most) {
    throw Error(fmt::format("the {} {} is not a share from 0 to 1; divide percentages by 100", measure->name,
                            text::quote(field)));
  }
  if (*value > largest_value) throw refuse(fmt::format("above the limit of {}", largest_value));
  return *value + 0.0;  // turns -0 into 0
}

std::optional<double> ValueReader::with_unit(std::string_view field, Measure measure) {
  const auto [digits, unit] = text::split_unit(field);
  const std::optional<double> number = numbers_.parse(digits);
  if (!number) return std::nullopt;
  const std::optional<text::UnitScale> given = text::parse_unit(unit);
  if (!given) {
    throw Error(fmt::format("the unit of {} is unknown or in doubt; write it like Mbit/s, MB/s, kpps or ms",
                            text::quote(field)));
  }
  if (measure == Measure::value) {
    hold_to(given->base, field);
    return *number * given->factor;
  }
  const std::optional<text::UnitScale> wanted =
      given->base == BaseUnit::none ? text::UnitScale() : unit_of(measure);
  if (!wanted || wanted->base != given->base)
    throw Error(fmt::format("{} is in no unit of the measure {}", text::quote(field), measure->name));
  return *number * given->factor / wanted->factor;
}

void ValueReader::hold_to(BaseUnit base, std::string_view field) {
  if (base_.value_or(base) != base) {
    throw Error(fmt::format(
        "{} cannot be put in one unit with the values before it; give them all units of one kind, or none",
        text::quote(field)));
  }
  base_ = base;
}

std::optional<double> ValueReader::samples(std::string_view field) {
  field = text::trim(field);
  if (is_declared_missing(field) || text::means_missing(field)) return std::nullopt;
  const std::optional<double> samples = numbers_.parse(field);
  if (samples == 0 || (samples >= 1 && samples <= most_samples)) return samples;
  throw Error(fmt::format("samples is {}, not 0 or a number from 1 to the limit of {}", text::quote(field),
                          most_samples));
}

}  // namespace lacuna::ingest
