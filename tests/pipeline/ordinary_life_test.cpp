// One fault is one incident with its own figures, and what happens in every network is none.
#include <gmock/gmock.h>

#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

// The transits a, b and c send to the customers d to h.
bool is_transit_pair(const Cell& cell) {
  return index_of(cell.pair.origin) < 3 && index_of(cell.pair.destination) >= 3;
}

TEST(OwnScope, ADarkTransitIsOneIncidentWithItsOwnFiguresForAsLongAsItLasts) {
  for (const std::uint32_t dark : {0U, 1U, 2U}) {
    Scenario net;
    net.run(30h, is_transit_pair);
    const Timestamp start = net.now();
    const double usual = net.reading({NodeId{dark}, any_node}).expected;
    net.run(1h, [&](Cell& cell) {
      cell.value *= cell.pair.origin == NodeId{dark} ? 0 : 1.5;
      return is_transit_pair(cell);
    });
    net.run(6h, is_transit_pair);
    ASSERT_THAT(net.told(), testing::ElementsAre(testing::EndsWith(' ' + net.names->at(dark) + ">*")));
    const Incident& incident = net.incidents[0];
    EXPECT_EQ(incident.severity, Severity::critical);
    EXPECT_EQ(incident.observed, 0);
    EXPECT_NEAR(incident.expected / usual, 1, 0.2);
    EXPECT_EQ(incident.end, start + 1h);
  }
}

TEST(OwnScope, ACustomerOfThreePairsThatGoesDownIsOneIncidentWithNobodyElsesTalkers) {
  Scenario net;
  net.run(30h, is_transit_pair);
  for (int bin = 0; bin < 12; ++bin) {
    ClosedBin down =
        net.make([](Cell& cell) { return times(0, {any_node, NodeId{4}})(cell) && is_transit_pair(cell); });
    down.talkers = {{NodeId{5}, {{.label = "192.0.2.5"}}}};
    net.add(down);
  }
  net.run(6h, is_transit_pair);
  ASSERT_EQ(net.told(), Lines{"black-hole *>e"});
  EXPECT_THAT(net.incidents[0].talkers, IsEmpty());
}

TEST(OrdinaryLife, TheEndOfAnAcceptedTransferIsNoIncidentButAFallBelowTheOldLevelIs) {
  for (const Duration length : {1h, 9h}) {
    Scenario net;
    net.run(50h);
    net.run(10min, times(10, b_to_c));
    ASSERT_TRUE(net.engine->accept(1));
    net.run(length, times(10, b_to_c));
    net.run(10h);
    ASSERT_EQ(net.told(), Lines{"surge b>c"});
    net.run(1h, times(0.1, b_to_c));
    EXPECT_EQ(net.told(), (Lines{"surge b>c", "drop b>c"}));
  }
}

// From a trough of 0.3 to a peak of 1.7, by the clock that is `ahead` of UTC.
double deep_cycle(const Scenario& net, double ahead = 0) {
  return 1 + 0.7 * std::sin(2 * std::numbers::pi * (net.hour_of_day() + ahead - 9) / 24);
}

TEST(OrdinaryLife, ANewNormalThatEndsInTheDeadOfNightIsNoIncident) {
  Scenario net;
  const auto run = [&](Duration duration, double factor) {
    net.run(duration, [&](Cell& cell) {
      return times(deep_cycle(net), everything)(cell) && times(factor, b_to_c)(cell);
    });
  };
  run(83h, 1);
  run(17h, 3);
  run(24h, 1);
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
}

TEST(OrdinaryLife, DataReturnsAfterAGapInEverything) {
  for (const auto& [before, gap] : {std::pair{5h, 10h}, {30h, 9h}, {63h, 36h}, {72h, 204h}}) {
    Scenario net;
    const Twist cycle = [&](Cell& cell) { return times(deep_cycle(net), everything)(cell); };
    net.run(before, cycle);
    net.next = net.options.grid.bin_of(net.now() + gap);
    net.run(12h, cycle);
    ASSERT_THAT(net.told(), IsEmpty()) << gap.count();
    net.run(30min, [&](Cell& cell) { return cycle(cell) && times(8, b_to_c)(cell); });
    EXPECT_EQ(net.told(), Lines{"surge b>c"}) << gap.count();
  }
}

TEST(OrdinaryLife, AnAbsurdFirstValueDeafensNothing) {
  Scenario net;
  net.run(5min, times(1e12, b_to_c));
  net.run(50h);
  ASSERT_THAT(net.told(), IsEmpty());
  net.run(30min, [](Cell& cell) { return times(8, b_to_c)(cell) && times(5, between(4, 5))(cell); });
  EXPECT_THAT(net.told(), testing::UnorderedElementsAre("surge b>c", "surge e>f"));
}

TEST(OrdinaryLife, ANodeThatIsSplitOffAnotherIsNoIncident) {
  Scenario net;
  const NodeNames all = net.names;
  net.names = std::make_shared<const std::vector<std::string>>(all->begin(), all->end() - 1);
  net.run(50h, [](Cell& cell) {
    const auto [origin, destination] = cell.pair;
    cell.value *= (origin == NodeId{0} ? 2 : 1) * (destination == NodeId{0} ? 2 : 1);
    return origin != NodeId{7} && destination != NodeId{7};
  });
  net.names = all;
  net.run(12h);
  EXPECT_THAT(net.told(), IsEmpty());
}

// Summer time began in Berlin at 01:00 UTC on 30 March 2025.
TEST(OrdinaryLife, DailyHabitsFollowTheWallClock) {
  const auto incidents_after_the_change = [](const char* zone) {
    const Timestamp change = Timestamp(std::chrono::sys_days(std::chrono::year(2025) / 3 / 30)) + 1h;
    Scenario net({.grid = {5min}, .model = {.timezone = TimeZone::named(zone).value_or(TimeZone())}});
    net.next = net.options.grid.bin_of(change - 6 * 24h);
    const Twist job_at_five = [&](Cell& cell) {
      const double hour = net.hour_of_day() + (net.now() < change ? 1 : 2);
      return times(hour >= 5 && hour < 5.5 ? 6 : 1, b_to_c)(cell);
    };
    net.run(6 * 24h, job_at_five);
    const std::size_t before = net.incidents.size();
    net.run(48h, job_at_five);
    return net.incidents.size() - before;
  };
  EXPECT_EQ(incidents_after_the_change("Europe/Berlin"), 0U);
  EXPECT_GT(incidents_after_the_change("UTC"), 0U);
}

}  // namespace
}  // namespace lacuna::test
