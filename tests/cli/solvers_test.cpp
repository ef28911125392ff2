// The gradient-descent solvers, in each command that fits the model.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

constexpr std::string_view refits = R"(lacuna_refits_total{measure="value"})";
constexpr std::string_view rejected_refits = R"(lacuna_refits_rejected_total{measure="value"})";
constexpr std::string_view model_error = R"(lacuna_model_error_ratio{measure="value"})";

constexpr int pairs = 64;
constexpr int bins = 200;
constexpr int outage_bin = 120;
constexpr int outage_bins = 24;
constexpr int surge_bin = 180;

// Every pair rides one wave, whose whole crest falls in the outage.
double rate(int bin, int pair) {
  const double noise =
      static_cast<double>(std::hash<std::string>{}(std::to_string(bin * pairs + pair)) % 5) / 100;
  const double wave = 1 - 0.3 * std::sin(std::numbers::pi * bin / outage_bins);
  return 1000 * (pair + 20) * (wave + noise) *
         (pair == 10 && bin >= surge_bin && bin < surge_bin + 6 ? 20 : 1);
}

// Eight nodes, of which a is not heard from for two hours. Later, b -> c surges.
std::string trace(int first_bin = 0, int end_bin = bins) {
  std::string text = "time,origin,destination,value\n";
  for (int bin = first_bin; bin < end_bin; ++bin) {
    for (int pair = bin >= outage_bin && bin < outage_bin + outage_bins ? 8 : 0; pair < pairs; ++pair) {
      text += fmt::format("{},{},{},{}\n", 1'704'067'200 + 300 * bin, "abcdefgh"[pair / 8],
                          "abcdefgh"[pair % 8], rate(bin, pair));
    }
  }
  return text;
}

class Solver : public testing::TestWithParam<std::string> {
 protected:
  // Runs a command on the trace, and checks that it repeats and that this solver's fit has a say in it.
  static std::string output_of(const std::vector<std::string>& arguments, int first_bin = 0) {
    const auto with = [&](const std::string& flag, const std::string& value) {
      std::vector<std::string> line = arguments;
      line.insert(line.end(), {"-", flag, value});
      const Outcome outcome = lacuna(line, trace(first_bin));
      EXPECT_EQ(outcome.status, 0) << outcome.errors;
      return outcome.output;
    };
    const std::array others{with("--solver", "als"), with("--rank", "0")};
    std::string output = with("--solver", GetParam());
    EXPECT_TRUE(output == with("--solver", GetParam()));
    EXPECT_EQ(std::ranges::count(others, output), 0);
    return output;
  }
};

TEST_P(Solver, ReplayFindsASurge) {
  const ScratchFolder folder;
  // The tensor has a say in forecasts once it has a day to go by.
  output_of({"replay", "--events", folder / "events", "--metrics", folder / "metrics", "--scores", "-"},
            -288);
  const auto events = lines_of(read_file(folder / "events"));
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(boost::json::parse(events[0]).at("fired"), "2024-01-01T15:00:00Z");
  const std::string metrics = read_file(folder / "metrics");
  EXPECT_GT(sample(metrics, refits), 10);
  EXPECT_EQ(sample(metrics, rejected_refits), 0);
}

TEST_P(Solver, CompleteFillsAnOutageOfAnOrigin) {
  const auto rows = lines_of(output_of({"complete", "--output", "-"}));
  ASSERT_EQ(rows.size(), 1U + bins * pairs);
  for (int bin = outage_bin; bin < outage_bin + outage_bins; ++bin) {
    const std::string& row = rows[1 + pairs * bin + 1];
    EXPECT_NEAR(std::stod(row.substr(row.find(",a,b,") + 5)) / rate(bin, 1), 1, 0.1) << row;
  }
}

TEST_P(Solver, ServeGoesOnAfterAStopAsIfThereHadBeenNone) {
  const auto feed = [](const Site& site, int first_bin, int end_bin) {
    return site.daemon->post("/api/v1/measurements", trace(first_bin, end_bin)).status == 200 &&
           site.daemon->reaches("lacuna_last_bin_timestamp_seconds", 1'704'067'200 + 300.0 * (end_bin - 1));
  };
  const std::string key = fmt::format("model.solver = '{}'", GetParam());
  Site steady(key);
  steady.start();
  ASSERT_TRUE(feed(steady, 0, bins));
  ASSERT_EQ(steady.incidents().size(), 1U);
  EXPECT_GT(steady.daemon->metric(refits), 10);
  EXPECT_EQ(steady.daemon->metric(rejected_refits), 0);

  Site stopped(key);
  stopped.start();
  int next = 0;
  for (const int end : {outage_bin + 10, surge_bin + 3}) {
    ASSERT_TRUE(feed(stopped, std::exchange(next, end), end));
    ASSERT_EQ(stopped.daemon->stop(), 0);
    stopped.start();
  }
  ASSERT_TRUE(feed(stopped, next, bins));
  EXPECT_EQ(stopped.incidents(), steady.incidents());
  EXPECT_EQ(stopped.daemon->metric(refits), steady.daemon->metric(refits));
  EXPECT_EQ(stopped.daemon->metric(model_error), steady.daemon->metric(model_error));
}

INSTANTIATE_TEST_SUITE_P(Descent, Solver, testing::Values("tucker", "sgd"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace lacuna::test
