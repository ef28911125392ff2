// What real exporters do, from their packets to bins and incidents.
#include <random>

#include "core/error.hpp"
#include "ingest/flows/decoded.hpp"
#include "ingest/flows/saved.hpp"
#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/pipeline/flow_site.hpp"
#include "tests/support/support.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// Minutes after which the model scores every kind of incident.
constexpr int warm = 360;

flows::Options with_edges(std::vector<std::uint32_t> first, std::vector<std::uint32_t> second = {}) {
  flows::Options options = lettered_nodes();
  options.exporters = {{ip("192.0.2.1"), "one", std::move(first)},
                       {ip("192.0.2.2"), "two", std::move(second)}};
  return options;
}

std::string sflow_packet(std::string_view pair, std::size_t bytes, std::uint32_t rate,
                         std::uint32_t drops = 0) {
  const std::string frame = ethernet(tcp_packet(host_in(pair[0]), host_in(pair[1]), bytes));
  return FlowSample{.records = {sampled_header(frame)}, .rate = rate, .drops = drops}.bytes();
}

// Two routers, with about 6 MB a minute on each pair.
class Flows : public testing::Test {
 protected:
  std::vector<Elements> usual(std::initializer_list<std::string_view> pairs, Timestamp from, Timestamp to,
                              double times = 1) {
    std::vector<Elements> records;
    for (const std::string_view pair : pairs) {
      records.push_back(flow(pair, times * (950'000 + random() % 100'000), from, to));
    }
    return records;
  }
  void run_first(int first_minute, int end_minute) {
    site.run(first_minute, end_minute, [&](Timestamp from, Timestamp now) {
      site.send(one, now, usual({"ab", "ac", "ba"}, from, now));
    });
  }
  void run_both(int first_minute, int end_minute) {
    site.run(first_minute, end_minute, [&](Timestamp from, Timestamp now) {
      site.send(one, now, usual({"ab", "ac", "ba"}, from, now));
      site.send(two, now, usual({"cd", "dc"}, from, now));
    });
  }
  // Exactly 6000 bytes a minute on ab.
  void run_steady(int first_minute, int end_minute) {
    site.run(first_minute, end_minute,
             [&](Timestamp from, Timestamp now) { site.send(one, now, {flow("ab", 1000, from, now)}); });
  }

  std::mt19937_64 random{seed()};
  Site site;
  Router one;
  Router two{"192.0.2.2"};
};

// Sampling

TEST_F(Flows, BinsBeforeTheFirstRateAreRescaledOrNotBelieved) {
  one.rate = 0;
  run_first(0, 5);
  site.deliver(Message(10, {.sequence = one.sequence++, .time = minute(5)})
                   .options(300, 1, {{{149, 0}, {34, 1000}}})
                   .bytes(),
               minute(5));
  run_first(5, 60);
  for (int at = 0; at < 3; ++at) EXPECT_THAT(site.bytes(at), StartsWith("at least"));
  for (int at = 3; at < 8; ++at) EXPECT_NEAR(std::stod(site.bytes(at)), 6e9, 3e8);
  EXPECT_THAT(site.alarms(), IsEmpty());
}

TEST_F(Flows, ARateThatIsAnnouncedHoursLateRaisesNothingAndHidesNothing) {
  one.rate = 0;
  run_both(0, warm);
  one.rate = 1000;
  run_both(warm, warm + 1);
  const ClosedBin so_far = totals_so_far(site.collector.open_bins().back().bin, 1min);
  EXPECT_FALSE(Site::cell_in(so_far, "ab"));
  EXPECT_TRUE(Site::cell_in(so_far, "cd"));
  run_both(warm + 1, warm + 240);
  EXPECT_NEAR(std::stod(site.bytes(warm)), 6e9, 3e8);
  EXPECT_THAT(site.alarms(), IsEmpty());
  site.run(warm + 240, warm + 245, [&](Timestamp from, Timestamp now) {
    site.send(one, now, usual({"ab"}, from, now, 10));
    site.send(one, now, usual({"ac", "ba"}, from, now));
    site.send(two, now, usual({"cd", "dc"}, from, now));
  });
  EXPECT_THAT(site.alarms(), ElementsAre("surge a>b at 600"));
}

