// The score of a series, which is a pair or a total, and the tests that it comes from.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "core/node.hpp"

namespace lacuna::alerts {

// The score at which an incident opens, at a sensitivity of 1.
inline constexpr float default_threshold = 4;

// The tests that a series takes: for a step that has lasted this many measured bins, and for a ramp.
inline constexpr std::array<std::size_t, 3> step_bins{1, 2, 4};
inline constexpr std::size_t ramp_test = step_bins.size();
inline constexpr std::size_t test_count = ramp_test + 1;
// The ramp test looks at the means of quarters of an hour.
inline constexpr float quarter_hours = 0.25F;

// The outcome for one series in one bin.
struct SeriesScore {
  float score = 0;
  int direction = 1;     // −1 for less than expected
  std::size_t test = 0;  // the one that gave the score
  float departure = 0;   // its size, in the logarithm
  // To join another's alarm takes less than to raise one: this is the score without the wariness of a single
  // bin, and of recent alarms.
  float support = 0;

  void scale(float gain) {
    score *= gain;
    support *= gain;
  }
};

// Chance has more tries where there are more series and more bins in an hour. Scores are divided by this, so
// that one threshold serves every network. `series` is their number over that of a small network.
inline float multiple_testing_factor(float series, float hour_bins) {
  constexpr float least = 0.95F;  // for a small network, in bins of a quarter of an hour or more
  constexpr float per_log_series = 0.17F;
  constexpr float per_log_bins = 0.1F;
  return least + per_log_series * std::log(std::max(series, 1.F)) +
         per_log_bins * std::log(std::max(hour_bins * quarter_hours, 1.F));
}

}  // namespace lacuna::alerts
