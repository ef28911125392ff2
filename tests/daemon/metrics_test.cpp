#include <gmock/gmock.h>

#include "daemon/metrics/analysis_metrics.hpp"
#include "tests/support/client.hpp"

namespace lacuna::daemon {
namespace {

using test::sample;

// Pair (i, j) carries 100·i + j, and every origin has a total.
pipeline::BinReport report_of(std::uint32_t nodes) {
  NodeTable table;
  pipeline::MeasureReport measure;
  for (std::uint32_t origin = 0; origin < nodes; ++origin) {
    table.intern("n" + std::to_string(origin));
    measure.readings.push_back({.pair = {NodeId{origin}, any_node}, .expected = 1});
    for (std::uint32_t destination = 0; destination < nodes; ++destination) {
      const auto rate = static_cast<float>(100 * origin + destination);
      measure.readings.push_back(
          {.pair = {NodeId{origin}, NodeId{destination}}, .observed = rate, .expected = rate});
    }
  }
  return {.nodes = table.names(), .measures = {measure}, .threshold = 6};
}

std::string scrape(const pipeline::LiveResults& results, MetricsOptions options = {}) {
  Exposition metrics;
  expose_analysis(metrics, results.view(), {}, kernels::Backend::cpu, options);
  return std::move(metrics).text();
}

std::string series(const std::string& origin, const std::string& destination) {
  return R"(lacuna_traffic_observed{measure="value",origin=")" + origin + R"(",destination=")" + destination +
         "\"}";
}

TEST(Metrics, StartAtZero) {
  const std::string text = scrape(pipeline::LiveResults());
  EXPECT_EQ(sample(text, "lacuna_incidents_active"), 0);
  EXPECT_EQ(sample(text, R"(lacuna_incidents_total{kind="black-hole"})"), 0);
  EXPECT_EQ(sample(text, R"(lacuna_backend_info{backend="cpu"})"), 1);
}

TEST(Metrics, NameTheCpuOnceTheGpuHasFailed) {
  // A failure of the graph kernels alone leaves the fit on the GPU.
  for (const auto& [fitted_on, backend] :
       {std::pair(kernels::Backend::cuda, "cuda"), std::pair(kernels::Backend::cpu, "cpu")}) {
    pipeline::BinReport report = report_of(1);
    report.measures[0].model.device_failures = 1;
    report.measures[0].model.backend = fitted_on;
    Exposition metrics;
    expose_analysis(metrics, {std::make_shared<const pipeline::BinReport>(report)}, {},
                    kernels::Backend::cuda, {});
    EXPECT_EQ(
        sample(std::move(metrics).text(), std::string("lacuna_backend_info{backend=\"") + backend + "\"}"),
        1);
  }
}

TEST(Metrics, FollowAnIncidentFromOpenToClosed) {
  pipeline::LiveResults results;
  Incident incident{.id = 7, .origin = "a\"b\n", .destination = "*", .score = 9};
  const std::string score =
      R"(lacuna_incident_score{id="7",kind="surge",severity="warning",measure="value",origin="a\"b\n",destination="*"})";
  const auto post = [&](IncidentEvent::Change change) {
    results.update(std::vector<IncidentEvent>{{change, incident}});
  };
  post(IncidentEvent::Change::opened);
  post(IncidentEvent::Change::continued);
  EXPECT_EQ(sample(scrape(results), "lacuna_incidents_active"), 1);
  EXPECT_EQ(sample(scrape(results), score), 9);

  incident.end = Timestamp();
  post(IncidentEvent::Change::resolved);
  EXPECT_EQ(sample(scrape(results), "lacuna_incidents_active"), 0);
  EXPECT_EQ(sample(scrape(results), score), std::nullopt);
  EXPECT_EQ(sample(scrape(results), R"(lacuna_incidents_total{kind="surge"})"), 1);
}

TEST(Metrics, KeepTheAnomalousTheTotalsAndTheBusiestUnderTheCap) {
  pipeline::BinReport report = report_of(20);
  report.measures[0].readings[2].score = 10;  // n0 to n1, among the smallest
  pipeline::LiveResults results;
  results.update(std::make_shared<const pipeline::BinReport>(report), 0);
  const std::string text = scrape(results, {.max_series = 300});

  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find("\nlacuna_traffic_", at + 1)) != std::string::npos;) ++count;
  EXPECT_EQ(count, 300U);
  EXPECT_EQ(sample(text, "lacuna_omitted_series"), 420 * 6 - 300);
  EXPECT_EQ(sample(text, series("n0", "n1")), 1);
  EXPECT_EQ(sample(text, series("n19", "n19")), 1919);
  EXPECT_EQ(sample(text, series("n0", "*")), 0);
  EXPECT_EQ(sample(text, series("n0", "n2")), std::nullopt);
}

}  // namespace
}  // namespace lacuna::daemon
