// A survey and its problems, for people and for scripts.
#pragma once

#include <string>

#include "cli/inspect/survey.hpp"

namespace lacuna::cli {

std::string as_text(const ExportSurvey& survey, bool every_interface);
std::string as_json(const ExportSurvey& survey);

}  // namespace lacuna::cli