TEST_F(Flows, ARateThatTheOperatorCorrectsRaisesNothing) {
  flows::Options options = lettered_nodes();
  options.decoder.rates = {{.exporters = {ip(one.address)}, .override_rate = 100}};
  run_both(0, warm);
  site.collector.configure(options);
  run_both(warm, 2 * warm);
  site.collector.configure(lettered_nodes());
  run_both(2 * warm, 2 * warm + 60);
  EXPECT_NEAR(std::stod(site.bytes(warm + 5)), 6e8, 3e7);
  EXPECT_NEAR(std::stod(site.bytes(2 * warm + 5)), 6e6, 3e5);
  EXPECT_THAT(site.alarms(), IsEmpty());
}

TEST_F(Flows, ARateThatIsCorrectedAcrossARestartRaisesNothing) {
  flows::Options options = lettered_nodes();
  options.decoder.rates = {{.exporters = {ip(one.address)}, .override_rate = 100}};
  run_both(0, warm);
  Site restarted(options);
  restarted.collector.decoder().restore(site.collector.decoder().save());
  restarted.coverage.restore(site.coverage.history());
  restarted.collector.close_through(site.bins.back().index);
  restarted.bins = site.bins;
  restarted.run(warm + 1, warm + 60, [&](Timestamp from, Timestamp now) {
    restarted.send(one, now, usual({"ab", "ac", "ba"}, from, now));
    restarted.send(two, now, usual({"cd", "dc"}, from, now));
  });
  EXPECT_NEAR(std::stod(restarted.bytes(warm + 5)), 6e8, 3e7);
  EXPECT_THAT(restarted.alarms(), IsEmpty());
}

TEST_F(Flows, ALargePairThatBeginsAsLowerBoundsIsNoFlood) {
  one.rate = 0;
  site.run(0, 30, [&](Timestamp from, Timestamp now) {
    site.send(one, now, usual({"ab"}, from, now, 50));
    site.send(two, now, usual({"cd", "dc"}, from, now));
  });
  EXPECT_THAT(site.alarms(), IsEmpty());
}

TEST_F(Flows, AnExporterThatNeverAnnouncesARateIsTakenAsUnsampled) {
  one.rate = 0;
  run_steady(0, 12);
  EXPECT_EQ(site.bytes(7), "at least 6000");
  EXPECT_EQ(site.bytes(8), "6000");
}

