// The JSON that /api/v1/query_range answers with.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace lacuna::daemon {

struct RangeSeries {
  struct Point {
    Timestamp time;
    double value = 0;  // may be NaN or infinite
  };

  std::map<std::string, std::string> labels;
  std::vector<Point> points;
  bool has_histograms = false;
};

// The server's own texts are cut short, and hold nothing that a terminal acts on.
struct RangeAnswer {
  std::vector<RangeSeries> series;
  std::optional<std::string> error;
  std::vector<std::string> warnings;
  bool is_partial = false;  // some of the data could not be read, so a sum may be too low
};

// Empty if the body is not such an answer.
std::optional<RangeAnswer> read_range_answer(std::string_view body);

}  // namespace lacuna::daemon
