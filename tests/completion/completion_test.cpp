#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <map>
#include <numbers>
#include <random>

#include "completion/fill/fill.hpp"
#include "completion/live/model.hpp"
#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using namespace std::chrono_literals;

constexpr Pair between(std::uint32_t origin, std::uint32_t destination) {
  return {NodeId{origin}, NodeId{destination}};
}

NodeNames named(std::vector<std::string> names) {
  return std::make_shared<const std::vector<std::string>>(std::move(names));
}

TEST(Lanes, LogAndExpAgreeWithTheLibrary) {
  for (int step = -400; step <= 400; ++step) {
    const float x = 0.173F * static_cast<float>(step);
    EXPECT_NEAR(lanes::exp(lanes::all(x))[0] / std::exp(x), 1, 1e-5);
    EXPECT_NEAR(lanes::log(lanes::all(std::exp(x)))[3], x, 1e-5);
  }
}

TEST(Window, AppendsEvictsAndReplaces) {
  const auto slab = [](std::size_t cells) { return make_slab(std::vector<Cell>(cells)); };
  Window window(3);
  window.put(BinIndex{10}, slab(1));
  window.put(BinIndex{12}, slab(2));
  EXPECT_EQ(window.at(BinIndex{11}), nullptr);
  const Window copy = window;
  window.put(BinIndex{13}, slab(4));
  window.put(BinIndex{12}, slab(8));
  window.put(BinIndex{10}, slab(16));
  EXPECT_EQ(window.first(), BinIndex{11});
  EXPECT_EQ(window.entries(), 12);
  EXPECT_EQ(window.measured_bins(), 2);
  EXPECT_EQ(copy.entries(), 3);
  window.put(BinIndex{1'000'000'000'000}, slab(1));
  EXPECT_EQ(window.slabs().size(), 1);
}

TEST(Slots, ANodeIsItsNameAndFreedSlotsAreReused) {
  NodeSlots nodes;
  const Matrix matrix{.cells = {{between(0, 1), 5}, {between(1, 0), 7}}};
  nodes.admit({BinIndex{0}, named({"a", "b"})}, matrix.cells);
  const std::vector<Cell> swapped = nodes.admit({BinIndex{1}, named({"b", "a"})}, matrix.cells);
  EXPECT_EQ(swapped, (std::vector<Cell>{{between(0, 1), 7}, {between(1, 0), 5}}));
  nodes.admit({BinIndex{2}, named({"b", "c"})}, matrix.cells);
  nodes.retire_before(BinIndex{2});
  nodes.admit({BinIndex{3}, named({"d", "c"})}, matrix.cells);
  EXPECT_EQ(*nodes.names(), (std::vector<std::string>{"d", "b", "c"}));

  PairSlots pairs;
  pairs.admit(std::vector<Cell>{{between(1, 1)}, {between(2, 2)}}, BinIndex{0});
  EXPECT_EQ(pairs.admit(std::vector<Cell>{{between(0, 5)}, {between(2, 2)}}, BinIndex{1}),
            (std::vector<std::uint32_t>{2, 1}));
  EXPECT_EQ(pairs.retire_before(BinIndex{1}, BinIndex{2}), std::vector<std::uint32_t>{0});
  EXPECT_EQ(pairs.admit(std::vector<Cell>{{between(9, 9)}}, BinIndex{2}), std::vector<std::uint32_t>{0});
  EXPECT_EQ(std::ranges::count(pairs.known(), key_of(between(1, 1)), &PairSlots::Known::key), 0);
}

TEST(Scaling, LeavesNearlyIdlePairsOutOfTheFit) {
  Window window(200);
  for (int bin = 0; bin < 200; ++bin) {
    window.put(BinIndex{bin},
               make_slab(std::vector<Cell>{{between(0, 1), bin % 40 == 0 ? 9.0 : 0}, {between(1, 0), 9}}));
  }
  const Scaling busy =
      scale_busy_pairs({{key_of(between(0, 1)), 1}, {key_of(between(1, 0)), 1}}, window, 12).pairs;
  ASSERT_EQ(busy.size(), 1);
  EXPECT_EQ(busy[0].key, key_of(between(1, 0)));
  EXPECT_NEAR(busy[0].scaled(9), 0, 1e-4);
}

