// Weighted least squares over blocks of pairs, for the few unknowns of a time row or a regression.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/lanes.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// The sums XᵀWX and XᵀWy, kept lane by lane.
class NormalEquations {
 public:
  explicit NormalEquations(std::size_t unknowns) : gram_(unknowns * unknowns), moments_(unknowns) {}

  // Of many blocks of pairs. `regressors` are by block and then unknown.
  NormalEquations(std::size_t unknowns, std::span<const Lanes> regressors, std::span<const Lanes> targets,
                  std::span<const Lanes> weights, const Workers& workers);

  // Adds one observation to each lane. `regressors` has an entry for each unknown.
  void add(const Lanes* regressors, Lanes target, Lanes weight) {
    const std::size_t size = moments_.size();
    for (std::size_t row = 0; row < size; ++row) {
      const Lanes weighted = weight * regressors[row];
      moments_[row] += weighted * target;
      for (std::size_t column = 0; column <= row; ++column)
        gram_[row * size + column] += weighted * regressors[column];
    }
  }

  // In these, `ridge` is the precision of each unknown's prior, whose mean is zero.

  // Takes all lanes as observations of the same unknowns or, if one is named, that lane alone.
  std::vector<double> solve(std::span<const double> ridge, std::optional<std::size_t> lane = {}) const;

  // Of the solution from all lanes: a symmetric matrix, in full.
  std::vector<double> covariance(std::span<const double> ridge) const;

 private:
  void add_blocks(const Lanes* regressors, std::span<const Lanes> targets, const Lanes* weights);

  std::vector<Lanes> gram_;  // its lower triangle, by rows
  std::vector<Lanes> moments_;
};

}  // namespace lacuna::completion
