#include "completion/gaps/regression.hpp"

#include <algorithm>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct RegressionTuning {
  // Before the data speak, a slope is taken to lie within about this of zero.
  float slope_prior = 0.3F;
  // An error of more than this many mean errors counts for less, and a rest of as many cores is a burst.
  float outlier = 2;
  // In the logarithm.
  float least_size = 1e-4F;
} regression_tuning;

constexpr std::size_t place_in_triangle(std::size_t one, std::size_t other) {
  return std::max(one, other) * (std::max(one, other) + 1) / 2 + std::min(one, other);
}

}  // namespace

LACUNA_LANES_KERNEL void Regression::learn(Lanes value, Lanes seen, const Covariates& covariates,
                                           const Innovations& innovations, float keep) {
  const Lanes kept = seen > 0 ? all(keep) : all(1);
  const Lanes error = abs(innovations.value - regressed(slopes_, innovations.covariates));
  noise_.add(error, seen, kept);
  spread_.add(abs(value), seen, kept);
  // The limit is wide at first, or a core that began too small could hardly grow.
  const Lanes limit = regression_tuning.outlier * core_.mean + 1 / (core_.weight + 1);
  core_.add(min(abs(value - regressed(slopes_, covariates)), limit), seen, kept);

  const Lanes noise = noise_.mean + regression_tuning.least_size;
  const Lanes weight = seen * noise / max(noise, error / regression_tuning.outlier);
#pragma GCC unroll 8
  for (std::size_t row = 0; row < covariate_count; ++row) {
    const Lanes weighted = weight * innovations.covariates[row];
    moments_[row] = kept * moments_[row] + weighted * innovations.value + least_value;
#pragma GCC unroll 8
    for (std::size_t column = 0; column <= row; ++column) {
      Lanes& sum = gram_[place_in_triangle(row, column)];
      sum = kept * sum + weighted * innovations.covariates[column] + least_value;
    }
  }
  // The equations change so little in a bin that one round of Gauss and Seidel's method keeps up with them.
  const Lanes ridge = square(noise / regression_tuning.slope_prior);
#pragma GCC unroll 8
  for (std::size_t row = 0; row < covariate_count; ++row) {
    Lanes left = moments_[row];
#pragma GCC unroll 8
    for (std::size_t step = 1; step < covariate_count; ++step) {
      const std::size_t column = (row + step) % covariate_count;
      left -= gram_[place_in_triangle(row, column)] * slopes_[column];
    }
    slopes_[row] = left * (1 / (gram_[place_in_triangle(row, row)] + ridge));
  }
}

Traits Regression::traits(const Dynamics& dynamics, float first_noise) const {
  const auto size = [&](const Average& own) {
    return own.toward(all(first_noise), 1) + regression_tuning.least_size;
  };
  return {dynamics, slopes_, size(noise_), size(spread_), size(core_), noise_.weight};
}

}  // namespace lacuna::completion