using Filled = std::map<std::pair<BinIndex, Pair>, FilledCell>;

Filled filled(std::span<const ClosedBin> bins, Options options = {}) {
  options.threads = 1;
  Filled cells;
  fill({bins.begin(), bins.end()}, {15min}, options, {[&](const FilledMatrix& matrix) {
         for (const FilledCell& cell : matrix.cells) cells[{matrix.bin, cell.pair}] = cell;
       }});
  return cells;
}

TEST(Fill, BridgesOutagesFromTheOtherPairsWithHonestIntervals) {
  std::mt19937_64 random(test::seed());
  std::normal_distribution<double> normal;
  const NodeNames names = named({"a", "b", "c", "d", "e", "f"});
  std::vector<ClosedBin> bins;
  std::map<std::pair<BinIndex, Pair>, double> truth;
  double common = 0;
  for (std::uint32_t bin = 0; bin < 400; ++bin) {
    common = 0.9 * common + 0.2 * normal(random);
    bins.push_back({BinIndex{bin}, names, {{}}});
    for (std::uint32_t index = 0; index < 36; ++index) {
      const Cell cell{between(index / 6, index % 6), (1 + index) * std::exp(common + 0.05 * normal(random))};
      truth[{BinIndex{bin}, cell.pair}] = cell.value;
      if (bin == 0 || bin / 17 % 6 != index / 6) bins.back().matrices[0].cells.push_back(cell);
    }
  }
  double error = 0;
  double hidden = 0;
  double covered = 0;
  for (const auto& [where, cell] : filled(bins)) {
    const double value = truth.at(where);
    if (!cell.estimated) {
      ASSERT_EQ(std::tie(cell.value, cell.low, cell.high), std::tie(value, value, value));
      continue;
    }
    ++hidden;
    error += std::abs(cell.value / value - 1);
    covered += cell.low <= value && value <= cell.high ? 1 : 0;
  }
  EXPECT_EQ(hidden, 399 * 6);
  EXPECT_LT(error / hidden, 0.08) << "the noise alone gives 0.04, and a straight line about 0.3";
  EXPECT_NEAR(covered / hidden, 0.9, 0.06);
}

// Each pair is its nodes' product times a daily cycle and noise. One is measured only once, at the day's low
// and at half of its usual rate for that hour.
struct NetworkWithAThinPair {
  static constexpr std::uint32_t nodes = 8;
  static constexpr std::uint32_t day = 96;
  static constexpr std::uint32_t measured_bin = 4 * day + 3 * day / 4;
  static constexpr Pair thin{NodeId{2}, NodeId{5}};

  static double usual(Pair pair, std::uint32_t bin) {
    return static_cast<double>((1 + index_of(pair.origin)) * (9 - index_of(pair.destination))) *
           std::exp(0.6 * std::sin(2 * std::numbers::pi * bin / day));
  }

  NetworkWithAThinPair() {
    std::mt19937_64 random(test::seed());
    std::lognormal_distribution<double> noise(0, 0.15);
    const NodeNames names = named({"a", "b", "c", "d", "e", "f", "g", "h"});
    for (std::uint32_t bin = 0; bin < 6 * day; ++bin) {
      std::vector<Cell>& cells = bins.emplace_back(ClosedBin{BinIndex{bin}, names, {{}}}).matrices[0].cells;
      for (std::uint32_t index = 0; index < nodes * nodes; ++index) {
        const Pair pair = between(index / nodes, index % nodes);
        if (pair != thin) cells.push_back({pair, usual(pair, bin) * noise(random)});
        if (pair == thin && bin == measured_bin) cells.push_back({pair, usual(pair, bin) / 2});
      }
    }
  }

  std::vector<ClosedBin> bins;
};

