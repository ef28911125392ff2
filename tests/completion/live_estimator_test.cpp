#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cmath>
#include <random>

#include "completion/live/model.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using namespace std::chrono_literals;

TEST(BackgroundTraining, TakesEffectAtTheEndOfTheNextRoundAndSkipsEmptyLanes) {
  // Five batches' worth of blocks, with one lane in four filled.
  const std::vector examples(5 * BlendingNetwork::batch_blocks,
                             Example{.features = {.deviation = lanes::all(1)}, .size = Lanes{0, 0, 1, 0}});
  constexpr std::uint32_t round = BackgroundTraining::round_bins;
  BackgroundTraining training(MeasureKind::traffic);
  for (std::uint32_t bins = 1; bins <= 4 * round; ++bins) {
    training.add(examples);
    const std::uint32_t rounds_in_effect = std::max(bins / round, 1U) - 1;
    ASSERT_EQ(training.network().steps(), static_cast<float>(2 * round * rounds_in_effect)) << bins;
  }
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

TEST(LiveEstimator, DoesNotFollowItsPeersIntoACollectorsFault) {
  constexpr std::uint32_t nodes = 6;
  std::mt19937_64 random(test::seed());
  std::normal_distribution<double> normal;
  Model model(Measure::value, {5min}, {.threads = 1});
  double wander = 0;
  for (int bin = 0; bin < 620; ++bin) {
    wander = 0.95 * wander + 0.05 * normal(random);
    const bool is_fault = bin >= 600;
    std::vector<Cell> cells;
    for (std::uint32_t pair = is_fault ? 1 : 0; pair < nodes * nodes; ++pair) {
      cells.push_back({{NodeId{pair / nodes}, NodeId{pair % nodes}},
                       (is_fault ? 1e9 : 1e3) * std::exp(wander + 0.02 * normal(random))});
    }
    model.compare(BinIndex{bin}, cells);
    model.learn(cells);
    if (is_fault) {
      EXPECT_LT(model.shown(model.frame().slot_of({NodeId{0}, NodeId{0}})).estimate, 5e3);
    }
  }
}

}  // namespace
}  // namespace lacuna::completion
