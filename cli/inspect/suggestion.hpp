#pragma once

#include <string>

#include "cli/inspect/survey.hpp"

namespace lacuna::cli {

// A first configuration for what was surveyed, with comments on what to check. Throws Error if that had no
// flows.
std::string suggest_config(const ExportSurvey& survey);

}  // namespace lacuna::cli