TEST(Fill, GivesAThinPairTheCycleAndLevelOfItsNodes) {
  using Network = NetworkWithAThinPair;
  const Filled cells = filled(Network().bins);
  constexpr std::uint32_t high = Network::day / 4;
  constexpr std::uint32_t low = 3 * Network::day / 4;
  const FilledCell at_high = cells.at({BinIndex{high}, Network::thin});
  const FilledCell at_low = cells.at({BinIndex{low}, Network::thin});
  EXPECT_GT(at_high.value, 1.6 * at_low.value) << "the true ratio is 3.3";
  EXPECT_NEAR(at_low.value / Network::usual(Network::thin, low), 1, 0.35) << "its one value says 0.5";
}

TEST(Fill, GivesThinPairsHonestIntervals) {
  std::vector<ClosedBin> bins = NetworkWithAThinPair().bins;
  std::map<std::pair<BinIndex, Pair>, double> hidden;
  for (ClosedBin& bin : bins) {
    std::erase_if(bin.matrices[0].cells, [&](const Cell& cell) {
      const auto [origin, destination] =
          std::pair(index_of(cell.pair.origin), index_of(cell.pair.destination));
      const bool is_kept = static_cast<std::size_t>(bin.index) / 4 == 17 * origin + destination;  // an hour
      if ((origin + destination) % 4 != 0 || is_kept) return false;
      return hidden.emplace(std::pair(bin.index, cell.pair), cell.value).second;
    });
  }
  const Filled cells = filled(bins);
  const auto covered = std::ranges::count_if(hidden, [&](const auto& truth) {
    return cells.at(truth.first).low <= truth.second && truth.second <= cells.at(truth.first).high;
  });
  EXPECT_NEAR(static_cast<double>(covered) / static_cast<double>(hidden.size()), 0.9, 0.09);
}

TEST(Model, GivesANewPairTheCycleAndLevelOfItsNodes) {
  using Network = NetworkWithAThinPair;
  Model model(Measure::value, {15min}, {.threads = 1});
  std::map<std::uint32_t, double> estimates;  // by the bins since it was measured
  const Network network;
  for (std::uint32_t bin = 0; const ClosedBin& closed : network.bins) {
    model.compare(closed.index, closed.matrices[0].cells);
    model.learn(closed.matrices[0].cells);
    if (bin > Network::measured_bin)
      estimates[bin - Network::measured_bin] = model.shown(model.frame().slot_of(Network::thin)).estimate;
    ++bin;
  }
  const double usual = Network::usual(Network::thin, Network::measured_bin);
  EXPECT_NEAR(estimates.at(1) / usual, 0.5, 0.1);
  EXPECT_GT(estimates.at(Network::day / 2), 2 * estimates.at(Network::day)) << "the true ratio is 3.3";
  EXPECT_GT(estimates.at(Network::day), 1.1 * estimates.at(1)) << "a day on, it is nearer to its usual rate";
  EXPECT_LT(estimates.at(Network::day), usual);
}

TEST(Fill, CoversEveryBinOfEveryPairHoweverLittleIsKnown) {
  const NodeNames names = named({"a", "b"});
  const std::vector<ClosedBin> bins{
      {BinIndex{0}, names, {{.cells = {{between(0, 0), 0}, {between(0, 1), 40}, {between(1, 0), 7}}}}},
      {BinIndex{1}, names, {{.cells = {{.pair = between(0, 1), .value = 90, .lower_bound = true}}}}},
      {BinIndex{500}, names, {{.cells = {{between(0, 1), 40}}}}}};
  const Filled cells = filled(bins, {.window = 8h});
  EXPECT_EQ(cells.size(), 501 * 3);
  for (const auto& [where, cell] : cells) {
    ASSERT_LE(cell.low, cell.value);
    ASSERT_LE(cell.value, cell.high);
  }
  EXPECT_NEAR(cells.at({BinIndex{9}, between(0, 0)}).value, 0, 1e-9);
  EXPECT_NEAR(cells.at({BinIndex{9}, between(0, 1)}).value, 40, 0.1);
  EXPECT_NEAR(cells.at({BinIndex{400}, between(1, 0)}).value, 7, 0.1);
  EXPECT_EQ(cells.at({BinIndex{1}, between(0, 1)}).low, 90);
  EXPECT_TRUE(cells.at({BinIndex{1}, between(0, 1)}).estimated);
  EXPECT_TRUE(filled({}).empty());
}

}  // namespace
}  // namespace lacuna::completion
