// Measured totals: the rows of a trace that have * at one end.
#include <gmock/gmock.h>
#include <boost/json/parse.hpp>

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "tests/cli/program.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;

constexpr int node_count = 5;
constexpr int first_changed_bin = 400;
constexpr int changed_bins = 12;
constexpr int start_seconds = 1'736'121'600;
constexpr double counter_factor = 1.08;

// Pair i → j carries about 1000 (i + 1) (j + 1). For an hour, node 3's exporter is silent and `change`
// multiplies each pair. Counters go on throughout, and read higher than flows do.
std::string counted_trace(const std::function<double(int, int)>& change) {
  std::mt19937_64 random(seed());
  std::normal_distribution<double> normal;
  std::string trace = "time,origin,destination,value\n";
  for (int bin = 0; bin < first_changed_bin + 4 * changed_bins; ++bin) {
    const bool is_changed = bin >= first_changed_bin && bin < first_changed_bin + changed_bins;
    const int time = start_seconds + 300 * bin;
    std::array<double, node_count> out{};
    std::array<double, node_count> in{};
    for (int origin = 0; origin < node_count; ++origin) {
      for (int destination = 0; destination < node_count; ++destination) {
        const double rate = 1000 * (origin + 1) * (destination + 1) * std::exp(0.05 * normal(random)) *
                            (is_changed ? change(origin, destination) : 1);
        out.at(origin) += rate;
        in.at(destination) += rate;
        if (!is_changed || origin != 3)
          trace += fmt::format("{},n{},n{},{:.0f}\n", time, origin, destination, rate);
      }
    }
    const auto counted = [&](double sum) { return counter_factor * sum * (1 + 0.005 * normal(random)); };
    for (int node = 0; node < node_count; ++node) {
      trace += fmt::format("{},n{},*,{:.0f}\n", time, node, counted(out.at(node)));
      trace += fmt::format("{},*,n{},{:.0f}\n", time, node, counted(in.at(node)));
    }
  }
  return trace;
}

std::vector<std::string> incidents_in(const std::string& trace) {
  return lines_of(lacuna({"replay", "-", "--events", "-"}, trace).output);
}

double burst(int origin, int destination) {
  return origin == 3 && destination == 2 ? 12 : 1;
}

TEST(MeasuredTotals, ASilentExporterRaisesNothing) {
  EXPECT_THAT(incidents_in(counted_trace([](int, int) { return 1; })), testing::IsEmpty());
}

TEST(MeasuredTotals, ADeadLinkIsOneBlackHoleThatEndsWithIt) {
  const auto found = incidents_in(counted_trace([](int origin, int) { return origin == 3 ? 0 : 1; }));
  ASSERT_EQ(found.size(), 1U) << testing::PrintToString(found);
  EXPECT_THAT(
      found[0],
      HasSubstr(R"("end":"2025-01-07T10:20:00Z","origin":"n3","destination":"*","kind":"black-hole")"));
}

TEST(MeasuredTotals, ABurstThatTwoTotalsShowIsOneIncident) {
  EXPECT_EQ(incidents_in(counted_trace(burst)).size(), 1U);
}

TEST(MeasuredTotals, CompletePutsABurstDownToItsPair) {
  const std::string filled = lacuna({"complete", "-", "-o", "-"}, counted_trace(burst)).output;
  const auto value_of = [&](const std::string& pair) {
    const std::string start = "2025-01-07T09:40:00Z," + pair + ',';
    return std::stod(filled.substr(filled.find(start) + start.size(), 20));
  };
  EXPECT_NEAR(value_of("n3,n2") / (12 * 12'000), 1, 0.2);
  EXPECT_NEAR(value_of("n3,n4") / 20'000, 1, 0.2);
  double sum = 0;
  for (int destination = 0; destination < node_count; ++destination)
    sum += value_of(fmt::format("n3,n{}", destination));
  EXPECT_NEAR(counter_factor * sum / value_of("n3,*"), 1, 0.03);
}

TEST(MeasuredTotals, TheDaemonKeepsSuchAnIncidentAndItsEstimatesAcrossARestart) {
  const ScratchFolder folder;
  const std::string config = folder.write("lacuna.toml", R"(
    listen.http = "127.0.0.1:0"
    window = { bin = "5m", lateness = "1s" }
    state.directory = "state")");
  const std::string trace = counted_trace(burst);
  constexpr int first_part_bins = first_changed_bin + changed_bins / 2;
  const std::size_t cut = trace.find(fmt::format("\n{},", start_seconds + 300 * first_part_bins)) + 1;
  {
    Server server({"serve", "--config", config});
    server.post("/api/v1/measurements", trace.substr(0, cut));
    ASSERT_TRUE(server.reaches("lacuna_bins_total", first_part_bins));
    EXPECT_EQ(server.metric("lacuna_incidents_active"), 1);
    EXPECT_EQ(server.stop(), 0);
  }
  const Server server({"serve", "--config", config});
  server.post("/api/v1/measurements", trace.substr(cut));
  ASSERT_TRUE(server.reaches("lacuna_bins_total", 3.5 * changed_bins));
  const boost::json::array incidents =
      boost::json::parse(server.get("/api/v1/incidents").body).at("incidents").as_array();
  ASSERT_EQ(incidents.size(), 1U);
  EXPECT_EQ(incidents[0].at("end"), "2025-01-07T10:20:00Z");
  const boost::json::value series = boost::json::parse(
      server.get("/api/v1/series?origin=n3&destination=n2&from=2025-01-07T10:00:00Z").body);
  EXPECT_NEAR(series.at("observed").at(0).to_number<double>() / (12 * 12'000), 1, 0.2);
}

}  // namespace
}  // namespace lacuna::test