TEST_F(Flows, SparseSamplesGiveZerosAndNoIncident) {
  std::exponential_distribution<double> minutes_between(7.5e6 / 1500 / 4000);
  std::uint32_t sequence = 0;
  double at = 0;
  while (at < 2 * warm) {
    site.deliver(sflow({.sequence = ++sequence}, "192.0.2.1", {sflow_packet("ab", 1500, 4000)}), minute(at));
    at += minutes_between(random);
  }
  const auto zeros = std::ranges::count_if(site.bins, [](const ClosedBin& bin) {
    const auto cell = Site::cell_in(bin, "ab");
    return cell && cell->value == 0 && std::abs(cell->quantum - 100'000) < 1;
  });
  EXPECT_GT(zeros, 100);
  EXPECT_THAT(site.alarms(), IsEmpty());
}

// Time

TEST_F(Flows, WrongClocksAllLandInTheCurrentBin) {
  two.skew = 6h;
  Router three{.address = "192.0.2.3", .skew = -6h};
  site.run(0, 5, [&](Timestamp from, Timestamp now) {
    for (Router* router : {&one, &two, &three}) {
      site.send(*router, now, {flow("ab", 1000, from + router->skew, now + router->skew)});
    }
  });
  EXPECT_EQ(site.bins.back().index, BinGrid().bin_of(minute(2)));
  EXPECT_EQ(site.bytes(2), "18000");
}

TEST_F(Flows, FiveMinuteExportsAreSpreadOverTheirBins) {
  Site patient(lettered_nodes(), {.lateness = 6min});
  patient.run(0, warm + 60, [&](Timestamp, Timestamp now) {
    if ((now - new_year) % 5min == 0s) patient.send(one, now, {flow("ab", 37.5e6, now - 5min, now)});
  });
  for (int at = 5; at < warm + 50; ++at) ASSERT_EQ(patient.bytes(at), "7500000") << at;
  EXPECT_THAT(patient.alarms(), IsEmpty());
}

TEST_F(Flows, AThirtyMinuteTimeoutIsNamedAndRaisesNoDrop) {
  site.run(0, warm + 120, [&](Timestamp from, Timestamp now) {
    std::vector<Elements> records = usual({"ab"}, from, now);
    if ((now - new_year) % 30min == 0s) records.push_back(flow("cd", 30 * 6e6, now - 30min, now));
    site.send(one, now, records);
  });
  EXPECT_EQ(site.bytes(100, "cd"), "missing");
  EXPECT_NEAR(std::stod(site.bytes(100)), 6e6, 3e5);
  EXPECT_THAT(site.alarms(), IsEmpty());
  EXPECT_THAT(site.collector.take_notices(),
              ElementsAre(HasSubstr("30m after it flowed, but bins wait only 2m")));
  EXPECT_EQ(site.collector.health().exporters.at(0).feeds.at(0).export_delay, 30min);
}

TEST_F(Flows, ARecordOfTwentyTwoHoursIsMostlyLate) {
  site.send(one, minute(0), {flow("ab", 22 * 60 * 1000, minute(0) - 22h, minute(0))});
  site.flush();
  ASSERT_EQ(site.bins.size(), 2U);
  EXPECT_EQ(site.bytes(-1), "at least 1000");
  EXPECT_NEAR(site.collector.health().bytes.late, (22 * 60 - 2) * 1000, 1e-3);
}

TEST_F(Flows, AFlowThatKeepsItsStartIsSteadyAndShowsAFlood) {
  for (int at = 0; at < warm + 5; ++at) {
    site.send(one, minute(at + 1), {flow("ab", at < warm ? 6e6 : 120e6, minute(0), minute(at + 1))});
  }
  site.flush();
  for (int at = 5; at < warm; ++at) ASSERT_EQ(site.bytes(at), "6000000") << at;
  EXPECT_THAT(site.alarms(), ElementsAre("surge a>b at " + std::to_string(warm)));
}

TEST_F(Flows, RoutersBehindOneIpfixRelayFallSilentApart) {
  site.run(0, 30, [&](Timestamp from, Timestamp now) {
    std::vector<Elements> records{flow("ab", 1000, from, now, {{403, ip_bytes("198.51.100.1")}})};
    if (now <= minute(20)) records.push_back(flow("cd", 1000, from, now, {{403, ip_bytes("198.51.100.2")}}));
    site.send(one, now, records);
  });
  EXPECT_EQ(site.bytes(10, "cd"), "6000");
  EXPECT_EQ(site.bytes(25, "cd"), "missing");
  EXPECT_EQ(site.bytes(25, "ab"), "6000");
}

TEST_F(Flows, BinsGoOnWhenTheClockIsSetBack) {
  run_steady(0, 10);
  run_steady(-60, -50);
  EXPECT_GE(site.bins.size(), 17U);
  EXPECT_NEAR(std::stod(site.bytes(15)), 6000, 150);
  EXPECT_GT(site.collector.health().clock_lead, 69min);
  run_steady(20, 30);
  EXPECT_EQ(site.collector.health().clock_lead, 0s);
  EXPECT_EQ(site.bytes(26), "6000");
}

TEST_F(Flows, AJumpOfYearsIsFollowedAfterAnHourAndCostsNoBins) {
  run_steady(0, 10);
  run_steady(5'000'000, 5'000'070);
  EXPECT_LT(site.bins.size(), 85U);
  EXPECT_EQ(site.bytes(40), "6000");
  EXPECT_EQ(site.bytes(5'000'065), "6000");
}

TEST_F(Flows, NoBinClosesUntilAnExporterIsHeard) {
  site.run(0, 10, [&](Timestamp, Timestamp now) { site.deliver("not a flow", now); });
  EXPECT_THAT(site.bins, IsEmpty());
}

// Counting

TEST_F(Flows, EdgeInterfacesCountAFlowOnce) {
  const auto thrice = [&](Site& where) {
    where.run(0, 10, [&](Timestamp from, Timestamp now) {
      where.send(one, now, {flow("ab", 1000, from, now, {{10, 1}, {14, 9}, {61, 1, 1}})});
      where.send(one, now, {flow("ab", 1000, from, now, {{10, 1}, {14, 9}, {61, 0, 1}})});
      where.send(two, now, {flow("ab", 1000, from, now, {{10, 9}, {14, 2}, {61, 0, 1}})});
    });
    where.flush();
  };
  Site edged(with_edges({1}, {2}));
  thrice(edged);
  EXPECT_NEAR(edged.total(), 60'000, 1e-6);
  EXPECT_NEAR(edged.collector.health().bytes.counted_elsewhere, 120'000, 1e-6);
  EXPECT_THAT(edged.collector.take_notices(), IsEmpty());
  thrice(site);
  EXPECT_THAT(site.collector.take_notices(), Contains(HasSubstr("counted twice")));
}

TEST_F(Flows, EgressOnlyAndInterfacelessRecordsStillCount) {
  Site edged(with_edges({1}));
  edged.send(one, minute(0), {flow("ab", 1000, minute(0), minute(0), {{10, 1}, {14, 9}, {61, 1, 1}})});
  edged.send(one, minute(0), {flow("ab", 20, minute(0), minute(0))});
  edged.flush();
  EXPECT_NEAR(edged.total(), 1020, 1e-9);
}

TEST_F(Flows, ADatagramThatArrivesTwiceCountsOnce) {
  run_steady(0, 2);
  site.run(2, 8, [&](Timestamp from, Timestamp now) {
    const std::string message = one.message(now, {flow("ab", 1000, from, now)});
    site.deliver(message, now);
    site.deliver(message, now + 1ms);
  });
  EXPECT_EQ(site.bytes(4), "6000");
  EXPECT_EQ(site.collector.health().exporters.at(0).feeds.at(0).duplicates, 36U);
}

TEST_F(Flows, AFirewallEventCountsBothWaysOnce) {
  for (const std::uint32_t event : {5, 2}) {
    const Elements record =
        between("10.0.0.1", "10.1.0.1", {{148, 7}, {233, event, 1}, {231, 100}, {232, 900}});
    site.send(one, minute(0), {record});
  }
  site.flush();
  EXPECT_NEAR(site.total("ab"), 100, 1e-9);
  EXPECT_NEAR(site.total("ba"), 900, 1e-9);
}

TEST_F(Flows, SflowAndIpfixGiveTheSameMatrix) {
  Site sampled;
  sampled.deliver(sflow({}, "192.0.2.1", {sflow_packet("ab", 1000, 10), sflow_packet("ab", 1000, 10)}),
                  minute(0));
  sampled.flush();
  one.rate = 10;
  site.send(one, minute(0), {flow("ab", 2000, minute(0), minute(0))});
  site.flush();
  EXPECT_EQ(site.bin(0).matrices, sampled.bin(0).matrices);
  EXPECT_NEAR(site.total("ab", Measure::packets), 20, 1e-9);
}

TEST_F(Flows, APairThatIsOfferedButNotDeliveredIsABlackHole) {
  site.run(0, warm + 20, [&](Timestamp from, Timestamp now) {
    site.send(one, now, usual({"ac", "ba", "cb"}, from, now));
    site.send(one, now, {flow("ab", 1e6, from, now, {{89, from < minute(warm) ? 64U : 128U, 1}})});
  });
  EXPECT_EQ(site.bytes(warm + 1), "0");
  EXPECT_EQ(site.collector.health().bytes.dropped, 120e6);
  EXPECT_THAT(site.alarms(), ElementsAre(StartsWith("black-hole a>b")));
}

TEST_F(Flows, AgentsBehindOneRelayAreTwoExporters) {
  for (const char* agent : {"198.51.100.1", "198.51.100.2"}) {
    site.deliver(sflow({}, agent, {sflow_packet("ab", 100, 1)}), minute(0));
  }
  site.flush();
  EXPECT_THAT(site.bin(0).exporters,
              ElementsAre(testing::Field(&ExporterDelivery::exporter, "198.51.100.1"),
                          testing::Field(&ExporterDelivery::exporter, "198.51.100.2")));
}

// Missing against zero

TEST_F(Flows, APartlyObservedBinIsNotLow) {
  run_steady(0, 5);
  site.send(one, minute(5) + 10s, {flow("ab", 1000, minute(5), minute(5) + 10s)});
  site.flush();
  EXPECT_EQ(site.bytes(0), "at least 6000");
  EXPECT_EQ(site.bytes(4), "6000");
  EXPECT_EQ(site.bytes(5), "at least 1000");
}

TEST_F(Flows, ASilentExportersPairsAreMissing) {
  run_both(0, warm);
  run_first(warm, warm + 30);
  run_both(warm + 30, warm + 50);
  for (int at = warm; at < warm + 30; ++at) {
    ASSERT_EQ(site.bytes(at, "cd"), "missing") << at;
    ASSERT_THAT(site.bin(at).exporters,
                ElementsAre(ExporterDelivery{"192.0.2.1", 1}, ExporterDelivery{"192.0.2.2", 0}));
  }
  EXPECT_THAT(site.alarms(), IsEmpty());
  EXPECT_THAT(site.coverage.nodes_fed_by(ip(two.address)), ElementsAre("c", "d"));
}

TEST_F(Flows, OneSkippedBurstIsMissingAndItsNeighboursAreWhole) {
  for (int at = 0; at < 20; ++at) {
    if (at != 10) site.send(one, minute(at + 1), {flow("ab", 6000, minute(at), minute(at + 1))});
  }
  for (int at = 0; at < 17; ++at) EXPECT_EQ(site.bytes(at), at == 10 ? "missing" : "6000") << at;
}

TEST_F(Flows, AHealthyExportersPairThatStopsIsZero) {
  run_first(0, warm);
  site.run(warm, warm + 15,
           [&](Timestamp from, Timestamp now) { site.send(one, now, usual({"ac", "ba"}, from, now)); });
  EXPECT_EQ(site.bytes(warm), "0");
  EXPECT_THAT(site.alarms(), ElementsAre(StartsWith("black-hole a>b")));
}

TEST_F(Flows, TrafficThatMovesToAnotherRouterIsCountedOnce) {
  run_both(0, warm);
  site.run(warm, warm + 30, [&](Timestamp from, Timestamp now) {
    site.send(one, now, usual({"ab", "ac", "ba", "cd", "dc"}, from, now));
  });
  EXPECT_THAT(site.bytes(warm, "cd"), StartsWith("at least"));
  for (int at = warm + 4; at < warm + 25; ++at) EXPECT_NEAR(std::stod(site.bytes(at, "cd")), 6e6, 3e5);
  EXPECT_EQ(site.collector.health().exporters.at(1).heard, 0);
  EXPECT_THAT(site.alarms(), IsEmpty());
  EXPECT_THAT(site.collector.take_notices(), IsEmpty());
}

TEST_F(Flows, DataThatWaitsForItsTemplateIsNotZero) {
  run_steady(0, 5);
  site.run(5, 12, [&](Timestamp from, Timestamp now) {
    site.deliver(Message(10, {one.sequence++, 0, now}).data(400, {flow("ab", 1000, from, now)}).bytes(), now);
  });
  EXPECT_EQ(site.bytes(7), "missing");
}

// Loss and growth

TEST_F(Flows, SmallLossIsCorrectedFor) {
  int sent = 0;
  for (Timestamp now = minute(0); now < minute(10); now += 300ms) {
    const std::string message = one.message(now, {flow("ab", 1000, now, now)});
    if (++sent % 25 != 0) site.deliver(message, now);
  }
  for (int at = 2; at < 7; ++at) EXPECT_NEAR(std::stod(site.bytes(at)), 200'000, 1500);
}

TEST_F(Flows, ABurstThatTheKernelDropsRaisesNoDrop) {
  run_first(0, warm);
  site.run(warm, warm + 1, [&](Timestamp from, Timestamp now) {
    if (now < minute(warm) + 50s) {
      flows::Decoded only_a_drop;
      EXPECT_TRUE(site.collector.receive_shared({}, 1, [now] { return now; }, only_a_drop));
    } else {
      site.send(one, now, usual({"ab", "ac", "ba"}, from, now));
    }
  });
  run_first(warm + 1, warm + 20);
  EXPECT_THAT(site.bytes(warm), StartsWith("at least"));
  EXPECT_LT(site.bin(warm).exporters.at(0).share, 0.6);
  EXPECT_THAT(site.alarms(), IsEmpty());
}

TEST_F(Flows, AFloodFiresThoughAThirdOfItIsLost) {
  run_first(0, warm);
  int sent = 0;
  site.run(warm, warm + 10, [&](Timestamp from, Timestamp now) {
    std::vector<Elements> records = usual({"ac", "ba"}, from, now);
    records.push_back(flow("ab", 3e7, from, now));
    const std::string message = one.message(now, records);
    if (++sent % 3 != 0) site.deliver(message, now);
  });
  EXPECT_THAT(site.bytes(warm + 2), StartsWith("at least"));
  EXPECT_THAT(site.alarms(), ElementsAre("surge a>b at 360"));
}

TEST_F(Flows, AFloodFiresThoughSflowReportsDrops) {
  std::uint32_t sequence = 0;
  std::uint32_t drops = 0;
  site.run(0, 70, [&](Timestamp from, Timestamp now) {
    const bool flooded = from >= minute(60);
    drops += flooded ? 100 : 0;
    const std::vector samples(flooded ? 200 : 10, sflow_packet("ab", 100, 1000, drops));
    site.deliver(sflow({.sequence = ++sequence}, "192.0.2.1", samples), now);
  });
  EXPECT_THAT(site.bytes(62), StartsWith("at least"));
  EXPECT_THAT(site.alarms(), Contains("surge a>b at 60"));
}

TEST_F(Flows, ASynFloodShowsInPacketsWithItsTalkers) {
  run_first(0, warm);
  site.run(warm, warm + 6, [&](Timestamp from, Timestamp now) {
    site.send(one, now, usual({"ab", "ac", "ba"}, from, now));
    std::vector<Elements> syns;
    syns.reserve(100);
    while (syns.size() < 100) {
      syns.push_back({{8, 0x0a00'0000 + random() % 65'536},
                      {12, 0x0a01'0007},
                      {1, 400},
                      {2, 10},
                      {11, 80, 2},
                      {4, 6, 1},
                      {6, 2, 1}});
    }
    site.send(one, now - 1ms, syns);
  });
  const std::vector<Incident> incidents = site.incidents();
  const auto found = std::ranges::find(incidents, Measure::packets, &Incident::measure);
  ASSERT_NE(found, incidents.end()) << testing::PrintToString(site.alarms());
  for (const char* label : {"10.1.0.7", "80", "tcp", "SYN"}) {
    const auto talker = std::ranges::find(found->talkers, label, &Talker::label);
    ASSERT_NE(talker, found->talkers.end()) << label;
    EXPECT_NEAR(talker->packets_per_second, 100, 45);
  }
}

TEST_F(Flows, SpoofedSourcesEvictNoAutomaticNode) {
  Site automatic({.automatic_nodes = 8});
  automatic.run(0, 5,
                [&](Timestamp from, Timestamp now) { automatic.send(one, now, usual({"ab"}, from, now)); });
  EXPECT_THAT(automatic.collector.take_notices(), ElementsAre(HasSubstr("10.0.0.0/24")));
  std::string payload = netflow5({.time = minute(5)}, std::vector<V5Record>(30));
  for (std::uint32_t sent = 0; sent < 2'000'000; sent += 30) {
    payload.replace(16, 4, words({sent}));
    for (std::size_t record = 0; record < 30; ++record)
      payload.replace(24 + 48 * record, 4, big_endian(random(), 4));
    automatic.collector.receive(datagram(payload, minute(5)));
  }
  automatic.flush();
  const ClosedBin& last = automatic.bins.back();
  EXPECT_EQ(last.nodes->size(), 9U);
  EXPECT_THAT(*last.nodes, testing::IsSupersetOf({"10.0.0.0/24", "10.1.0.0/24"}));
  EXPECT_LE(last.talkers.at(0).talkers.size(), 18U);
  EXPECT_NEAR(automatic.total("other10.1.0.0/24"), 2e8, 1e4);
}

TEST_F(Flows, TenThousandSourcePortsAreOneFeed) {
  for (std::uint16_t port = 1; port <= 10'000; ++port) {
    site.collector.receive(
        datagram(one.message(new_year, {flow("ab", 10, new_year, new_year)}), new_year, one.address, port));
  }
  site.flush();
  EXPECT_NEAR(site.total(), 100'000, 1e-6);
  EXPECT_EQ(site.collector.health().exporters.at(0).feeds.size(), 1U);
}

TEST_F(Flows, FullBinsCountWhatTheyLeaveOut) {
  flows::Options options = lettered_nodes();
  options.limits.open_entries = 36;
  Site small(options);
  small.send(one, minute(0), usual({"ab", "ac", "ad", "ba", "bc"}, minute(0), minute(0)));
  small.flush();
  EXPECT_GT(small.collector.health().bytes.over_limit, 1e6);
  EXPECT_THAT(small.collector.take_notices(), ElementsAre(HasSubstr("full")));
}

// Detection

TEST_F(Flows, ATenfoldStepFiresInItsFirstBin) {
  run_first(0, warm);
  site.run(warm, warm + 1,
           [&](Timestamp from, Timestamp now) { site.send(one, now, usual({"ab"}, from, now, 10)); });
  const ClosedBin so_far = totals_so_far(site.collector.open_bins().back().bin, 1min);
  EXPECT_NEAR(Site::cell_in(so_far, "ab").value_or(Cell()).value, 1e6, 5e4);
  run_first(warm + 1, warm + 4);
  EXPECT_THAT(site.alarms(), Contains("surge a>b at 360"));
}

// Changes and restarts

TEST_F(Flows, ARemovedNodeLeavesNoZeros) {
  run_first(0, 10);
  site.collector.configure(lettered_nodes("ba"));
  run_first(10, 20);
  EXPECT_THAT(site.bytes(9), StartsWith("at least"));
  EXPECT_EQ(site.bytes(15, "ac"), "missing");
  for (const char* pair : {"ab", "aother"}) EXPECT_NEAR(std::stod(site.bytes(15, pair)), 6e6, 3e5);
}

TEST_F(Flows, RestoredCoverageStillKnowsWhoIsSilent) {
  run_both(0, 10);
  const std::string saved(seed_fuzzer("saved_flows", save(site.coverage.history())));
  Site restarted;
  restarted.coverage.restore(flows::read_coverage(saved));
  restarted.collector.close_through(site.bins.back().index);
  restarted.run(15, 22,
                [&](Timestamp from, Timestamp now) { restarted.send(one, now, usual({"ab"}, from, now)); });
  EXPECT_EQ(restarted.bytes(18, "ac"), "0");
  EXPECT_EQ(restarted.bytes(18, "cd"), "missing");
  for (std::size_t length = 0; length < saved.size(); ++length) {
    EXPECT_THROW(flows::read_coverage(saved.substr(0, length)), Error);
  }
}

TEST_F(Flows, TheAutomaticMappingIsRestoredWholeOrRefused) {
  const mapping::Choice choice{minute(3), 16, 32, {"AS64496", "10.1.0.0/16", "2001:db8::/32"}};
  const std::string saved(seed_fuzzer("saved_flows", flows::save(choice)));
  EXPECT_EQ(flows::read_choice(saved), choice);
  for (std::size_t length = 0; length < saved.size(); ++length) {
    EXPECT_THROW(flows::read_choice(saved.substr(0, length)), Error);
  }
}

TEST_F(Flows, SavedTimesThatWouldOverflowAreRefused) {
  run_first(0, 5);
  flows::CoverageHistory idle = site.coverage.history();
  flows::CoverageHistory silent = idle;
  idle.pairs.at(0).last_active = silent.feeds.begin()->second.last_heard = BinIndex{INT64_MIN};
  EXPECT_THROW(flows::read_coverage(save(idle)), Error);
  EXPECT_THROW(flows::read_coverage(save(silent)), Error);
  EXPECT_THROW(flows::read_choice(flows::save(mapping::Choice{.made = Timestamp::max()})), Error);
}

// Properties

TEST_F(Flows, BytesAreConservedFromDatagramToBin) {
  Site edged(with_edges({1, 2}, {1}));
  one.rate = 100;
  double sent = 0;
  for (Timestamp now = minute(0); now < minute(30); now += Duration(random() % 2000)) {
    Router& router = random() % 2 == 0 ? one : two;
    const double bytes = 1 + random() % 100'000;
    const Timestamp last = now - Duration(random() % 60'000);
    Elements record = flow(
        std::string{"abcde"[random() % 5], "abcde"[random() % 5]}, bytes, last - Duration(random() % 200'000),
        last, {{10, random() % 4}, {61, random() % 2, 1}, {89, random() % 9 == 0 ? 128U : 64U, 1}});
    if (random() % 9 == 0) record.erase(record.begin(), record.begin() + 2);
    edged.send(router, now, {record});
    sent += bytes * router.rate;
  }
  edged.flush();
  double in_cells = 0;
  for (const ClosedBin& bin : edged.bins) {
    for (const Cell& cell : bin.matrices.empty() ? std::vector<Cell>() : bin.matrices[0].cells)
      in_cells += 60 * cell.value;
  }
  const flows::ByteCounts bytes = edged.collector.health().bytes;
  EXPECT_EQ(bytes.received, sent);
  EXPECT_NEAR(in_cells, bytes.binned, 1e-9 * sent);
  EXPECT_NEAR(bytes.binned + bytes.unmapped + bytes.late + bytes.dropped + bytes.counted_elsewhere, sent,
              1e-9 * sent);
  EXPECT_GT(std::min({bytes.binned, bytes.unmapped, bytes.late, bytes.dropped, bytes.counted_elsewhere}), 0);
}

TEST_F(Flows, DatagramsGiveTheSameBinsTogetherAsOneByOne) {
  mapping::Rules rules;
  rules.interfaces[{ip(one.address), 1}] = rules.node_named("a");
  rules.prefixes.push_back({{ip("10.1.0.0"), 112}, rules.node_named("b")});
  rules.exporters[ip(two.address)] = rules.node_named("c");
  const flows::Options options{.mapping = std::make_shared<const mapping::Mapping>(std::move(rules))};
  Site together(options);
  Site apart(options);
  one.rate = 0;
  std::vector<std::string> payloads(200);
  std::vector<wire::Datagram> datagrams;
  for (std::string& payload : payloads) {
    if (datagrams.size() == 100) one.rate = 10;
    Router& router = random() % 2 == 0 ? one : two;
    std::vector<Elements> records(1 + random() % 20);
    for (Elements& record : records) {
      record = flow(std::string{"abd"[random() % 3], "abd"[random() % 3]}, 1 + random() % 100'000,
                    minute(5) - Duration(random() % 200'000), minute(5), {{10, 1 + random() % 2}});
    }
    payload = router.message(minute(5), records);
    apart.collector.receive(datagrams.emplace_back(datagram(payload, minute(5), router.address)));
  }
  together.collector.receive(datagrams);
  together.flush();
  apart.flush();
  for (const char* pair : {"ab", "bb", "cb", "otherb", "aother", "cother"}) {
    EXPECT_GT(apart.total(pair), 0) << pair;
    EXPECT_NEAR(together.total(pair), apart.total(pair), 1e-3) << pair;
  }
}

TEST_F(Flows, TheOrderOfArrivalWithinTheLatenessChangesNothing) {
  std::multimap<Timestamp, Elements> in_order;
  std::multimap<Timestamp, Elements> shuffled;
  for (Timestamp last = minute(1); last < minute(30); last += 500ms) {
    const Elements record = flow(std::string{"abcd"[random() % 4], "abcd"[random() % 4]},
                                 1 + random() % 100'000, last - Duration(random() % 50'000), last);
    in_order.emplace(last + 1s, record);
    shuffled.emplace(last + Duration(1000 + random() % 60'000), record);
  }
  Site other;
  for (const auto& [now, record] : in_order) site.send(one, now, {record});
  for (const auto& [now, record] : shuffled) other.send(two, now, {record});
  for (int at = 3; at < 27; ++at) {
    for (int pair = 0; pair < 16; ++pair) {
      const std::string name{"abcd"[pair / 4], "abcd"[pair % 4]};
      ASSERT_NEAR(std::stod(site.bytes(at, name)), std::stod(other.bytes(at, name)), 1) << at << name;
    }
  }
}

}  // namespace
}  // namespace lacuna::test
