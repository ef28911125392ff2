// What a survey shows to be wrong with the exports, and what to change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/inspect/survey.hpp"

namespace lacuna::cli {

struct ExportProblem {
  std::string_view code;  // Scripts rely on it.
  std::string description;
  std::string advice;
};

// The problems of the input as a whole.
std::vector<ExportProblem> problems_of(const ExportSurvey& survey);
std::vector<ExportProblem> problems_of(const FeedSurvey& feed, Duration lateness);

// Writes "1 record" or "2 records".
std::string counted(std::uint64_t count, std::string_view thing);

}  // namespace lacuna::cli
