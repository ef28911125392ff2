#include "kernels/balancer.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

std::vector<float> part_costs(const HeatBalancer& balancer, const std::vector<float>& costs) {
  const auto boundaries = balancer.boundaries();
  std::vector<float> sums;
  for (std::size_t part = 0; part + 1 < boundaries.size(); ++part) {
    sums.push_back(
        std::accumulate(costs.begin() + boundaries[part], costs.begin() + boundaries[part + 1], 0.0F));
  }
  return sums;
}

// A hot spot, twenty times the background, at `centre` of the way along.
std::vector<float> hot_spot(std::size_t chunks, double centre) {
  std::vector<float> costs(chunks);
  for (std::size_t c = 0; c < chunks; ++c) {
    const double distance = static_cast<double>(c) / static_cast<double>(chunks) - centre;
    costs[c] = static_cast<float>(1 + 19 * std::exp(-200 * distance * distance));
  }
  return costs;
}

TEST(HeatBalancer, GivesEveryChunkToExactlyOnePart) {
  std::mt19937_64 random(test::seed());
  for (const std::size_t parts : {1, 2, 7, 132}) {
    HeatBalancer balancer(parts);
    for (const std::size_t chunks : {500, 0, 1, 3, 1000, 131, 4000}) {
      // Whole numbers, so that sums are exact; a third are zero.
      std::vector<float> costs(chunks);
      std::ranges::generate(costs, [&] { return static_cast<float>(random() % 3 * (1 + random() % 500)); });
      balancer.conduct(costs);
      ASSERT_EQ(balancer.boundaries().size(), parts + 1);
      ASSERT_EQ(balancer.boundaries().front(), 0);
      ASSERT_EQ(balancer.boundaries().back(), chunks);
      ASSERT_TRUE(std::ranges::is_sorted(balancer.boundaries()));
      const std::vector<float> sums = part_costs(balancer, costs);
      EXPECT_EQ(std::reduce(sums.begin(), sums.end()), std::reduce(costs.begin(), costs.end()));
    }
  }
}

TEST(HeatBalancer, SettlesWithinFivePercentOnASkewedLoad) {
  for (const std::size_t parts : {2, 16, 1056}) {
    const std::vector<float> costs = hot_spot(parts * 200, 0.05);
    HeatBalancer balancer(parts);
    balancer.conduct(std::vector<float>(costs.size(), 1));
    ASSERT_GT(imbalance(costs, balancer.boundaries()), 1.5);
    balancer.conduct(costs);
    EXPECT_LT(imbalance(costs, balancer.boundaries()), 1.05) << parts << " parts";
  }
}

TEST(HeatBalancer, FollowsADriftingLoad) {
  HeatBalancer balancer(32);
  for (std::size_t step = 0; step <= 50; ++step) {
    const std::vector<float> costs = hot_spot(8000 + 13 * step, 0.02 * static_cast<double>(step));
    balancer.conduct(costs);
    EXPECT_LT(imbalance(costs, balancer.boundaries()), 1.05) << "step " << step;
  }
}

TEST(HeatBalancer, MeasuredTimesCorrectAWrongModel) {
  const std::vector<float> model(4000, 1e6F);
  const std::vector<float> truth = hot_spot(model.size(), 0.3);
  HeatBalancer balancer(16);
  balancer.conduct(model);
  ASSERT_GT(imbalance(truth, balancer.boundaries()), 2);
  for (int pass = 0; pass < 6; ++pass) balancer.conduct(model, part_costs(balancer, truth));
  EXPECT_LT(imbalance(truth, balancer.boundaries()), 1.05);
}

TEST(HeatBalancer, LeavesASettledPartitionAlone) {
  const std::vector<float> costs = hot_spot(3000, 0.6);
  HeatBalancer balancer(8);
  balancer.conduct(costs);
  const std::vector before(balancer.boundaries().begin(), balancer.boundaries().end());
  balancer.conduct(costs);
  EXPECT_TRUE(std::ranges::equal(balancer.boundaries(), before));
}

TEST(HeatBalancer, RejectsMistakes) {
  EXPECT_THROW(HeatBalancer(0), std::invalid_argument);
  HeatBalancer balancer(2);
  EXPECT_THROW(balancer.conduct(std::vector{1.0F, -1.0F}), std::invalid_argument);
  EXPECT_THROW(balancer.conduct(std::vector{std::nanf("")}), std::invalid_argument);
  EXPECT_THROW(balancer.conduct(std::vector{1.0F}, std::vector{1.0F}), std::invalid_argument);
}

TEST(Imbalance, IsTheHottestPartOverTheMean) {
  const std::vector<std::uint32_t> boundaries{0, 1, 3};
  EXPECT_DOUBLE_EQ(imbalance(std::vector{1.0F, 1.0F, 2.0F}, boundaries), 1.5);
  EXPECT_DOUBLE_EQ(imbalance(std::vector<float>(3), boundaries), 1);
}

}  // namespace
}  // namespace lacuna::kernels
