// What an operator should, and should not, be told.
#include <gtest/gtest.h>

#include "ingest/generator/generator.hpp"
#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

TEST(Scenario, EachKindIsOneIncidentThatOpensAndCloses) {
  const std::vector<std::pair<Twist, std::string>> cases{{times(3, b_to_c), "surge b>c"},
                                                         {times(0.3, b_to_c), "drop b>c"},
                                                         {times(0, b_to_c), "black-hole b>c"},
                                                         {times(1.7, into_c), "fan-in *>c"},
                                                         {times(2.5, out_of_b), "fan-out b>*"},
                                                         {times(0, into_c), "black-hole *>c"},
                                                         {times(3, everything), "network-wide *>*"},
                                                         {times(0.3, everything), "network-wide *>*"}};
  for (const auto& [twist, expected] : cases) {
    SCOPED_TRACE(expected);
    Scenario net;
    net.run(30h);
    const Timestamp start = net.now();
    net.run(1h, twist);
    ASSERT_EQ(net.told(), Lines{expected});
    EXPECT_FALSE(net.incidents[0].end);
    net.run(8h);
    ASSERT_EQ(net.told(), Lines{expected});
    EXPECT_EQ(net.incidents[0].start, start);
    EXPECT_LE(net.incidents[0].fired, start + 5min);
    EXPECT_EQ(net.incidents[0].end, start + 1h);
  }
}

TEST(Scenario, AnIncidentExplainsItself) {
  Scenario net;
  net.run(30h);
  const double usual = net.reading(b_to_c).expected;
  for (int bin = 0; bin < 12; ++bin) {
    ClosedBin flooded = net.make(times(10, b_to_c));
    flooded.talkers = {{NodeId{2}, {{.label = "192.0.2.1"}}}, {NodeId{3}, {{.label = "192.0.2.2"}}}};
    net.add(flooded);
  }
  ASSERT_EQ(net.told(), Lines{"surge b>c"});
  const Incident& incident = net.incidents[0];
  EXPECT_EQ(incident.fired, net.now() - 1h) << "a tenfold step fires in its first bin";
  EXPECT_EQ(incident.severity, Severity::critical);
  EXPECT_NEAR(incident.observed / incident.expected, 10, 2.5);
  EXPECT_NEAR(incident.excess / (9 * usual * 3600), 1, 0.2);
  EXPECT_EQ(incident.pair_count, 1);
  ASSERT_EQ(incident.talkers.size(), 1);
  EXPECT_EQ(incident.talkers[0].label, "192.0.2.1");
  EXPECT_NEAR(net.reading(b_to_c).expected / usual, 1, 0.2) << "the flood must not become the expected";
  for (int bin = 0; bin < 24; ++bin) {
    net.run(5min);
    const auto after = net.reading(b_to_c);
    ASSERT_NEAR(after.expected / after.observed, 1, 0.5) << "nor show in it " << bin << " bins after its end";
  }
}

TEST(Scenario, TheIntervalStaysAroundTheHeldForecastThroughABlackHole) {
  Scenario net;
  net.run(30h);
  for (int bin = 0; bin < 24; ++bin) {
    net.run(5min, times(0, b_to_c));
    const pipeline::Reading& held = net.reading(b_to_c);
    ASSERT_TRUE(held.low > held.expected / 3 && held.low < held.expected)
        << held.low / held.expected << " in bin " << bin;
    ASSERT_TRUE(held.high > held.expected && held.high < 3 * held.expected)
        << held.high / held.expected << " in bin " << bin;
  }
  EXPECT_EQ(net.told(), Lines{"black-hole b>c"});
}

TEST(Scenario, ASlowClimbIsARamp) {
  Scenario net;
  net.run(50h);
  for (int bin = 1; bin <= 48; ++bin) net.run(5min, times(std::pow(4, bin / 48.0), b_to_c));
  EXPECT_EQ(net.told(), Lines{"ramp b>c"});
}

TEST(Scenario, TrafficThatMovesIsOneShift) {
  Scenario net;
  net.run(30h);
  double moved = 0;
  net.run(1h, [&](Cell& cell) {
    if (cell.pair.destination == NodeId{2}) moved = cell.value /= 2;
    if (cell.pair.destination == NodeId{5}) cell.value += moved;
    return true;
  });
  net.run(4h);
  EXPECT_EQ(net.told(), Lines{"shift *>c"});
}

TEST(Scenario, TwoUnrelatedFaultsAreTwoIncidents) {
  Scenario net;
  net.run(30h);
  net.run(30min, [](Cell& cell) { return times(10, b_to_c)(cell) && times(0, between(4, 6))(cell); });
  Lines told = net.told();
  std::ranges::sort(told);
  EXPECT_EQ(told, (Lines{"black-hole e>g", "surge b>c"}));
}

TEST(Scenario, AFloodInBytesAndPacketsIsOneIncident) {
  Scenario net;
  for (int bin = 0; bin < 100; ++bin) {
    ClosedBin both = net.make(times(bin < 90 ? 1 : 10, b_to_c));
    both.matrices.push_back({Measure::packets, both.matrices[0].cells});
    both.matrices[0].measure = Measure::bytes;
    net.add(both);
  }
  EXPECT_EQ(net.report.measures.size(), 2);
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
}

