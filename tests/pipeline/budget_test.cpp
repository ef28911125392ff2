#include <gtest/gtest.h>

#include <algorithm>

#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/memory_budget.hpp"

namespace lacuna::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr BinGrid grid{5min};
constexpr std::uint32_t nodes = 100;
const EngineOptions small_budget{.grid = grid, .model = {.rank = 0, .threads = 1, .memory = 72U << 20U}};

// The first so many pairs, each larger than the one before.
ClosedBin ascending_pairs(std::int64_t index, std::uint32_t pairs) {
  NodeTable names;
  for (std::uint32_t node = 0; node < nodes; ++node) names.intern(std::to_string(node));
  ClosedBin bin{.index = BinIndex{index}, .nodes = names.names(), .matrices = {{}}};
  for (std::uint32_t pair = 0; pair < pairs; ++pair)
    bin.matrices[0].cells.push_back({{NodeId{pair / nodes}, NodeId{pair % nodes}}, 1.0 + pair});
  return bin;
}

float smallest_in(const BinReport& report) {
  return std::ranges::min(report.measures[0].readings, {}, &Reading::observed).observed;
}

TEST(MemoryBudget, WhatItHasRoomForFitsInIt) {
  for (const std::size_t mib : {256, 1000, 64'000}) {
    const MemoryBudget budget({1min}, {.memory = mib << 20U});
    for (const std::size_t pairs : {std::size_t{100}, budget.most_pairs() / 10, budget.most_pairs()}) {
      const std::size_t peak = budget.peak_bytes({pairs, budget.most_entries(pairs)});
      EXPECT_LE(peak, budget.bytes());
      EXPECT_GT(peak, budget.bytes() - 1000);
    }
  }
}

TEST(MemoryBudget, KeepsTheLargestPairsAndMakesRoomForMuchLargerOnes) {
  const auto most = static_cast<std::uint32_t>(MemoryBudget(grid, small_budget.model).most_pairs());
  ASSERT_LT(most, 3000);
  Engine engine(small_budget);
  BinReport report = engine.add(ascending_pairs(0, most + 100));
  EXPECT_EQ(report.measures[0].model.pairs, most);
  EXPECT_EQ(smallest_in(report), 101);
  EXPECT_EQ(report.memory.shed_pairs, 100);
  report = engine.add(ascending_pairs(1, most + 110));
  EXPECT_EQ(report.measures[0].model.pairs, most);
  EXPECT_EQ(smallest_in(report), 111);
}

TEST(MemoryBudget, ShortensTheWindowAlsoWhenItIsRestored) {
  Engine engine(small_budget);
  BinReport report;
  constexpr int bins = 1000;
  const auto pairs = static_cast<std::uint32_t>(MemoryBudget(grid, small_budget.model).most_pairs());
  for (int bin = 0; bin < bins; ++bin) report = engine.add(ascending_pairs(bin, pairs));
  const completion::Status& model = report.measures[0].model;
  EXPECT_LE(report.memory.peak_bytes, report.memory.budget_bytes);
  EXPECT_GT(report.memory.shed_bins, 0);
  EXPECT_EQ(model.window_bins + report.memory.shed_bins, bins + 1)
      << "a bin is shed after its status is taken";
  EXPECT_FALSE(model.warming_up);

  Engine restored(small_budget);
  restored.restore(engine.checkpoint()(), [next = 0, pairs]() mutable {
    return next < bins ? std::optional(ascending_pairs(next++, pairs)) : std::nullopt;
  });
  EXPECT_EQ(restored.add(ascending_pairs(bins, pairs)).measures[0].model.window_entries,
            model.window_entries);
}

}  // namespace
}  // namespace lacuna::pipeline
