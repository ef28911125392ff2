#include <gtest/gtest.h>
#include <boost/json/parse.hpp>

#include <sstream>

#include "tests/cli/program.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/datagram.hpp"

namespace lacuna::test {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

json::value inspect(const std::string& input, std::vector<std::string> arguments = {"-"}) {
  arguments.insert(arguments.begin(), {"inspect", "--json"});
  const Outcome outcome = lacuna(arguments, input);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  return json::parse(outcome.output);
}

std::string totals(const json::value& report) {
  const auto number = [&](const char* key) { return report.at(key).as_int64(); };
  return fmt::format("{},{},{},{}", number("flow_records"), number("bytes"), number("packets"),
                     number("scaled_bytes"));
}

std::string codes(const json::value& holder) {
  std::string text;
  for (const json::value& finding : holder.at("findings").as_array()) {
    text.append(text.empty() ? "" : " ").append(finding.at("code").as_string());
    EXPECT_FALSE(finding.at("advice").as_string().empty());
  }
  return text;
}

// 75 MB in a minute, from interface 1 to 2.
std::string healthy_capture() {
  return pcap({export_frame(netflow5({}, {{.bytes = 25'000}}, 1000)),
               export_frame(netflow5({1, 0, new_year + 1min}, {{.bytes = 50'000}}, 1000), new_year + 1min)});
}

TEST(Inspect, VendorCapturesGiveTheirExpectedTotals) {
  const auto expected = outside_data("captures/expected.csv");
  if (!expected) GTEST_SKIP() << "the vendor captures are absent";
  const std::vector<std::string> rows = lines_of(read_file(*expected));
  ASSERT_GT(rows.size(), 1);
  for (std::size_t row = 1; row < rows.size(); ++row) {
    std::istringstream stream(rows[row]);
    std::vector<std::string> fields;
    for (std::string field; std::getline(stream, field, ',');) fields.push_back(field);
    const json::value report = inspect("", {expected->parent_path() / fields.at(0)});
    EXPECT_EQ(totals(report),
              fmt::format("{},{},{},{}", fields.at(2), fields.at(3), fields.at(4), fields.at(5)))
        << fields[0];
    EXPECT_EQ(report.at("malformed"), 0) << fields[0];
  }
}

TEST(Inspect, ShowsAPersonTheInterfacesAndTheirRates) {
  EXPECT_EQ(lacuna({"inspect", "-"}, healthy_capture()).output,
            "1 exporter: 2 flow records, 2 packets, 75 kB (75 MB once scaled)\n"
            "\n"
            "192.0.2.1  NetFlow v5, engine 0\n"
            "  heard      2024-01-01T00:00:00Z to 2024-01-01T00:01:00Z\n"
            "  sent       2 datagrams\n"
            "  flows      2 flow records, 2 packets, 75 kB (75 MB once scaled)\n"
            "  traffic    10 Mbit/s\n"
            "  sampling   1 in 1000 (announced)\n"
            "  has        IPv4, interfaces\n"
            "  delay      up to 0 s from first packet to arrival\n"
            "  interface            in           out   sampling\n"
            "  1             10 Mbit/s             -   1 in 1000\n"
            "  2                     -     10 Mbit/s   -\n");
}

TEST(Inspect, FindsWhatIsWrongWithEachExporter) {
  const Elements times{{22, 3'600'000}, {21, 3'600'000}};
  const auto v9 = [](std::uint32_t sequence = 0) { return Message(9, {.sequence = sequence}); };
  const std::vector<std::pair<std::string, std::vector<std::string>>> exporters{
      {"no_rate", {netflow5({}, {{}})}},
      {"missing_template", {v9().data(256, {flow_of(1)}).bytes()}},
      {"implausible_rate no_times", {v9().flows(256, {flow_of(1, {{34, 0x64000000}})}).bytes()}},
      {"late_rate",
       {v9().flows(256, {flow_of(1, times)}).bytes(), v9(1).options(300, 1, {{{1, 0}, {34, 10}}}).bytes()}},
      {"unknown_sampler no_times both_directions",
       {v9().flows(256, {flow_of(1, {{48, 4}, {61, 0}}), flow_of(1, {{48, 4}, {61, 1}})}).bytes()}},
      {"malformed loss",
       {netflow5({}, {{}}, 1), netflow5({}, {{}}).substr(0, 30), netflow5({.sequence = 9}, {{}}, 1)}},
      {"restarts", {netflow5({.sequence = 900}, {{}}, 1), netflow5({.uptime_ms = 9}, {}, 1)}},
      {"duplicates", {netflow5({}, {{}}, 1), netflow5({}, {{}}, 1)}},
      {"clock_skew late_records", {netflow5({.time = new_year + 6h}, {{.first_ms = 1'800'000}}, 1)}},
      {"no_times no_addresses no_packets", {v9().flows(256, {{{1, 100}, {34, 1}}}).bytes()}},
      {"no_times no_bytes no_traffic",
       {v9().flows(256, {between("10.0.0.1", "10.1.0.1", {{34, 1}})}).bytes()}},
      {"impossible_records", {netflow5({}, {{}, {.bytes = 4'000'000'000}}, 1)}},
      {"no_traffic", {sflow({}, "0.0.0.0", {})}}};
  std::vector<Frame> frames{export_frame("no export")};
  for (std::size_t index = 0; index < exporters.size(); ++index) {
    for (const std::string& payload : exporters[index].second) {
      frames.push_back(export_frame(payload, new_year, fmt::format("192.0.2.{}", index)));
    }
  }
  const json::value report = inspect(pcap(frames));
  EXPECT_EQ(codes(report), "skipped_datagrams");
  for (std::size_t index = 0; index < exporters.size(); ++index) {
    EXPECT_EQ(codes(report.at("exporters").at(index).at("feeds").at(0)), exporters[index].first);
  }
  EXPECT_NE(lacuna({"inspect", "-"}, pcap(frames)).output.find("would be 100."), std::string::npos);
  EXPECT_EQ(codes(inspect(pcap(frames, 1, 44))), "truncated_capture no_exports");
}

TEST(Inspect, ReadsSeveralInputsAsOneStreamWithTheConfiguredRates) {
  const ScratchFolder folder;
  const std::vector<std::string> arguments{
      folder.write("a.pcap", pcap({export_frame(Message(10).define(256, flow_of(0)).bytes())})),
      folder.write("b.pcapng", pcapng({export_frame(Message(10).data(256, {flow_of(100)}).bytes())})),
      folder.write("c.csv", "ts,sa,da,ipkt,ibyt,ra\n2024-01-01 00:00:00,10.0.0.1,10.1.0.1,2,7,192.0.2.2\n"),
      "--config",
      folder.write("lacuna.toml", "[[exporter]]\naddress = \"192.0.2.2\"\nsampling_rate = 1000\n")};
  const json::value report = inspect("", arguments);
  EXPECT_EQ(totals(report), "2,107,3,7100");
  EXPECT_EQ(report.at("exporters").as_array().size(), 2);
}

TEST(Inspect, RefusesOtherFilesAndBadUsage) {
  const Outcome trace = lacuna({"inspect", "-"}, flood_trace(0, 1));
  EXPECT_EQ(trace.status, 1);
  EXPECT_NE(trace.errors.find("standard input: it is no pcap"), std::string::npos);
  EXPECT_NE(lacuna({"inspect", "-"}, R"({"bytes": NaN})").errors.find("standard input:1: "),
            std::string::npos);
  EXPECT_EQ(lacuna({"inspect"}).status, 2);
  EXPECT_EQ(lacuna({"inspect", "--listen", "nowhere"}).status, 2);
  EXPECT_EQ(lacuna({"inspect", "a.pcap", "--listen", "127.0.0.1:0"}).status, 2);
}

TEST(Inspect, ListensUntilItIsInterrupted) {
  const std::uint16_t port = free_port();
  Process listener(lacuna_command({"inspect", "--json", "--listen", fmt::format("127.0.0.1:{}", port)}));
  ASSERT_TRUE(listener.says("until Ctrl-C"));
  send_datagram(port, netflow5({}, {{.bytes = 7}}, 10));
  listener.signal(SIGINT);
  ASSERT_EQ(listener.wait(), 0);
  EXPECT_EQ(totals(json::parse(listener.output())), "1,7,1,70");
}

}  // namespace
}  // namespace lacuna::test