TEST(Scenario, ASteepRiseEveryMorningIsForecast) {
  Scenario net;
  const auto office = [&](Cell& cell) {
    const double hour = net.hour_of_day();
    cell.value *= 1 + 4 * std::clamp(std::min(hour - 7, (22 - hour) / 4), 0.0, 1.0);
    return true;
  };
  net.run(48h, office);
  const std::size_t while_learning = net.incidents.size();
  net.run(3 * 24h + 7h + 35min, office);
  EXPECT_EQ(net.incidents.size(), while_learning) << testing::PrintToString(net.told());
  EXPECT_NEAR(net.reading(everything).expected / net.reading(everything).observed, 1, 0.1);
}

TEST(Scenario, ANightlyJobIsLearntButNotAnExcuseByDay) {
  Scenario net;
  const auto backup = [&](Cell& cell) {
    return times(std::abs(net.hour_of_day() - 4.7) < 0.5 ? 8 : 1, b_to_c)(cell);
  };
  net.run(3 * 24h, backup);
  const std::size_t while_learning = net.incidents.size();
  EXPECT_LE(while_learning, 2);
  net.run(6 * 24h + 14h, backup);
  EXPECT_EQ(net.incidents.size(), while_learning) << testing::PrintToString(net.told());
  net.run(30min, times(8, b_to_c));
  EXPECT_EQ(net.incidents.size(), while_learning + 1);
}

TEST(Scenario, AHabitDoesNotCoverSomethingMuchLarger) {
  Scenario net;
  const auto burst = [&](double factor) {
    net.run(16h);
    net.run(15min, times(factor, b_to_c));
    net.run(7h + 45min);
    return net.incidents.size();
  };
  burst(30);
  const std::size_t while_learning = burst(30);
  EXPECT_EQ(burst(30), while_learning);
  EXPECT_EQ(burst(300), while_learning + 1);
}

TEST(Scenario, AFlappingPairIsOneIncidentOnceItHasComeBack) {
  Scenario net;
  net.run(10h);
  for (int flap = 0; flap < 10; ++flap) {
    net.run(15min, times(0, b_to_c));
    net.run(25min);
  }
  const Timestamp last_end = net.now() - 25min;
  net.run(2h);
  ASSERT_EQ(net.told(), (Lines{"black-hole b>c", "black-hole b>c"}));
  EXPECT_EQ(net.incidents.back().end, last_end);
}

TEST(Scenario, ADropInBytesHidesNoFloodInPackets) {
  Scenario net;
  for (int bin = 0; bin < 125; ++bin) {
    ClosedBin both = net.make(times(bin < 100 ? 1 : 0.2, b_to_c));
    both.matrices[0].measure = Measure::bytes;
    both.matrices.push_back(
        {Measure::packets, net.make(times(bin < 120 ? 1 : 10, b_to_c)).matrices[0].cells});
    net.add(both);
  }
  EXPECT_EQ(net.told(), (Lines{"drop b>c", "surge b>c"}));
}

TEST(Scenario, APairThatTriplesBecomesTheNewNormalInSixHours) {
  Scenario net;
  net.run(50h);
  net.run(5h + 30min, times(3, b_to_c));
  ASSERT_EQ(net.told(), Lines{"surge b>c"});
  EXPECT_FALSE(net.incidents[0].end);
  net.run(1h, times(3, b_to_c));
  EXPECT_TRUE(net.incidents[0].end);
  net.run(72h, times(3, b_to_c));
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
  EXPECT_NEAR(net.reading(b_to_c).expected / net.reading(b_to_c).observed, 1, 0.25);
}

TEST(Scenario, ACriticalIncidentDoesNotEndByLasting) {
  for (const double factor : {0.0, 12.0}) {
    Scenario net;
    net.run(50h);
    net.run(80h, times(factor, b_to_c));
    ASSERT_EQ(net.incidents.size(), 1) << testing::PrintToString(net.told());
    EXPECT_FALSE(net.incidents[0].end);
    const Timestamp repaired = net.now();
    net.run(30h);
    ASSERT_EQ(net.incidents.size(), 1) << "the repair is no incident: " << testing::PrintToString(net.told());
    EXPECT_EQ(net.incidents[0].end, repaired);
  }
}

TEST(Scenario, AHugeSpikeDoesNotDeafenAPair) {
  Scenario net;
  net.run(50h);
  net.run(20min, times(1000, b_to_c));
  net.run(1h);
  net.run(20min, times(4, b_to_c));
  EXPECT_EQ(net.told(), (Lines{"surge b>c", "surge b>c"}));
}

TEST(Scenario, ACollectorFaultLeavesTheModelUnharmed) {
  Scenario net;
  net.run(50h);
  net.run(5min, times(5000, everything));
  net.run(5min);
  EXPECT_NEAR(net.reading(everything).expected / net.reading(everything).observed, 1, 0.25);
  net.run(24h);
  net.run(20min, times(3, b_to_c));
  EXPECT_EQ(net.told(), (Lines{"network-wide *>*", "surge b>c"}));
}

