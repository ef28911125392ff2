#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cmath>
#include <random>

#include "completion/live/model.hpp"
#include "completion/tensor/cross_prediction.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using namespace std::chrono_literals;

TEST(CrossPrediction, EqualsAFitWithoutThePair) {
  // With one component, that fit is Σ w l v / (Σ w l² + ridge) over the other pairs.
  const std::array loadings{Lanes{1, 2, -1, 3}};
  const std::array values{Lanes{2, 5, 7, 4}};
  const std::array weights{Lanes{1, 0.5F, 2, 1}};
  const Lanes predicted = predict_from_others(loadings, values, weights, std::array{1.0})[0];
  EXPECT_NEAR(predicted[0], (5.0 - 14 + 12) / (2 + 2 + 9 + 1), 1e-5);
  EXPECT_NEAR(predicted[2], -(2.0 + 5 + 12) / (1 + 2 + 9 + 1), 1e-5);
}

// Each destination's traffic wanders, with no daily cycle. Each origin in turn is missing for three hours.
TEST(LiveEstimator, FollowsAMissingPairsPeersButForecastsWithoutThem) {
  constexpr std::uint32_t nodes = 8;
  std::mt19937_64 random(test::seed());
  std::normal_distribution<double> normal;
  Model model(Measure::value, {5min}, {.threads = 1});
  std::array<double, nodes> wander{};
  std::array<double, std::size_t{nodes} * nodes> last{};
  double error = 0;
  double last_value_error = 0;
  double forecast_error = 0;
  double covered = 0;
  double hidden = 0;
  for (int bin = 0; bin < 2000; ++bin) {
    for (double& own : wander) own = 0.99 * own + 0.05 * normal(random);
    std::vector<Cell> cells;
    std::vector<Cell> missing;
    for (std::uint32_t pair = 0; pair < nodes * nodes; ++pair) {
      const Cell cell{{NodeId{pair / nodes}, NodeId{pair % nodes}},
                      1000 * std::exp(wander.at(pair % nodes) + 0.02 * normal(random))};
      const bool is_missing = bin > 100 && pair / nodes == bin / 36 % nodes;
      (is_missing ? missing : cells).push_back(cell);
      if (!is_missing) last.at(pair) = cell.value;
    }
    model.compare(BinIndex{bin}, cells);
    model.learn(cells);
    if (bin < 1000) continue;
    for (const Cell& cell : missing) {
      const LiveEstimate shown = model.shown(model.frame().slot_of(cell.pair));
      error += std::abs(shown.estimate - cell.value);
      forecast_error += std::abs(shown.expected - cell.value);
      last_value_error += std::abs(
          last.at(index_of(cell.pair.origin) * nodes + index_of(cell.pair.destination)) - cell.value);
      covered += shown.low <= cell.value && cell.value <= shown.high ? 1 : 0;
      ++hidden;
    }
  }
  EXPECT_LT(error, 0.3 * last_value_error);
  EXPECT_GT(forecast_error, 1.2 * error) << "a forecast must not have seen its own bin";
  EXPECT_NEAR(covered / hidden, 0.9, 0.05);
}

}  // namespace
}  // namespace lacuna::completion
