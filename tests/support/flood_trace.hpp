#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>

#include "core/time.hpp"

namespace lacuna::test {

// Three nodes in 5-minute bins from 2024-01-01, with a few percent of noise. a -> b carries about 2000, and
// twenty times that for the hour from bin 576, 2024-01-03T00:00:00Z.
inline constexpr int flood_bin = 576;
inline constexpr int flood_trace_bins = 720;

inline std::string flood_trace(int first_bin = 0, int end_bin = flood_trace_bins) {
  std::string text = "time,origin,destination,value\n";
  for (int bin = first_bin; bin < end_bin; ++bin) {
    const std::string time = format_time(*parse_time("2024-01-01") + std::chrono::minutes(5 * bin));
    for (int pair = 0; pair < 9; ++pair) {
      const auto scrambled = std::hash<std::string>{}(fmt::format("{} {}", bin, pair));
      const bool flooded = pair == 1 && bin >= flood_bin && bin < flood_bin + 12;
      text += fmt::format("{},{},{},{}\n", time, "abc"[pair / 3], "abc"[pair % 3],
                          (pair + 1) * (970 + scrambled % 61) * (flooded ? 20 : 1));
    }
  }
  return text;
}

}  // namespace lacuna::test
