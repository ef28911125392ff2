#include "config/measure_keys.hpp"

#include <fmt/core.h>

#include <memory>
#include <string>

#include "core/error.hpp"
#include "core/measure_registry.hpp"

namespace lacuna::config {
namespace {

struct MeasureTable {
  std::string name;
  MeasureKind kind = MeasureKind::traffic;
  std::string unit;
};

void declare(const Value& table, const MeasureTable& wanted) {
  Measure measure;
  try {
    measure = declare_measure(wanted.name, wanted.kind, wanted.unit);
  } catch (const Error& error) {
    table.fail(fmt::format("cannot be declared: {}", error.what()));
  }
  if (measure->code != declared_code)
    table.fail(fmt::format("declares '{}', which is built in", wanted.name));
  if (measure->kind != wanted.kind || measure->value_unit != wanted.unit) {
    table.fail(fmt::format(
        "declares '{}' again with another kind or unit; a running daemon needs a restart for that",
        wanted.name));
  }
}

}  // namespace

Key measure_keys() {
  const auto wanted = std::make_shared<MeasureTable>();
  return {
      .name = "measure",
      .read = [wanted](const Value& /*table*/) { *wanted = {}; },
      .keys = {{.name = "name",
                .read = [wanted](const Value& value) { wanted->name = value.text(); },
                .required = true},
               {.name = "kind",
                .read = [wanted](const Value& value) { wanted->kind = value.choice(measure_kind_names()); },
                .required = true},
               {"unit", [wanted](const Value& value) { wanted->unit = value.text(); }}},
      .check = [wanted](const Value& table) { declare(table, *wanted); }};
}

}  // namespace lacuna::config
