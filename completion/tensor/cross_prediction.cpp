#include "completion/tensor/cross_prediction.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "completion/normal_equations.hpp"

namespace lacuna::completion {

namespace {

// The quadratic form lᵀ M l of a symmetric matrix, for several blocks at once, whose sums do not wait for one
// another.
template <std::size_t blocks>
std::array<Lanes, blocks> quadratic_forms(const std::array<const Lanes*, blocks>& loadings,
                                          std::span<const Lanes> matrix, std::size_t rank) {
  std::array<Lanes, blocks> forms{};
  for (std::size_t r = 0; r < rank; ++r) {
    std::array<Lanes, blocks> before{};  // each product below the diagonal counts twice
    for (std::size_t column = 0; column < r; ++column) {
#pragma GCC unroll 8
      for (std::size_t k = 0; k < blocks; ++k) before[k] += loadings[k][column] * matrix[r * rank + column];
    }
#pragma GCC unroll 8
    for (std::size_t k = 0; k < blocks; ++k)
      forms[k] += loadings[k][r] * (2 * before[k] + loadings[k][r] * matrix[r * rank + r]);
  }
  return forms;
}

}  // namespace

// With h a pair's leverage, the fit without it predicts (fitted − h · value) / (1 − h).
std::vector<Lanes> predict_from_others(std::span<const Lanes> loadings, std::span<const Lanes> values,
                                       std::span<const Lanes> weights, std::span<const double> ridge,
                                       const Workers& workers) {
  // Taking out a pair that all but fixes the row alone would divide by nearly zero.
  constexpr float most_leverage = 0.95F;
  const std::size_t rank = ridge.size();
  const NormalEquations equations(rank, loadings, values, weights, workers);
  const std::vector<double> solution = equations.solve(ridge);
  const std::vector<double> covariance = equations.covariance(ridge);
  const std::vector<float> row(solution.begin(), solution.end());
  std::vector<Lanes> inverse(covariance.size());
  std::ranges::transform(covariance, inverse.begin(),
                         [](double entry) { return lanes::all(static_cast<float>(entry)); });

  constexpr std::size_t together = 8;
  std::vector<Lanes> predictions(values.size());
  workers.for_groups(values.size(), blocks_per_group, [&](std::size_t from, std::size_t end) {
    for (std::size_t first = from; first < end; first += together) {
      std::array<const Lanes*, together> own{};
      for (std::size_t k = 0; k < together; ++k) own[k] = &loadings[std::min(first + k, end - 1) * rank];
      const std::array<Lanes, together> forms = quadratic_forms(own, inverse, rank);
      for (std::size_t k = 0, block = first; k < together && block < end; ++k, ++block) {
        const Lanes leverage = lanes::min(forms[k] * weights[block], most_leverage);
        predictions[block] = (dot(own[k], row) - leverage * values[block]) / (1 - leverage);
      }
    }
  });
  return predictions;
}

}  // namespace lacuna::completion
