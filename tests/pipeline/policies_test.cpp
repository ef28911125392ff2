// What operators say of particular pairs, beforehand in policies and afterwards in verdicts.
#include <gmock/gmock.h>

#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

Scenario with(std::vector<alerts::Policy> policies) {
  return Scenario({.grid = {5min}, .alerts = {.policies = std::move(policies)}});
}

Lines told_of_two_surges(std::vector<alerts::Policy> policies, double factor) {
  Scenario net = with(std::move(policies));
  net.run(30h);
  net.run(30min,
          [&](Cell& cell) { return times(factor, b_to_c)(cell) && times(factor, between(4, 6))(cell); });
  Lines told = net.told();
  std::ranges::sort(told);
  return told;
}

TEST(Policies, SetTheSmallestRateAndSensitivityOfTheirOwnPairsOnly) {
  EXPECT_EQ(told_of_two_surges({}, 3), (Lines{"surge b>c", "surge e>g"}));
  EXPECT_EQ(told_of_two_surges({{.destination = "[a-c]", .min_rate = 1e6}}, 3), Lines{"surge e>g"});
  EXPECT_EQ(told_of_two_surges({{.node = "e", .sensitivity = 0.1}}, 3), Lines{"surge b>c"});
  EXPECT_EQ(told_of_two_surges({{.min_rate = 1e6}, {.origin = "b", .min_rate = 0}}, 3), Lines{"surge b>c"});
  EXPECT_THAT(told_of_two_surges({}, 1.35), IsEmpty());
  EXPECT_THAT(told_of_two_surges({{.origin = "b", .destination = "c", .sensitivity = 3}}, 1.35),
              testing::AllOf(testing::Contains("surge b>c"), testing::Each(testing::EndsWith("b>c"))));
}

TEST(Policies, LaterLabelsOverrideEarlierOnesAndAReloadRelabels) {
  Scenario net = with({{.labels = {{"team", "noc"}, {"tier", "2"}, {"page", "yes"}}},
                       {.node = "c", .labels = {{"tier", "1"}, {"page", ""}}},
                       {.node = "h", .labels = {{"tier", "3"}}}});
  net.run(30h);
  net.run(10min, times(10, b_to_c));
  EXPECT_EQ(net.incidents.at(0).labels, (Labels{{"team", "noc"}, {"tier", "1"}}));
  net.engine->reconfigure({.policies = {{.origin = "b", .labels = {{"team", "peering"}}}}});
  net.run(5min, times(10, b_to_c));
  EXPECT_EQ(net.incidents.at(0).labels, (Labels{{"team", "peering"}}));
}

TEST(Policies, AWatchedPairMattersHoweverSmallAndSoDoesItsSilence) {
  for (const bool watch : {false, true}) {
    Scenario net = with({{.origin = "b", .destination = "c", .watch = watch}});
    const Twist small = times(1e-4, b_to_c);
    net.run(30h, small);
    net.run(1h, times(1e-5, b_to_c));
    net.run(6h, small);
    net.run(30min, unmeasured(b_to_c));
    net.restart();
    net.run(30min, unmeasured(b_to_c));
    net.run(1h, small);
    EXPECT_EQ(net.told(), (watch ? Lines{"drop b>c", "silence b>c"} : Lines{}));
    for (const Incident& incident : net.incidents) EXPECT_TRUE(incident.end);
  }
}

TEST(Habits, AreAnnouncedAndCountedAndCanBeForbidden) {
  for (const bool habits : {true, false}) {
    Scenario net = with({{.node = "c", .habits = habits}});
    net.run(48h);
    for (int day = 0; day < 4; ++day) {
      net.run(16h);
      net.run(15min, times(30, b_to_c));
      net.run(8h - 15min);
    }
    ASSERT_EQ(net.incidents.size(), habits ? 2U : 4U);
    EXPECT_FALSE(net.incidents[0].recurring);
    EXPECT_EQ(net.incidents[1].recurring, habits);
    EXPECT_EQ(net.report.suppressed.habit > 0, habits);
  }
}

TEST(Verdicts, AFalseAlarmHidesItsLikeButNothingLargerOrElsewhereAndCanBeUndone) {
  Scenario net;
  const auto raises = [&](double factor, Pair pair) {
    const Lines before = net.told();
    net.run(30min, times(factor, pair));
    net.run(7h);
    return net.told() != before;
  };
  net.run(50h);
  ASSERT_TRUE(raises(5, b_to_c));
  net.engine->set_false_alarms({net.incidents.at(0)});
  EXPECT_FALSE(raises(5, b_to_c));
  EXPECT_EQ(net.report.suppressed.false_alarm, 1U);
  EXPECT_TRUE(raises(50, b_to_c));
  EXPECT_TRUE(raises(0, b_to_c));
  EXPECT_TRUE(raises(5, between(4, 6)));
  net.engine->set_false_alarms({});
  EXPECT_TRUE(raises(5, b_to_c));
}

TEST(Verdicts, AHiddenIncidentIsAnnouncedOnceItGrows) {
  Scenario net;
  net.run(50h);
  net.run(30min, times(5, b_to_c));
  net.run(7h);
  net.engine->set_false_alarms({net.incidents.at(0)});
  net.run(1h, times(5, b_to_c));
  net.restart();
  net.engine->set_false_alarms({net.incidents.at(0)});
  net.run(10min, times(5, b_to_c));
  ASSERT_EQ(net.incidents.size(), 1U);
  const Timestamp growth = net.now();
  net.run(5min, times(100, b_to_c));
  ASSERT_EQ(net.incidents.size(), 2U);
  EXPECT_EQ(net.incidents[1].fired, growth);
}

TEST(Verdicts, AMutedPairIsSilentAndItsNeighboursAreNot) {
  Scenario net;
  net.run(30h);
  net.engine->set_maintenance({{.from = net.now(), .until = net.now() + 2h, .pair = {"b", "c"}}});
  net.run(30min, times(10, b_to_c));
  net.restart();
  net.run(30min, [](Cell& cell) { return times(10, b_to_c)(cell) && times(10, between(1, 3))(cell); });
  EXPECT_EQ(net.told(), Lines{"surge b>d"});
}

}  // namespace
}  // namespace lacuna::test
