#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "alerts/scoring/pair_scorer.hpp"
#include "core/forecast.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

// A forecast frame with its scores: what the steps after scoring read.
struct ScoredBin {
  const ForecastFrame& frame;
  const TimeScales& scales;
  const PairScorer& scorer;
  std::span<const SeriesScore> scores;  // by slot
  std::size_t total_count = 0;          // of the nodes and the network

  // A pair's residual before the change that a test looks for.
  float level_before(const PairForecast& view, std::size_t test) const {
    return scorer.outcome(view.slot).levels[test][view.lane()];
  }

  // What it would carry now without that change.
  float expected_before(const PairForecast& view, std::size_t test) const {
    if (view.usual <= 0) return 0;
    return std::max(std::exp(view.baseline + level_before(view, test)) - view.offset, 0.F);
  }

  // Of its residual from bin to bin, spikes apart.
  float deviation(const PairForecast& view) const {
    constexpr float least_variance = 1e-3F;
    return std::sqrt(scorer.outcome(view.slot).core_variances[0][view.lane()] + least_variance);
  }
};

}  // namespace lacuna::alerts
