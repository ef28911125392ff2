#pragma once

#include <string>

#include "core/measure.hpp"

namespace lacuna {

// Lists the measures for a message, as "value, bytes or packets".
inline std::string measure_names() {
  std::string names;
  for (const MeasureSpec& spec : built_in_measures) {
    if (!names.empty()) names += &spec == &built_in_measures.back() ? " or " : ", ";
    names += spec.name;
  }
  return names;
}

}  // namespace lacuna
