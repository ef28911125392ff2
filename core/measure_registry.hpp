// Finds measures by name: the built-in ones, and those that a configuration or a stored state has declared.
//
// Bins and incidents refer to their measure, and may outlive the configuration that declared it. So
// declarations are kept for as long as the process runs, and any thread may make or read them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/measure.hpp"

namespace lacuna {

inline constexpr std::size_t max_declared_measures = 32;
inline constexpr std::size_t max_measure_text_bytes = 40;  // of a name, and of a unit

// The first declaration of a name stands, and later ones return it. Throws Error for a name or a unit that is
// not allowed, and past the limit.
Measure declare_measure(std::string_view name, MeasureKind kind, std::string_view unit);

std::optional<Measure> parse_measure(std::string_view name);

// Lists them for a message, as "value, bytes or packets".
std::string measure_names();

std::string_view name_of(MeasureKind kind);
std::map<std::string, MeasureKind> measure_kind_names();

// What stands for a measure in a file or a message: a built-in one's code in decimal, or a declared one's
// kind, name and unit, with a space after each of the first two. Reading the second form declares it.
std::string stored_form(Measure measure);
std::optional<Measure> measure_stored_as(std::string_view form);

}  // namespace lacuna
