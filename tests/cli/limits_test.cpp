// Input past a limit, at the limit's real size, given to the real program under a cap on memory and time.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>

#include "tests/cli/caps.hpp"
#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;

// `producer` is a shell command, and need never end. A program that hits a cap ends by a signal, or says "out
// of memory".
Outcome capped(const std::string& producer, const std::string& arguments = "replay - --backend cpu") {
  const ScratchFolder folder;
  return run({"sh", "-c",
              fmt::format(R"(cd "$1" && ({}) 2>/dev/null | {} "$0" {})", producer,
                          fmt::join(under_caps(), " "), arguments),
              LACUNA_PROGRAM, folder.path()});
}

struct Excess {
  const char* name;
  std::string producer;
  const char* refusal;
  const char* arguments = "replay - --backend cpu";
};

std::ostream& operator<<(std::ostream& out, const Excess& excess) {
  return out << excess.name;
}

class Limit : public testing::TestWithParam<Excess> {};

TEST_P(Limit, IsRefusedByName) {
  const Outcome outcome = capped(GetParam().producer, GetParam().arguments);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr(GetParam().refusal));
}

std::vector<Excess> excesses() {
  const std::string rows =
      R"(printf 'time,origin,destination,value\n2024-01-01,a,b,1\n2024-01-01 00:01,a,b,1\n'; )";
  const auto endless = [](const std::string& text) { return "yes '" + text + "' | tr -d '\\n'"; };
  return {
      {"line", rows + endless("xxxxxxxx"), "longer than the limit of 32 MiB"},
      {"quoted_field", rows + "printf '\"'; yes xxxxxxxx", "the limit of 32 MiB"},
      {"fields", rows + endless(",,,,,,,,"), "limit of 2097152 fields"},
      {"json_object", R"(printf '{"a":"'; )" + endless("xxxxxxxx"), "longer than the limit"},
      {"json_nesting", endless(R"({"a":)"), "limit of 32 levels"},
      {"xml_nesting", "yes '<a>' | head -100000; yes '</a>' | head -100000", "limit of 32 levels"},
      {"xml_size", "echo '<a>'; yes '<b>some text</b>'", "limit of"},
      {"decompressed_size", "(" + rows + "yes \"$(printf %999s)\") | gzip", "more than 250 times its size"},
      {"title_rows", "yes 'A title'", "limit of 100 title rows"},
      {"nodes", rows + "seq 1 inf | sed 's/.*/2024-01-01,a&,b&,1/'", "limit of 1000000 nodes"},
      {"nodes_to_fill", rows + "seq 40000 | sed 's/.*/2024-01-01,a&,b&,1/'", "limit of 65535 nodes",
       "complete - --output - --backend cpu"},
      {"time_span", rows + "printf '9000-01-01,a,b,1\\n9000-01-01 00:01,a,b,1\\n'", "limit of 10000000 bins"},
      {"configuration_size", "yes '# a comment'", "over 16 MiB", "check-config /dev/stdin"},
      {"configuration_nesting", "printf 'a = '; yes [ | head -100000", "depth", "check-config /dev/stdin"},
      {"configuration_key_depth", "yes a. | head -1000000 | tr -d '\\n'; echo 'a = 1'", "limit of",
       "check-config /dev/stdin"},
  };
}

INSTANTIATE_TEST_SUITE_P(UnderCaps, Limit, testing::ValuesIn(excesses()));

// Rows in order of time would wait in a file.
TEST(UnderCaps, MoreValuesOutOfOrderThanMemoryHoldsAreRefused) {
  if (is_sanitized) GTEST_SKIP() << "memory is not capped under a sanitizer";
  const Outcome outcome =
      capped("echo time,origin,destination,value; echo 1700000300,a,b,1; yes 1700000000,a,b,1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("out of memory after"));
}

TEST(UnderCaps, AStrayTimeCostsNothing) {
  const ScratchFolder folder;
  const std::string trace = folder.write("trace.csv", flood_trace() + "9000-01-01T00:00:00Z,a,b,1\n");
  const Outcome outcome = capped("cat " + trace);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output, HasSubstr("a -> b"));
}

// All of these pairs would take more memory than there is.
TEST(UnderCaps, MaxPairsBoundsTheModel) {
  const ScratchFolder folder;
  const std::string config =
      folder.write("c.toml", "model = {max_pairs = 1000, backend = 'cpu', threads = 1}");
  const std::string million_pairs =
      R"(echo time,origin,destination,value; echo 2024-01-01 00:01,0,0,1; )"
      R"(awk 'BEGIN { for (i = 0; i < 1e6; i++) printf "2024-01-01,%d,%d,1\n", i / 1000, i % 1000 }')";
  const Outcome replayed = capped(million_pairs, "replay - --metrics - --config " + config);
  EXPECT_EQ(sample(replayed.output, R"(lacuna_cells_ignored_total{measure="value"})"), 999'000);
  EXPECT_THAT(replayed.errors, HasSubstr("1000 pairs (model.max_pairs)"));
  const Outcome completed = capped(million_pairs, "complete - --output - --config " + config);
  EXPECT_EQ(completed.status, 1);
  EXPECT_THAT(completed.errors, HasSubstr("limit of 1000 pairs"));
}

TEST(UnderCaps, TheDaemonRefusesWhatIsTooMuchAndKeepsAlerting) {
  Site site("model.threads = 1");
  const Server& daemon = site.start({}, under_caps());
  ASSERT_TRUE(site.feed(0, flood_bin));
  const auto answer_to = [&](const std::string& body) {
    return daemon.post("/api/v1/measurements", body).body;
  };
  const auto raw_answer_to = [&](const std::string& head) {
    const Connection client(daemon.port());
    client.send(head + "\r\n\r\n");
    return client.read_until_closed();
  };

  const std::string header = "time,origin,destination,value\n";
  std::string crowd = header;
  for (int pair = 0; pair <= 50'000; ++pair) crowd += fmt::format("2024-01-03,a{0},b{0},1\n", pair);
  EXPECT_THAT(answer_to(crowd), HasSubstr("limit of 100000 nodes"));
  EXPECT_THAT(answer_to(header + std::string((32U << 20U) + 1000, 'x')), HasSubstr("limit of 32 MiB"));
  EXPECT_THAT(answer_to(header + "9000-01-01,a,b,1\n"), HasSubstr(R"("stray":1)"));
  EXPECT_THAT(daemon.post("/api/v1/maintenance", std::string(8000, '[')).body, HasSubstr("too deep"));
  EXPECT_THAT(raw_answer_to("GET /" + std::string(9000, 'x') + " HTTP/1.1"), HasSubstr("HTTP/1.1 400"));
  EXPECT_THAT(raw_answer_to("POST /api/v1/measurements HTTP/1.1\r\nContent-Length: 134217729"),
              HasSubstr("HTTP/1.1 413"));

  {
    std::deque<Connection> idle;
    while (idle.size() < 600) idle.emplace_back(daemon.port());
    EXPECT_EQ(daemon.get("/healthz").status, 200);
    EXPECT_GE(daemon.metric(R"(lacuna_http_dropped_requests_total{reason="displaced"})"), 600 - 512);
  }

  ASSERT_TRUE(site.feed(flood_bin, flood_bin + 2));
  EXPECT_EQ(site.incidents().size(), 1U);
  EXPECT_EQ(site.measured_bins(), flood_bin + 2U);
}

}  // namespace
}  // namespace lacuna::test
