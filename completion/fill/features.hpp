// The features of a missing cell: all that the rest of a recording says about it.
#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "completion/fill/covariates.hpp"

namespace lacuna::completion {

// Values are a panel's centred logarithms.
struct Features {
  // The candidates are whole estimates, then a step of one deviation, then each covariate's innovation.
  static constexpr std::size_t whole_candidates = 14;
  static constexpr std::size_t candidate_count = whole_candidates + 1 + Covariates::count;
  static constexpr std::size_t context_count = 18;

  // From a regression on the covariates, with a Kalman smoother over what they leave.
  float estimate = 0;
  float deviation = 0;
  float bins_away = 0;  // from the nearest measured value
  // What other ways to fill the cell would add to the estimate: the nearest values, straight lines, and so
  // on.
  std::array<float, candidate_count> candidates{};
  // How far the nearest values are, and how volatile the pair is; all of about size 1.
  std::array<float, context_count> context{};
};

// How a block's series persist, without and with their covariates. The second is chosen on first use.
struct BlockDynamics {
  Dynamics alone;
  std::optional<Dynamics> regressed;
};

// Calls visit(pair, bin, features) for each missing cell of a block that `wanted(pair, bin)` accepts. A pair
// that was never seen has no features.
void for_each_missing_cell(const Panel& panel, std::size_t block, const Covariates& covariates,
                           BlockDynamics& block_dynamics, const TimeScales& scales,
                           const std::function<bool(std::size_t, std::size_t)>& wanted,
                           const std::function<void(std::size_t, std::size_t, const Features&)>& visit);

}  // namespace lacuna::completion
