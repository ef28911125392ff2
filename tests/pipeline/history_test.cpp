#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "ingest/generator/generator.hpp"
#include "pipeline/analyser.hpp"
#include "pipeline/state/database.hpp"
#include "pipeline/state/packing.hpp"
#include "pipeline/state/reading_rows.hpp"
#include "pipeline/unmeasured.hpp"
#include "tests/support/support.hpp"

namespace lacuna::pipeline {
namespace {

using namespace std::chrono_literals;

NodeNames names_of(std::vector<std::string> names) {
  return std::make_shared<const std::vector<std::string>>(std::move(names));
}

TEST(History, KeepsMeasurementsExactAndForecastsClose) {
  std::mt19937_64 random(test::seed());
  std::lognormal_distribution<float> any(0, 8);
  std::vector<Reading> readings;
  for (const NodeId origin : {NodeId{0}, NodeId{7}, NodeId{60'000}, any_node}) {
    for (const NodeId destination : {NodeId{0}, NodeId{1}, NodeId{900}, any_node}) {
      const Pair pair{origin, destination};
      readings.push_back({pair, destination == NodeId{1} ? 0 : any(random), any(random), 0, any(random),
                          any(random), pair.is_total() ? 0.3F : 1});
    }
  }
  // A steady latency has a narrow interval, and an idle pair has no forecast.
  readings[0] = {readings[0].pair, 101.3F, 101.1F, 100.9F, 101.4F};
  readings[1] = {readings[1].pair, 5, 0, 0, 3};
  const std::vector<Reading> read = unpack_readings(packed_row_number(any_node), pack_readings(readings));
  ASSERT_EQ(read.size(), readings.size());
  for (std::size_t at = 0; at < read.size(); ++at) {
    const Reading& own = readings[at];
    EXPECT_EQ(std::tie(read[at].pair, read[at].observed), std::tie(own.pair, own.observed));
    EXPECT_EQ(read[at].low == 0, own.low == 0);
    EXPECT_NEAR(read[at].estimated_share, own.estimated_share, 0.004 * own.estimated_share);
    const float below = own.expected - own.low;
    const float above = own.high - own.expected;
    EXPECT_NEAR(read[at].expected, own.expected, std::min(own.expected / 128, below / 15));
    EXPECT_NEAR(read[at].expected - read[at].low, below, 0.07 * below);
    EXPECT_NEAR(read[at].high - read[at].expected, above, 0.07 * std::abs(above));
    EXPECT_LE(read[at].score, own.score);
    EXPECT_GE(read[at].score, 0.99F * own.score - 0.125F);
  }
}

TEST(History, AStoredBinComesBackWholeAndDamageIsNoticed) {
  ClosedBin bin = ingest::Generator({.nodes = 30}).next().value_or(ClosedBin{});
  bin.matrices.push_back({Measure::packets, {{{NodeId{1}, any_node}, 0.1, 2.5F, true, true}}});
  const std::string stored = pack_stored(bin);
  EXPECT_EQ(unpack_stored_bin(stored).matrices, bin.matrices);
  EXPECT_EQ(unpack_stored_bin(pack(bin)).matrices, bin.matrices);
  EXPECT_LT(stored.size(), 0.8 * static_cast<double>(pack(bin).size()));
  EXPECT_THROW(unpack_stored_bin(stored.substr(0, stored.size() - 1)), DamageError);
  EXPECT_THROW(unpack_stored_bin(std::string(stored).replace(stored.size() / 2, 4, "oops")), DamageError);
}

// Three nodes: a sends to b steadily, and c as the test says.
struct ThreeNodes {
  std::shared_ptr<const BinReport> add(const std::string& third, std::optional<double> rate) {
    ClosedBin bin{.index = ++last, .nodes = names_of({"a", "b", third}), .matrices = {{}}};
    bin.matrices[0].cells.push_back({{NodeId{0}, NodeId{1}}, 1000});
    if (rate) bin.matrices[0].cells.push_back({{NodeId{2}, NodeId{1}}, *rate});
    return analyser.add(bin);
  }

  void configure(const std::string& third, std::map<std::string, std::string> new_names = {}) {
    analyser.set_nodes(names_of({"a", "b", third}), std::move(new_names), grid.start_of(last));
  }

  // Calm, and then with an incident open on c.
  void begin_incident() {
    configure("c");
    for (int bin = 0; bin < 60; ++bin) add("c", 1000);
    for (int bin = 0; bin < 3; ++bin) add("c", 20'000);
  }

  std::size_t open_incidents() const { return analyser.results().view().open_incidents.size(); }

  BinGrid grid{5min};
  Store store{{}, grid};
  Analyser analyser{{.grid = grid, .model = {.threads = 1}}, &store};
  BinIndex last{};
};

float network_total(const BinReport& report) {
  return std::ranges::find(report.measures[0].readings, whole_network, &Reading::pair)->observed;
}

TEST(History, LeavesOutIdlePairsButTheirSeriesGoOn) {
  ThreeNodes net;
  std::shared_ptr<const BinReport> newest = net.add("c", 50);
  for (int bin = 0; bin < 9; ++bin) newest = net.add("c", 0);
  const SeriesName name{Measure::value, "c", "b"};
  const std::vector<SeriesPoint> stored = net.store.series(name, {BinIndex{0}, net.last});
  EXPECT_EQ(stored.size(), 2);
  const std::vector<SeriesPoint> whole = whole_series(net.store, name, {BinIndex{0}, net.last}, newest.get());
  ASSERT_EQ(whole.size(), 10);
  EXPECT_EQ(whole.front().reading.observed, 50);
  EXPECT_EQ(whole.back().reading.observed, 0);
  EXPECT_EQ(whole_series(net.store, name, {BinIndex{6}, net.last}, newest.get()).size(), 5);
}

TEST(Nodes, OneThatLeavesTheConfigurationIsRetiredWithItsIncident) {
  ThreeNodes net;
  net.begin_incident();
  ASSERT_EQ(net.open_incidents(), 1);
  net.configure("d");
  EXPECT_EQ(network_total(*net.add("d", 1000)), 2000);
  EXPECT_EQ(net.open_incidents(), 0);
}

TEST(Nodes, OneThatIsRenamedKeepsItsModelIncidentAndHistory) {
  ThreeNodes net;
  net.begin_incident();
  net.configure("d", {{"c", "d"}});
  const auto report = net.add("d", 20'000);
  EXPECT_EQ(network_total(*report), 21'000);
  EXPECT_EQ(report->measures[0].model.pairs, 2);
  EXPECT_EQ(whole_series(net.store, {Measure::value, "d", "b"}, {BinIndex{0}, net.last}, report.get()).size(),
            64);
  ASSERT_EQ(net.open_incidents(), 1);
  for (int bin = 0; bin < 6; ++bin) net.add("d", 1000);
  EXPECT_EQ(net.open_incidents(), 0);
  EXPECT_EQ(net.store.incidents({}).size(), 1);
}

}  // namespace
}  // namespace lacuna::pipeline