TEST(Scenario, SparseSamplingRaisesNothingYetALongSilenceDoes) {
  for (const bool rate_is_known : {true, false}) {
    Scenario net({.grid = {1min}});
    const auto sampled = [&](Cell& cell) {
      constexpr double quantum = 2000;  // about two samples a bin
      cell.value = quantum * std::poisson_distribution<int>(cell.value / quantum)(net.random);
      cell.quantum = rate_is_known ? quantum : 0;
      return true;
    };
    net.run(30h, sampled);
    for (const Incident& incident : net.incidents) {
      ADD_FAILURE() << name_of(incident.kind) << " at " << format_time(incident.fired) << ", score "
                    << incident.score;
    }
    net.run(1h, [&](Cell& cell) { return sampled(cell) && times(0, between(1, 3))(cell); });
    EXPECT_EQ(net.told(), Lines{"black-hole b>d"});
  }
}

TEST(Scenario, ASilentExportersPairsAreEstimated) {
  Scenario net;
  net.run(72h);
  double unseen = 0;
  net.run(8h, [&](Cell& cell) {
    if (cell.pair == b_to_c) unseen = cell.value;
    return cell.pair.origin != NodeId{1};
  });
  EXPECT_EQ(net.reading(b_to_c).estimated_share, 1);
  EXPECT_EQ(net.reading(out_of_b).estimated_share, 1);
  EXPECT_NEAR(net.reading(b_to_c).observed / unseen, 1, 0.2);
  net.run(4h);
  EXPECT_EQ(net.told(), Lines{});
}

TEST(Scenario, ADeadRoutersTrafficThroughAnotherIsOneShift) {
  Scenario net;
  net.run(30h);
  std::map<NodeId, double> moved;
  net.run(2h, [&](Cell& cell) {
    if (cell.pair.origin == NodeId{1}) moved[cell.pair.destination] = cell.value;
    if (cell.pair.origin == NodeId{4}) cell.value += moved[cell.pair.destination];
    return cell.pair.origin != NodeId{1};
  });
  net.run(4h);
  EXPECT_EQ(net.told(), Lines{"shift e>*"});
}

TEST(Scenario, ALowerBoundShowsASurgeButNotADrop) {
  Scenario net;
  net.run(30h);
  const auto lossy = [](double factor) {
    return [=](Cell& cell) {
      cell.lower_bound = true;
      cell.value *= cell.pair == b_to_c ? factor : 0.2;
      return true;
    };
  };
  net.run(1h, lossy(0));
  EXPECT_EQ(net.told(), Lines{});
  net.run(10min, lossy(7));
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
}

TEST(Scenario, AFloodOnAnIdleOrUnseenPairFires) {
  for (const bool was_measured : {true, false}) {
    Scenario net;
    net.run(10h, [&](Cell& cell) { return times(0, b_to_c)(cell) && (was_measured || cell.pair != b_to_c); });
    net.run(30min, times(10, b_to_c));
    EXPECT_EQ(net.told(), Lines{"surge b>c"});
  }
}

TEST(Scenario, ANewNodeIsNoIncident) {
  Scenario net;
  net.run(10h,
          [](Cell& cell) { return cell.pair.origin != NodeId{7} && cell.pair.destination != NodeId{7}; });
  net.run(10h);
  EXPECT_EQ(net.told(), Lines{});
  EXPECT_EQ(net.status().pairs, 64);
}

TEST(Scenario, OnlyAFloodFiresWhileWarmingUp) {
  Scenario net;
  net.run(30min);
  net.run(10min, times(0.3, between(4, 6)));
  net.run(10min, times(10, b_to_c));
  EXPECT_TRUE(net.status().warming_up);
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
  net.run(150min);
  EXPECT_FALSE(net.status().warming_up);
}

TEST(Scenario, SecondBinsAndAShortWindowWork) {
  Scenario net({.grid = {1s}, .model = {.window = 2min}});
  net.run(90s);
  EXPECT_FALSE(net.status().warming_up);
  net.run(10s, times(0, b_to_c));
  net.run(10min);
  net.run(10s, times(4, between(4, 6)));
  net.run(1min);
  EXPECT_EQ(net.told(), (Lines{"black-hole b>c", "surge e>g"}));
  EXPECT_TRUE(net.incidents.back().end);
  EXPECT_EQ(net.status().window_bins, 120);
  EXPECT_GT(net.status().refits, 0);
}

TEST(Scenario, GeneratedTrafficWithNothingPlantedIsQuiet) {
  ingest::Generator generator({.duration = 14 * 24h, .incidents_per_day = 0});
  Scenario net;
  while (const std::optional<ClosedBin> bin = generator.next()) net.add(*bin);
  EXPECT_LE(net.incidents.size(), 2);
  EXPECT_LT(net.status().error, net.status().naive_error);
}

}  // namespace
}  // namespace lacuna::test
