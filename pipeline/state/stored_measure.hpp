// A measure in an archive: its code and, after the code of a declared one, its stored form.
#pragma once

#include <cereal/types/string.hpp>

#include <cstdint>
#include <string>

#include "core/measure_registry.hpp"

namespace cereal {

template <typename Archive>
void save(Archive& archive, const lacuna::Measure& measure) {
  archive(measure->code);
  if (measure->code == lacuna::declared_code) archive(lacuna::stored_form(measure));
}

template <typename Archive>
void load(Archive& archive, lacuna::Measure& measure) {
  std::uint8_t code = 0;
  archive(code);
  std::string form = std::to_string(code);
  if (code == lacuna::declared_code) archive(form);
  const auto known = lacuna::measure_stored_as(form);
  if (!known) throw Exception("it has an unknown measure");
  measure = *known;
}

}  // namespace cereal
