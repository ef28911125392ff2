// Flows through the real program: from recordings, and live from real exporters.
#include <gmock/gmock.h>

#include <map>

#include "pipeline/state/packing.hpp"
#include "pipeline/state/store.hpp"
#include "tests/cli/program.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr std::string_view two_nodes =
    "node = [{name = 'a', prefixes = ['10.0.0.0/16']}, {name = 'b', prefixes = ['10.1.0.0/16']}]\n";

// Every ten seconds, 10,000 bytes that flowed in the last 30.
std::vector<Frame> exports(std::uint32_t count) {
  std::vector<Frame> frames;
  for (std::uint32_t sent = 0; sent < count; ++sent) {
    const Header header{sent, 0, new_year + 10s * sent, 3'600'000 + 10'000 * sent};
    const V5Record record{
        .bytes = 10'000, .first_ms = header.uptime_ms - 30'000, .last_ms = header.uptime_ms};
    frames.push_back(export_frame(netflow5(header, {record}), header.time));
  }
  return frames;
}

TEST(FlowRecordings, CompleteAddsUpToTheCapture) {
  const ScratchFolder folder;
  const std::vector<Frame> all = exports(40);
  const std::vector<Frame> excerpt{all[0], all[25], all[39]};
  for (const std::vector<Frame>& frames : {exports(1), excerpt, all}) {
    const Outcome outcome = lacuna(
        {"complete", "-", "--output", "-", "--config", folder.write("c.toml", two_nodes)}, pcap(frames));
    double bytes = 0;
    for (const std::string& row : lines_of(outcome.output)) {
      if (row.ends_with(",bytes")) bytes += 60 * std::stod(row.substr(row.find(",a,b,") + 5));
    }
    EXPECT_NEAR(bytes, 10'000 * frames.size(), 1e-6) << outcome.errors << outcome.output;
  }
}

TEST(FlowRecordings, ReplayCountsRecordsAndLeavesOutAStray) {
  std::vector<Frame> frames = exports(200);
  frames[100].time += std::chrono::years(9);
  const Outcome outcome = lacuna({"replay", "-", "--metrics", "-"}, pcapng(frames));
  EXPECT_EQ(sample(outcome.output, "lacuna_flow_records_total"), 199);
  EXPECT_EQ(sample(outcome.output, "lacuna_incidents_active"), 0);
  EXPECT_THAT(outcome.errors, HasSubstr("1 records whose times are months from the rest"));
  EXPECT_THAT(outcome.errors, HasSubstr("picked: 10.0.0.0/24, 10.1.0.0/24"));
  EXPECT_EQ(sample(lacuna({"replay", "-", "--metrics", "-"}, flood_trace(0, 5)).output,
                   "lacuna_flow_records_total"),
            0);
}

TEST(FlowRecordings, ALogThatLacksWhatTheRulesNeedSaysWhich) {
  const ScratchFolder folder;
  const std::string config =
      folder.write("c.toml", "node = [{name = 'a', exporters = ['192.0.2.1'], next_hops = ['192.0.2.1']}]");
  const Outcome outcome = lacuna(
      {"complete", "-", "--output", "-", "--config", config},
      "firstSeen,duration,srcAddr,dstAddr,packets,bytes\n2024-01-01 00:00:01,1,10.0.0.1,10.1.0.1,1,60\n");
  EXPECT_THAT(outcome.errors, HasSubstr("no next hop"));
  EXPECT_THAT(outcome.errors, HasSubstr("no router address"));
  EXPECT_THAT(outcome.output, testing::Not(HasSubstr("other,other")));
}

TEST(FlowRecordings, KindsOfInputDoNotMix) {
  const ScratchFolder folder;
  const Outcome outcome =
      lacuna({"replay", folder.write("a", pcap(exports(3))), folder.write("b", flood_trace(0, 5))});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("is not a capture"));
}

// One exporter's traffic, and what it adds up to for each pair.
struct Traffic {
  static constexpr int packets = 300;

  Traffic() {
    std::vector<Frame> frames;
    const Timestamp now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    for (int packet = 0; packet < packets; ++packet) {
      const int origin = packet % 2;
      const int destination = packet % 3 == 0 ? 1 : 0;
      const int size = 60 + packet * 37 % 1400;
      frames.push_back({ethernet(tcp_packet(fmt::format("10.{}.0.{}", origin, 1 + packet % 5),
                                            fmt::format("10.{}.1.1", destination), size)),
                        now});
      bytes[{"ab"[origin], "ab"[destination]}] += size;
    }
    // sfprobe never sends its last, unfilled datagram, so traffic of no interest comes last.
    frames.insert(frames.end(), 30, {ethernet(tcp_packet("203.0.113.1", "203.0.113.2", 200)), now});
    capture = pcap(frames);
  }

  std::string capture;
  std::map<std::string, double> bytes;
};

class LiveExporter : public testing::TestWithParam<std::string> {
 protected:
  std::vector<std::string> command(const std::string& program, const std::string& capture) const {
    const std::string collector = fmt::format("127.0.0.1:{}", port);
    if (GetParam() != "sflow") {
      return {program, "-d",      "-r", capture,        "-a", "-v",  GetParam(),
              "-n",    collector, "-p", folder / "pid", "-c", "none"};
    }
    return {program, "-f",
            folder.write("pmacctd.conf", fmt::format("pcap_savefile: {}\nplugins: sfprobe\nsampling_rate: 1\n"
                                                     "sfprobe_receiver: {}\nsfprobe_agentip: 127.0.0.1\n",
                                                     capture, collector))};
  }

  ScratchFolder folder;
  std::uint16_t port = free_port();
};

// One wide bin takes it all. Stopping the daemon closes that bin, and the next run shows it.
TEST_P(LiveExporter, GivesTheMatrixThatWasSent) {
  const auto programs = find_peers({GetParam() == "sflow" ? "pmacctd" : "softflowd"});
  if (programs.empty()) return;
  const std::string& program = programs.begin()->second;
  const Traffic traffic;
  const std::string config = folder.write(
      "c.toml",
      fmt::format("{}listen = {{flows = ['127.0.0.1:{}'], http = '127.0.0.1:0'}}\nmodel.backend = 'cpu'\n"
                  "window.bin = '1d'\nstate.directory = 'state'\n",
                  two_nodes, port));
  double total = 0;
  for (const auto& [pair, bytes] : traffic.bytes) total += bytes;
  {
    Server daemon({"serve", "--config", config});
    const Outcome sent = run(command(program, folder.write("traffic.pcap", traffic.capture)));
    ASSERT_TRUE(daemon.reaches("lacuna_flow_open_bytes", total))
        << sent.errors << daemon.get("/metrics").body;
    ASSERT_EQ(daemon.stop(), 0);
  }
  // The day is not over, so the stop has left its bin in the journal.
  pipeline::Store store({.directory = folder / "state"}, {.width = 24h});
  std::map<std::string, double> counted;
  for (const auto& [key, size] : store.part_sizes(pipeline::journal_prefix)) {
    const ClosedBin bin = pipeline::unpack_bin(store.part(key).value_or(""));
    for (const auto& [measure, cells] : bin.matrices) {
      if (measure != Measure::bytes) continue;
      for (const auto& cell : cells)
        counted[fmt::format("{}{}", name_of(bin.nodes, cell.pair.origin),
                            name_of(bin.nodes, cell.pair.destination))] += 86'400 * cell.value;
    }
  }
  for (const auto& [pair, bytes] : traffic.bytes) EXPECT_NEAR(counted[pair], bytes, 1e-5 * bytes) << pair;
}

INSTANTIATE_TEST_SUITE_P(Peers, LiveExporter, testing::Values("5", "9", "10", "sflow"));

}  // namespace
}  // namespace lacuna::test
