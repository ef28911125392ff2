#include <gmock/gmock.h>
#include <boost/json/parse.hpp>

#include "tests/cli/program.hpp"

namespace lacuna::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

std::size_t files_in(const ScratchFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST(Usage, MistakesExitWithTwo) {
  for (const std::vector<std::string>& arguments :
       std::vector<std::vector<std::string>>{{},
                                             {"frobnicate"},
                                             {"replay"},
                                             {"replay", "-", "--rank", "65"},
                                             {"replay", "-", "--backend", "gpu"},
                                             {"replay", "-", "--bin", "5"},
                                             {"replay", "-", "--listen", "9730"},
                                             {"complete", "-"},
                                             {"serve"}}) {
    const Outcome outcome = lacuna(arguments);
    EXPECT_EQ(outcome.status, 2) << testing::PrintToString(arguments);
    EXPECT_NE(outcome.errors, "");
    EXPECT_EQ(outcome.output, "");
  }
  EXPECT_EQ(lacuna({"replay", "--help"}).status, 0);
}

TEST(Replay, FindsAFloodAndWritesEveryOutput) {
  const ScratchFolder folder;
  const Outcome outcome = lacuna({"replay", "-", "--backend", "cpu", "--events", folder / "events",
                                  "--scores", folder / "scores", "--metrics", folder / "metrics"},
                                 flood_trace());
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output, HasSubstr("a -> b"));

  const auto events = lines_of(read_file(folder / "events"));
  ASSERT_EQ(events.size(), 1U);
  const boost::json::object incident = boost::json::parse(events[0]).as_object();
  EXPECT_EQ(incident.at("fired"), "2024-01-03T00:00:00Z");
  EXPECT_EQ(incident.at("end"), "2024-01-03T01:00:00Z");
  EXPECT_EQ(incident.at("origin"), "a");
  EXPECT_EQ(incident.at("destination"), "b");
  EXPECT_EQ(incident.at("kind"), "surge");
  EXPECT_NEAR(incident.at("observed").to_number<double>(), 40'000, 1500);
  EXPECT_NEAR(incident.at("expected").to_number<double>(), 2000, 200);

  const auto scores = lines_of(read_file(folder / "scores"));
  EXPECT_EQ(scores.at(0), "time,origin,destination,score");
  EXPECT_THAT(scores, Contains(StartsWith("2024-01-03T00:00:00Z,a,b,")));

  const std::string metrics = read_file(folder / "metrics");
  EXPECT_EQ(sample(metrics, "lacuna_bins_total"), flood_trace_bins);
  EXPECT_EQ(sample(metrics, "lacuna_incidents_active"), 0);
  EXPECT_EQ(sample(metrics, R"(lacuna_incidents_total{kind="surge"})"), 1);
}

TEST(Replay, LeavesAnIncidentOpenAtTheEnd) {
  const Outcome outcome = lacuna({"replay", "-", "--events", "-"}, flood_trace(0, flood_bin + 3));
  EXPECT_TRUE(boost::json::parse(outcome.output).at("end").is_null());
}

TEST(Replay, NamesABadLineAndLeavesOutputsAlone) {
  const ScratchFolder folder;
  const auto trace = folder.write("trace.csv", flood_trace(0, 2) + "2024-01-01T00:10:00Z,a,b,lots\n");
  const auto events = folder.write("events", "from before");
  const Outcome outcome = lacuna({"replay", trace, "--events", events, "--scores", folder / "scores"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, testing::AllOf(HasSubstr("trace.csv:20: "), HasSubstr("lots")));
  EXPECT_EQ(read_file(events), "from before");
  EXPECT_EQ(files_in(folder), 2U);
}

TEST(Replay, TheMetricsShowTheLastBinWhateverElseIsWritten) {
  const auto traffic = [](const std::string& other_output) {
    auto lines =
        lines_of(lacuna({"replay", "-", "--metrics", "-", other_output, "/dev/null"}, flood_trace()).output);
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("lacuna_traffic_"); });
    return lines;
  };
  const auto with_every_reading = traffic("--scores");
  EXPECT_THAT(with_every_reading, testing::Contains(HasSubstr(R"(origin="a",destination="b")")));
  EXPECT_EQ(traffic("--events"), with_every_reading);
}

