#pragma once

#include <string>
#include <string_view>

namespace lacuna {

// A name as a CSV field. It is quoted where needed. If a spreadsheet would run it as a formula (it begins
// with =, +, -, @, a tab or a return, after any apostrophes), one apostrophe goes in front.
std::string csv_field(std::string_view name);

// Takes that apostrophe off an unquoted field, so that our own CSV reads back unchanged.
std::string_view without_formula_guard(std::string_view field);

}  // namespace lacuna
