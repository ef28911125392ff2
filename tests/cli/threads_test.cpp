// Inputs that are large enough to be shared between cores.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;

TEST(Threads, ResultsDoNotDependOnTheirNumber) {
  const std::string trace =
      lacuna({"generate", "--nodes", "36", "--duration", "10h", "--incidents-per-day", "10"}).output;
  for (const auto& [command, flag] :
       {std::pair{"replay", "--scores"}, {"replay", "--report"}, {"complete", "--output"}}) {
    const auto output = [&](const char* threads) {
      return lacuna({command, "-", flag, "-", "--backend", "cpu", "--threads", threads}, trace).output;
    };
    const std::string alone = output("1");
    EXPECT_GT(alone.size(), 10'000U);
    EXPECT_TRUE(alone == output("3")) << command << ' ' << flag;
  }
}

// Priming writes a checkpoint every 64 bins, from a copy of the model, while the next bins are analysed.
TEST(Threads, NorDoesWhatADaemonLearnsWhileItWritesCheckpoints) {
  const std::string trace = lacuna({"generate", "--nodes", "56", "--duration", "7h"}).output;
  const std::size_t last_bin = trace.find("2025-01-06T06:55:00Z");
  const auto matrix = [&](int threads) {
    const Site site(fmt::format("window.length = '6h'\nmodel.rank = 2\nmodel.threads = {}", threads));
    std::vector<std::string> arguments = site.arguments();
    arguments.insert(arguments.end(), {"--prime", site.folder.write("trace.csv", trace.substr(0, last_bin))});
    const Server daemon(arguments);
    daemon.post("/api/v1/measurements", "time,origin,destination,value\n" + trace.substr(last_bin));
    EXPECT_TRUE(daemon.reaches("lacuna_last_bin_timestamp_seconds", 1'736'146'500));
    return daemon.get("/api/v1/matrix").body;
  };
  const std::string alone = matrix(1);
  EXPECT_GT(alone.size(), 50'000U);
  EXPECT_TRUE(alone == matrix(3));
}

// Only the first 256 KiB of a table are read in turn. With CR as its line end, all of it is.
TEST(Threads, ALongTableReadsAsItWouldInTurn) {
  std::string trace = "time,origin,destination,value,note\n";
  const std::string filler(200, 'x');
  for (int row = 0; row < 100'000; ++row) {
    const int time = 1'700'000'100 + 300 * (row / 100);
    // Late rows bring a new node, a first decimal mark, a repeated header, and rows inside quotes.
    const std::string origin = row > 70'000 && row % 100 == 7 ? "late" : "a";
    const std::string value = fmt::format("{}{}", 1000 + row % 17, row > 80'000 ? ".5" : "");
    trace += fmt::format("{},{},n{},{},", time, origin, row % 100, value);
    if (row == 60'000) {
      trace += '"';
      for (int line = 0; line < 40'000; ++line) trace += fmt::format("\n{},a,n1,5,", time);
      trace += "\"\ntime,origin,destination,value,note\n";
    } else {
      trace += filler + '\n';
    }
  }
  const std::vector<std::string> complete{"complete", "-", "-o", "-", "--rank", "0", "--threads", "3"};
  std::string in_turn = trace;
  std::ranges::replace(in_turn, '\n', '\r');
  const Outcome outcome = lacuna(complete, trace);
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_TRUE(outcome.output == lacuna(complete, in_turn).output);

  const auto lines = std::ranges::count(trace, '\n');
  EXPECT_THAT(lacuna(complete, trace + "1700299800,a,n1,-1,\n").errors,
              HasSubstr(fmt::format(":{}: the value", lines + 1)));
  EXPECT_THAT(lacuna(complete, trace + "1700299800,a,n99,1,\n").errors,
              HasSubstr(fmt::format("after the one at standard input:{};", lines)));
}

}  // namespace
}  // namespace lacuna::test