TEST(Replay, WritesNoOutputIfOneCannotBeWritten) {
  const ScratchFolder folder;
  const Outcome outcome =
      lacuna({"replay", "-", "--events", folder / "events", "--metrics", "/dev/full"}, flood_trace(0, 9));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("cannot write /dev/full: No space left on device"));
  EXPECT_EQ(files_in(folder), 0U);
}

TEST(Replay, WillNotOverwriteItsInput) {
  const ScratchFolder folder;
  const auto trace = folder.write("trace.csv", flood_trace(0, 9));
  EXPECT_EQ(lacuna({"replay", trace, "--scores", folder / "." / "trace.csv"}).status, 2);
  EXPECT_EQ(read_file(trace), flood_trace(0, 9));
}

TEST(Replay, SaysWhenThereIsNoGpu) {
  Process replay(lacuna_command({"replay", "-", "--backend", "cuda"}), flood_trace(0, 9),
                 {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(replay.wait(), 1);
  EXPECT_THAT(replay.errors(), HasSubstr("needs a GPU"));
}

TEST(Replay, ServesMetricsWhileItPlays) {
  const ScratchFolder folder;
  Server replay(
      {"replay", folder.write("trace.csv", flood_trace()), "--listen", "127.0.0.1:0", "--speed", "1500"});
  ASSERT_TRUE(replay.reaches("lacuna_bins_total", 3));
  EXPECT_LT(replay.metric("lacuna_bins_total"), flood_trace_bins);
}

TEST(Complete, FillsAGapAndKeepsMeasuredValues) {
  const std::string trace = flood_trace(0, 50) + "2024-01-01T04:15:00Z,\"=x,y\",a,0.123456789012\n";
  const Outcome outcome = lacuna({"complete", "-", "--output", "-"}, trace);
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const auto rows = lines_of(outcome.output);
  EXPECT_EQ(rows.size(), 1 + 52 * 10U);
  EXPECT_EQ(rows.at(0), "time,origin,destination,value,estimated,low,high");
  EXPECT_THAT(rows, Contains(StartsWith("2024-01-01T04:15:00Z,\"'=x,y\",a,0.123456789012,0,")));

  const std::string gap = "2024-01-01T04:10:00Z,a,b,";
  const std::string filled = outcome.output.substr(outcome.output.find(gap) + gap.size(), 20);
  EXPECT_NEAR(std::stod(filled), 2000, 100);
  EXPECT_THAT(filled, HasSubstr(",1,"));
}

TEST(CheckConfig, AcceptsOrNamesTheLine) {
  const ScratchFolder folder;
  EXPECT_EQ(lacuna({"check-config", folder.write("good.toml", "[window]\nbin = '5m'")}).status, 0);
  const Outcome bad = lacuna({"check-config", folder.write("bad.toml", "[window]\nbins = '5m'")});
  EXPECT_EQ(bad.status, 1);
  EXPECT_THAT(bad.errors, HasSubstr("bad.toml:2: unknown key 'window.bins'; did you mean 'window.bin'?"));
  EXPECT_THAT(lacuna({"check-config", folder / "absent.toml"}).errors, HasSubstr("absent.toml"));
}

TEST(Serve, TurnsPostedMeasurementsIntoAnIncident) {
  const ScratchFolder folder;
  Server daemon(
      {"serve", "--config", folder.write("c.toml", "listen.http = '127.0.0.1:0'\nwindow.bin = '5m'")});
  EXPECT_THAT(daemon.get("/metrics").content_type, HasSubstr("version=0.0.4"));
  EXPECT_EQ(daemon.metric("lacuna_incidents_active"), 0);

  const Reply refused = daemon.post("/api/v1/measurements", flood_trace(0, 1) + "never,a,b,1\n");
  EXPECT_EQ(refused.status, 400);
  EXPECT_THAT(refused.body, HasSubstr(":11: "));

  const Reply taken = daemon.post("/api/v1/measurements", flood_trace(0, flood_bin + 4));
  EXPECT_EQ(boost::json::parse(taken.body).at("accepted"), 9 * (flood_bin + 4));
  const Reply late =
      daemon.post("/api/v1/measurements",
                  R"({"time": "2024-01-02T23:00:00Z", "origin": "a", "destination": "b", "value": 1})");
  EXPECT_EQ(boost::json::parse(late.body).at("late"), 1);
  EXPECT_TRUE(daemon.reaches("lacuna_incidents_active", 1));
  EXPECT_EQ(daemon.stop(), 0);
}

}  // namespace
}  // namespace lacuna::test
