#include "completion/tensor/fitter.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "completion/live/model.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t nodes = 24;

std::vector<Cell> cells_of(const std::function<double(std::uint32_t, std::uint32_t)>& logarithm) {
  std::vector<Cell> cells;
  cells.reserve(std::size_t{nodes} * nodes);
  for (std::uint32_t pair = 0; pair < nodes * nodes; ++pair)
    cells.push_back(
        {{NodeId{pair / nodes}, NodeId{pair % nodes}}, std::exp(logarithm(pair / nodes, pair % nodes))});
  return cells;
}

TEST(Periods, HoldEachPairsMeanAndFollowARevision) {
  const Pair one{NodeId{0}, NodeId{1}};
  const Pair other{NodeId{1}, NodeId{0}};
  Window bins(10);
  bins.put(BinIndex{2}, make_slab(std::vector<Cell>{{other, 5}}));
  bins.put(BinIndex{3}, make_slab(std::vector<Cell>{{other, 2}}));
  bins.put(BinIndex{5}, make_slab(std::vector<Cell>{{one, 7}, {other, 4}}));
  Periods periods(3);
  const Window first = periods.of(bins, {});
  ASSERT_EQ(first.end(), BinIndex{2});
  EXPECT_EQ(first.at(BinIndex{1})->at(0).value, 7);
  EXPECT_EQ(first.at(BinIndex{1})->at(1).value, 3);
  bins.put(BinIndex{3}, nullptr);
  const Window& second = periods.of(bins, {});
  EXPECT_EQ(second.at(BinIndex{1})->at(1).value, 4);
  EXPECT_EQ(second.at(BinIndex{0}), first.at(BinIndex{0}));
}

// Each of so many groups of origins wanders by itself, and each pair has noise of its own.
std::size_t chosen_rank(std::uint32_t groups, std::size_t first_rank) {
  std::mt19937_64 random(test::seed());
  std::normal_distribution<double> normal;
  const TimeScales scales({30min}, std::chrono::days(4));
  Window window(scales.window);
  std::vector<double> wander(groups);
  for (std::int64_t bin = 0; bin < scales.window; ++bin) {
    for (double& own : wander) own = 0.9 * own + 0.2 * normal(random);
    window.put(BinIndex{bin}, make_slab(cells_of([&](std::uint32_t origin, std::uint32_t) {
                 return wander[origin % groups] + 0.1 * normal(random);
               })));
  }
  Scaling pairs;
  for (const Measurement& measurement : *window.at(BinIndex{0})) pairs.push_back({.key = measurement.key});
  return Fitter({.threads = 1}, scales, 1)
      .fit(window, pairs, {.rank = first_rank}, Search::any_rank)
      .fit.value_or(Fit{})
      .factors.rank;
}

TEST(Fitter, ChoosesTheRankThatHeldBackCellsCallFor) {
  EXPECT_EQ(chosen_rank(1, 8), 2);
  EXPECT_GE(chosen_rank(8, 2), 8);
}

TEST(Model, NoCellOfABinMovesTheForecastThatItIsScoredAgainst) {
  Model model(Measure::value, {30min}, {.threads = 1});
  const auto daily = [](int bin, double added) {
    return cells_of(
        [&](std::uint32_t origin, std::uint32_t) { return std::sin(bin / 7.64) + (origin > 0 ? added : 0); });
  };
  constexpr int bins = 150;
  for (int bin = 0; bin < bins; ++bin) {
    model.compare(BinIndex{bin}, daily(bin, 0));
    model.learn(daily(bin, 0));
  }
  ASSERT_GT(model.status().rank, 0);
  model.wait_for_refit();
  Model twin = model;
  model.compare(BinIndex{bins}, daily(bins, 0));
  twin.compare(BinIndex{bins}, daily(bins, 1));
  EXPECT_EQ(twin.frame().columns.baseline, model.frame().columns.baseline);
  EXPECT_EQ(twin.frame().columns.level, model.frame().columns.level);
}

}  // namespace
}  // namespace lacuna::completion
