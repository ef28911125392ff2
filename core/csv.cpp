#include "core/csv.hpp"

namespace lacuna {
namespace {

bool looks_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

}  // namespace

std::string csv_field(std::string_view name) {
  std::string field = looks_like_formula(name) ? "'" : "";
  const bool padded = name.starts_with(' ') || name.ends_with(' ');
  if (!padded && name.find_first_of("\",;\t\r\n") == std::string_view::npos) return field.append(name);
  field.insert(field.begin(), '"');
  for (const char letter : name) field.append(letter == '"' ? 2 : 1, letter);
  return field += '"';
}

std::string_view without_formula_guard(std::string_view field) {
  return field.starts_with('\'') && looks_like_formula(field) ? field.substr(1) : field;
}

}  // namespace lacuna
