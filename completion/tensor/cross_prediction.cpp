#include "completion/tensor/cross_prediction.hpp"

#include <cstddef>

#include "completion/normal_equations.hpp"

namespace lacuna::completion {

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
  const std::vector<float> inverse(covariance.begin(), covariance.end());

  std::vector<Lanes> predictions(values.size());
  workers.for_each(values.size(), blocks_per_group, [&](std::size_t block) {
    const Lanes* loading = &loadings[block * rank];
    Lanes leverage{};
    // The inverse is symmetric, so each product below its diagonal counts twice.
    for (std::size_t r = 0; r < rank; ++r)
      leverage +=
          loading[r] * (2 * dot(loading, {&inverse[r * rank], r}) + loading[r] * inverse[r * rank + r]);
    leverage = lanes::min(leverage * weights[block], most_leverage);
    predictions[block] = (dot(loading, row) - leverage * values[block]) / (1 - leverage);
  });
  return predictions;
}

}  // namespace lacuna::completion
