#include "completion/tensor/cross_prediction.hpp"

#include <cstddef>

#include "completion/normal_equations.hpp"

namespace lacuna::completion {

// With h a pair's leverage, the fit without it predicts (fitted − h · value) / (1 − h).
std::vector<Lanes> predict_from_others(std::span<const Lanes> loadings, std::span<const Lanes> values,
                                       std::span<const Lanes> weights, std::span<const double> ridge) {
  // Taking out a pair that all but fixes the row alone would divide by nearly zero.
  constexpr float most_leverage = 0.95F;
  const std::size_t rank = ridge.size();
  NormalEquations equations(rank);
  for (std::size_t block = 0; block < values.size(); ++block)
    equations.add(&loadings[block * rank], values[block], weights[block]);
  const std::vector<double> solution = equations.solve(ridge);
  const std::vector<double> covariance = equations.covariance(ridge);
  const std::vector<float> row(solution.begin(), solution.end());
  const std::vector<float> inverse(covariance.begin(), covariance.end());

  std::vector<Lanes> predictions(values.size());
  for (std::size_t block = 0; block < values.size(); ++block) {
    const Lanes* loading = &loadings[block * rank];
    const auto dot = [&](const float* vector) {
      Lanes product{};
      for (std::size_t r = 0; r < rank; ++r) product += loading[r] * vector[r];
      return product;
    };
    Lanes leverage{};
    for (std::size_t r = 0; r < rank; ++r) leverage += loading[r] * dot(&inverse[r * rank]);
    leverage = lanes::min(leverage * weights[block], most_leverage);
    predictions[block] = (dot(row.data()) - leverage * values[block]) / (1 - leverage);
  }
  return predictions;
}

}  // namespace lacuna::completion
