#include "core/measure_registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>

#include "core/error.hpp"

namespace lacuna {

namespace {

// The spec's texts point into it, so it never moves.
struct Declaration {
  Declaration(std::string_view its_name, MeasureKind kind, std::string_view its_unit)
      : name(its_name), unit(its_unit) {
    spec = {.name = name,
            .code = declared_code,
            .kind = kind,
            .value_unit = unit,
            .unit = {.word = unit},
            .volume_unit = Measure::value->volume_unit,
            .family = name};
    if (kind == MeasureKind::traffic) return;
    spec = probed_measure(spec);
    if (kind == MeasureKind::ratio) spec.unit = Measure::loss->unit;
    if (kind == MeasureKind::latency && unit == Measure::latency->value_unit)
      spec.least_jitter = Measure::latency->least_jitter;
  }

  std::string name;
  std::string unit;
  MeasureSpec spec;
};

struct Declarations {
  std::mutex mutex;
  std::deque<Declaration> all;
};

Declarations& declarations() {
  static Declarations kept;
  return kept;
}

void check_texts(std::string_view name, std::string_view unit) {
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (name.empty() || name.size() > max_measure_text_bytes || !is_letter(name[0]) ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
    throw Error(fmt::format(
        "a measure's name is a small letter, followed by up to {} small letters, digits and underscores",
        max_measure_text_bytes - 1));
  }
  if (unit.size() > max_measure_text_bytes ||
      std::ranges::any_of(unit, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }))
    throw Error(fmt::format("a measure's unit is one line of up to {} bytes", max_measure_text_bytes));
}

}  // namespace

Measure declare_measure(std::string_view name, MeasureKind kind, std::string_view unit) {
  check_texts(name, unit);
  if (const auto* spec = std::ranges::find(built_in_measures, name, &MeasureSpec::name);
      spec != built_in_measures.end())
    return Measure(*spec);
  auto& [mutex, all] = declarations();
  const std::scoped_lock lock(mutex);
  if (const auto known = std::ranges::find(all, name, &Declaration::name); known != all.end())
    return Measure(known->spec);
  if (all.size() == max_declared_measures)
    throw Error(fmt::format("there are more than the limit of {} declared measures", max_declared_measures));
  return Measure(all.emplace_back(name, kind, unit).spec);
}

std::optional<Measure> parse_measure(std::string_view name) {
  if (const auto* spec = std::ranges::find(built_in_measures, name, &MeasureSpec::name);
      spec != built_in_measures.end())
    return Measure(*spec);
  auto& [mutex, all] = declarations();
  const std::scoped_lock lock(mutex);
  const auto known = std::ranges::find(all, name, &Declaration::name);
  return known == all.end() ? std::nullopt : std::optional(Measure(known->spec));
}

std::string measure_names() {
  std::string names;
  for (const MeasureSpec& spec : built_in_measures) names.append(spec.name).append(", ");
  auto& [mutex, all] = declarations();
  const std::scoped_lock lock(mutex);
  for (const Declaration& declared : all) names.append(declared.name).append(", ");
  return names + "or another that [[measure]] declares";
}

std::string_view name_of(MeasureKind kind) {
  constexpr std::array names{"traffic", "latency", "ratio"};
  return names.at(static_cast<std::size_t>(kind));
}

std::map<std::string, MeasureKind> measure_kind_names() {
  std::map<std::string, MeasureKind> kinds;
  for (const MeasureKind kind : {MeasureKind::traffic, MeasureKind::latency, MeasureKind::ratio})
    kinds.emplace(name_of(kind), kind);
  return kinds;
}

std::string stored_form(Measure measure) {
  if (measure->code != declared_code) return std::to_string(measure->code);
  return fmt::format("{} {} {}", name_of(measure->kind), measure->name, measure->value_unit);
}

std::optional<Measure> measure_stored_as(std::string_view form) {
  for (const MeasureSpec& spec : built_in_measures) {
    if (form == std::to_string(spec.code)) return Measure(spec);
  }
  for (const auto& [word, kind] : measure_kind_names()) {
    if (!form.starts_with(word + ' ')) continue;
    const std::string_view rest = form.substr(word.size() + 1);
    const std::size_t space = rest.find(' ');
    if (space == std::string_view::npos) break;
    try {
      return declare_measure(rest.substr(0, space), kind, rest.substr(space + 1));
    } catch (const Error&) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace lacuna
