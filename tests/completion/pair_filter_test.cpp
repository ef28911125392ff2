#include "completion/live/pair_filter.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <optional>
#include <random>

#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

// One pair's filter, in bins of five minutes and with no shared term.
class PairFilterTest : public testing::Test {
 protected:
  static constexpr int hour = 12;
  static constexpr int day = 24 * hour;

  // Returns the forecast that was made before the filter saw the value.
  ForecastBlock pass(std::optional<double> value) {
    const TimeOfDay last(scales, bin);
    const TimeOfDay now(scales, ++bin);
    if (last.before != now.before) filter.commit_profile(last, now, rates);
    ForecastBlock block;
    block.value[0] = static_cast<float>(value.value_or(0));
    block.seen[0] = value ? 1 : 0;
    filter.forecast(block, now, rates);
    filter.learn(block, now, rates);
    return block;
  }

  void hold(double value, int bins) {
    for (; bins > 0; --bins) pass(value * noise(0.02));
  }

  double noise(double deviation) { return std::exp(deviation * normal(random)); }
  float expected() { return pass(std::nullopt).expected[0]; }

  TimeScales scales{{std::chrono::minutes(5)}, std::chrono::days(7)};
  PairFilter::Rates rates{Measure::bytes, scales};
  PairFilter filter;
  BinIndex bin{};
  std::mt19937_64 random{test::seed()};
  std::normal_distribution<double> normal;
};

TEST_F(PairFilterTest, ExpectsNothingAtFirstAndThenTheFirstValue) {
  EXPECT_EQ(pass(500).expected[0], 0);
  const ForecastBlock second = pass(500);
  EXPECT_NEAR(second.expected[0], 500, 0.5);
  EXPECT_EQ(second.history[0], 1);
  EXPECT_EQ(second.expected[1], 0) << "the other lanes are other pairs";
}

TEST_F(PairFilterTest, ItsIntervalHoldsNineValuesInTen) {
  int held = 0;
  for (int step = -day; step < 6 * day; ++step) {
    const double value = 1000 * noise(0.2);
    const ForecastBlock forecast = pass(value);
    held += step >= 0 && forecast.low[0] <= value && value <= forecast.high[0] ? 1 : 0;
  }
  EXPECT_NEAR(held / (6.0 * day), 0.9, 0.05);
}

TEST_F(PairFilterTest, IgnoresASpikeAndFollowsALastingChange) {
  hold(1000, day);
  pass(50'000);
  EXPECT_NEAR(expected(), 1000, 100);
  hold(3000, 4 * hour);
  EXPECT_NEAR(expected(), 3000, 300);
}

TEST_F(PairFilterTest, LearnsADailyCycleThatCarriesItThroughAGap) {
  const auto cycle = [&] {
    return 1000 *
           std::exp(0.5 * std::sin(2 * std::numbers::pi * static_cast<double>(bin - BinIndex{}) / day));
  };
  for (int step = 0; step < 7 * day; ++step) pass(cycle() * noise(0.02));
  for (int step = 0; step < 6 * hour; ++step) pass(std::nullopt);
  EXPECT_NEAR(expected() / cycle(), 1, 0.15) << "the last value would give 0.6";
}

TEST_F(PairFilterTest, GrowsLessSureInAGap) {
  double level = 1000;
  for (int step = 0; step < day; ++step) pass(level *= noise(0.05));
  const ForecastBlock fresh = pass(std::nullopt);
  filter.skip(12 * hour, rates);
  const ForecastBlock stale = pass(std::nullopt);
  EXPECT_LT(fresh.staleness[0], 0.1);
  EXPECT_GT(stale.staleness[0], 0.9);
  EXPECT_GT(stale.variance[0], 2 * fresh.variance[0]);
}

TEST_F(PairFilterTest, CanForgetItsLastHoursOrTakeThemAsNormal) {
  hold(1000, 2 * day);
  hold(4000, hour);
  const PairFilter changed = filter;
  filter.forget_recent(0);
  EXPECT_NEAR(expected(), 1000, 150);
  filter = changed;
  filter.rebase(0, 4000, rates);
  filter.skip(day, rates);
  EXPECT_NEAR(expected(), 4000, 200);
}

}  // namespace
}  // namespace lacuna::completion
