// The features of a cell: all that its two sides and its surroundings say about it, for a block of pairs.
#pragma once

#include <array>
#include <cstddef>

#include "completion/gaps/side.hpp"

namespace lacuna::completion {

// The lower quartile, the median and the upper quartile of a pair's values.
using Quartiles = std::array<Lanes, 3>;

struct Features {
  // The candidates are whole estimates, then a step of one deviation, then each covariate's innovation.
  static constexpr std::size_t whole_candidates = 14;
  static constexpr std::size_t candidate_count = whole_candidates + 1 + covariate_count;
  static constexpr std::size_t context_count = 25;

  // From the regression on the covariates, and the Kalman filters over what it leaves.
  Lanes estimate{};
  Lanes deviation{};
  Lanes bins_away{};  // from the nearest measured value
  // What other ways to fill the cell would add to the estimate: the nearest values, straight lines, and so
  // on.
  std::array<Lanes, candidate_count> candidates{};
  // How far the nearest values are, how volatile the pair is now, and its traits; all of about size 1.
  std::array<Lanes, context_count> context{};
};

// Without quartiles, those three candidates add nothing.
Features features_of(const Side& before, const Side& after, const Surroundings& now, const Traits& traits,
                     const Quartiles* quartiles, float hour);

}  // namespace lacuna::completion
