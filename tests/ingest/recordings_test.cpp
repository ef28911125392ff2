#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/error.hpp"
#include "ingest/recordings/capture_reader.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "ingest/recordings/fragments.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

struct Captured {
  Lines datagrams;
  recordings::CaptureCounts counts;
};

Captured read_capture(const std::string& bytes) {
  text::File input = text::File::from_memory("test.pcap", seed_fuzzer("recording", bytes));
  EXPECT_TRUE(recordings::is_capture(input));
  recordings::CaptureReader reader(input);
  Captured captured;
  while (const auto next = reader.next()) {
    captured.datagrams.push_back(to_string(next->source) + " " +
                                 std::to_string((next->arrival - new_year).count()) + " " +
                                 std::string(next->payload.begin(), next->payload.end()));
  }
  captured.counts = reader.counts();
  return captured;
}

std::vector<wire::LoggedFlow> read_log(const std::string& log) {
  text::File input = text::File::from_memory("log", seed_fuzzer("recording", log));
  EXPECT_TRUE(recordings::is_flow_log(input));
  recordings::FlowLogReader reader(input);
  std::vector<wire::LoggedFlow> flows;
  while (const auto next = reader.next()) flows.push_back(*next);
  return flows;
}

// Exporter, ends and next hop | first, last and arrival | bytes, packets, rate | AS, interfaces, ports,
// protocol, flags
Lines describe(const std::vector<wire::LoggedFlow>& flows) {
  Lines lines;
  for (const auto& [exporter, arrival, flow, observer, sampled_apart] : flows) {
    std::string& line = lines.emplace_back();
    for (const auto address : {exporter, flow.source, flow.destination, flow.next_hop})
      line += to_string(address) + " ";
    const auto add = [&](std::initializer_list<std::int64_t> numbers) {
      line += "|";
      for (const std::int64_t number : numbers) line.append(" ").append(std::to_string(number));
    };
    add({(flow.first - new_year).count(), (flow.last - new_year).count(), (arrival - new_year).count()});
    add({static_cast<std::int64_t>(flow.bytes), static_cast<std::int64_t>(flow.packets),
         static_cast<std::int64_t>(flow.sampling_rate)});
    add({flow.source_as, flow.destination_as, flow.input_interface, flow.output_interface, flow.source_port,
         flow.destination_port, flow.protocol, flow.tcp_flags});
  }
  return lines;
}

std::string refusal(const auto& read, const std::string& input) {
  try {
    read(input);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no refusal";
}

TEST(Captures, OfEveryLinkTypeInBothFormats) {
  const std::string packet = ip_packet("192.0.2.1", "192.0.2.99", 17, udp("export"));
  const std::vector<std::pair<std::uint16_t, std::string>> links{
      {1, ethernet(packet) + "padding"},
      {1, ethernet(packet, shorts({0x88a8, 1, 0x8100, 2}))},
      {113, shorts({0, 1, 6, 0, 0, 0, 0, 0x0800}) + packet},
      {276, shorts({0x0800, 0, 0, 2, 1, 6, 0, 0, 0, 0}) + packet},
      {101, packet},
      {228, packet},
      {0, words({2}) + packet}};
  for (const auto& [link_type, frame] : links) {
    const std::vector<Frame> frames{{frame, new_year + 1250ms}};
    EXPECT_EQ(read_capture(pcap(frames, link_type)).datagrams, Lines{"192.0.2.1 1250 export"}) << link_type;
    EXPECT_EQ(read_capture(pcapng(frames, link_type)).datagrams, Lines{"192.0.2.1 1250 export"}) << link_type;
  }
}

TEST(Captures, SkipAndCountWhatIsNoWholeDatagram) {
  const std::string bytes = pcap({{ethernet(tcp_packet("10.0.0.1", "10.0.0.2", 40))},
                                  export_frame(std::string(100, 'x')),
                                  export_frame("six", new_year, "2001:db8::1"),
                                  export_frame("cut off")},
                                 1, 96);
  const Captured captured = read_capture(bytes.substr(0, bytes.size() - 3));
  EXPECT_EQ(captured.datagrams, Lines{"2001:db8::1 0 six"});
  EXPECT_EQ(captured.counts.not_udp, 1);
  EXPECT_EQ(captured.counts.truncated, 1);
  EXPECT_TRUE(captured.counts.ends_early);
}

Frame fragment(bool is_v4, std::uint16_t id, std::size_t part, Timestamp time = new_year) {
  const std::string piece = udp("abcdefghijklmnopqrs").substr(16 * part, 16);
  const std::uint16_t more = part == 0 ? 1 : 0;
  if (is_v4)
    return {ethernet(ip_packet("192.0.2.1", "192.0.2.99", 17, piece, id, more << 13U | 2 * part)), time};
  return {ethernet(ip_packet("2001:db8::1", "2001:db8::99", 44,
                             shorts({0x1100, 16 * part | more, 0, id}) + piece)),
          time};
}

TEST(Captures, JoinFragmentsInAnyOrder) {
  const Captured captured =
      read_capture(pcap({fragment(true, 1, 1), fragment(false, 1, 0), fragment(true, 2, 0),
                         fragment(true, 1, 1), fragment(true, 1, 0, new_year + 1ms),
                         fragment(false, 1, 1, new_year + 2ms), fragment(true, 2, 1, new_year + 31s)}));
  EXPECT_EQ(captured.datagrams,
            (Lines{"192.0.2.1 1 abcdefghijklmnopqrs", "2001:db8::1 2 abcdefghijklmnopqrs"}));
  EXPECT_EQ(captured.counts.fragments_dropped, 2);
}

TEST(Captures, HoldOnlySoManyUnfinishedDatagrams) {
  std::vector<Frame> frames;
  for (std::size_t id = 0; id <= recordings::most_unfinished_datagrams; ++id)
    frames.push_back(fragment(true, id, 0));
  frames.push_back(fragment(true, 1, 1));
  frames.push_back(fragment(true, 0, 1));
  EXPECT_EQ(read_capture(pcap(frames)).datagrams.size(), 1);
}

TEST(Captures, ThatCannotBeReadSayWhy) {
  EXPECT_TRUE(refusal(read_capture, pcap({}, 105)).starts_with("test.pcap: its frames are 802.11;"));
  EXPECT_TRUE(
      refusal(read_capture, pcap({}).substr(0, 10)).starts_with("test.pcap: cannot be read as a capture"));
  EXPECT_TRUE(refusal(read_capture, pcap({export_frame("x")}) + words({0, 0, 1U << 30U, 1U << 30U, 0}))
                  .starts_with("test.pcap: after frame 1: "));
}

TEST(FlowLogs, NfdumpWithItsSummaries) {
  const std::string run =
      "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt,in,out,sas,das,dir,nh,nhb,cl,ra,eng,exid,tr\n"
      "2024-01-01 00:00:01,2024-01-01 "
      "00:00:03,2.000,10.0.0.1,10.1.0.1,40000,443,TCP,...A..S.,0,0,3,1500,0,0,1,2,"
      "64496,64497,0,192.0.2.7,0.0.0.0,    0.000,192.0.2.1,0/0,1,2024-01-01 00:00:20.337\n"
      "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,1500,3,0,0,500\n";
  EXPECT_EQ(describe(read_log(run + run)), Lines(2,
                                                 "192.0.2.1 10.0.0.1 10.1.0.1 192.0.2.7 | 1000 3000 20337| "
                                                 "1500 3 1| 64496 64497 1 2 40000 443 6 18"));
  EXPECT_EQ(
      describe(read_log("firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\r\n"
                        "2024-01-01 00:00:01.250,0.500,58,2001:db8::1,0,2001:db8::2,3.1,1,72,1\r\n")),
      Lines{":: 2001:db8::1 2001:db8::2 :: | 1250 1750 1750| 72 1 1| 0 0 0 0 0 0 58 0"});
  EXPECT_TRUE(read_log("ts,sa,da,ibyt\nNo matching flows\n").empty());
}

TEST(FlowLogs, NfdumpsOutputCountsAreTheWayBackUnlessTheyRepeatTheInput) {
  const auto flows = read_log(
      "ts,sa,da,ipkt,ibyt,opkt,obyt,fwd\n"
      "2024-01-01 00:00:00,10.0.0.1,10.1.0.1,1,100,2,900,64\n"
      "2024-01-01 00:00:00,10.0.0.1,10.1.0.1,1,100,1,100,130\n");
  ASSERT_EQ(flows.size(), 3);
  EXPECT_EQ(flows[1].flow.source, ip("10.1.0.1"));
  EXPECT_EQ(flows[1].flow.bytes, 900);
  EXPECT_FALSE(flows[0].flow.dropped);
  EXPECT_TRUE(flows[2].flow.dropped);
}

TEST(FlowLogs, GoFlow2OfBothVersions) {
  EXPECT_EQ(
      describe(read_log(
          R"({"type":"IPFIX","time_received_ns":1704067220337000123,"sampling_rate":100,"sampler_address":"192.0.2.1",)"
          R"("time_flow_start_ns":1704067201000000000,"time_flow_end_ns":1704067203000000000,"bytes":1500,"packets":3,)"
          R"("src_addr":"10.0.0.1","dst_addr":"10.1.0.1","proto":"TCP","src_port":40000,"dst_port":443,"in_if":1,)"
          R"("out_if":2,"tcp_flags":18,"src_as":64496,"dst_as":64497,"next_hop":"192.0.2.7","bgp_next_hop":"","as_path":[]})"
          "\n"
          R"({"Type":"NETFLOW_V9","TimeReceived":1704067220,"SamplingRate":0,"SamplerAddress":"192.0.2.2",)"
          R"("TimeFlowStart":1704067201,"TimeFlowEnd":1704067203,"TimeFlowStartMs":0,"TimeFlowEndMs":0,"Bytes":64,)"
          R"("Packets":1,"SrcAddr":"10.0.0.1","DstAddr":"10.1.0.1","Proto":17})")),
      (Lines{"192.0.2.1 10.0.0.1 10.1.0.1 192.0.2.7 | 1000 3000 20337| 1500 3 100| 64496 64497 1 2 40000 443 "
             "6 18",
             "192.0.2.2 10.0.0.1 10.1.0.1 :: | 1000 3000 20000| 64 1 1| 0 0 0 0 0 0 17 0"}));
}

TEST(FlowLogs, PmacctWithItsMarkersAndAggregates) {
  EXPECT_EQ(
      describe(read_log(
          R"({"event_type": "purge_init", "writer_id": "a/1"})"
          "\n"
          R"({"event_type": "purge", "peer_ip_src": "192.0.2.1", "peer_ip_dst": "", "iface_in": 1, "iface_out": 2, )"
          R"("ip_src": "10.0.0.1", "ip_dst": "10.1.0.1", "port_src": 40000, "port_dst": 443, "tcp_flags": "18", )"
          R"("ip_proto": "tcp", "sampling_rate": 1000, "timestamp_start": "2024-01-01 00:00:01.500000", )"
          R"("timestamp_end": "0000-00-00 00:00:00.000000", "packets": 3, "bytes": 1500})"
          "\n"
          R"({"event_type": "purge", "as_src": 64496, "as_dst": 64497, "stamp_inserted": "2024-01-01 00:01:00", )"
          R"("stamp_updated": "2024-01-01 00:02:01", "packets": 1, "bytes": 64})"
          "\n"
          R"({"event_type": "purge_close", "writer_id": "a/1", "purged_entries": 2, "duration": 0})")),
      (Lines{"192.0.2.1 10.0.0.1 10.1.0.1 :: | 1500 1500 1500| 1500 3 1000| 0 0 1 2 40000 443 6 18",
             ":: :: :: :: | 60000 60000 60000| 64 1 1| 64496 64497 0 0 0 0 0 0"}));
}

TEST(FlowLogs, GoByTheCollectorsClockUnlessMostFlowsAreFromAnotherTime) {
  const std::string header = "ts,td,tr,sa,da,ibyt\n";
  const std::string right = "2024-01-01 00:00:00,2,2024-01-01 00:00:10,10.0.0.1,10.1.0.1,1\n";
  const std::string fast = "2024-01-01 06:00:00,2,2024-01-01 00:00:10,10.0.0.1,10.1.0.1,1\n";
  EXPECT_EQ(read_log(header + fast + right + right).at(0).flow.first, new_year + 8s);
  EXPECT_EQ(read_log(header + fast + fast + right).at(0).flow.first, new_year + 6h);
}

TEST(FlowLogs, AreToldFromTracesWithoutConsumingThem) {
  for (const std::string_view other :
       {"time,origin,destination,value\n0,a,b,1\n", "ts,src,dst,bytes\n0,10.0.0.1,10.0.0.2,1\n",
        R"({"time":0,"origin":"a","destination":"b","bytes":1})", "<xml/>", "{\"broken", "\xEF\xBB\xBFtitle",
        ""}) {
    text::File input = text::File::from_memory("other", other);
    EXPECT_FALSE(recordings::is_flow_log(input)) << other;
    EXPECT_FALSE(recordings::is_capture(input)) << other;
    EXPECT_EQ(input.peek(), other);
  }
}

TEST(FlowLogs, NameTheLineAndTheCauseOfWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"2024-01-01,10.0.0.1,10.1.0.1,-5", "not a plain whole number"},
      {"2024-01-01,10.0.0.1,10.1.0.1,1.2 M", "not a plain whole number"},
      {"2024-01-01,10.0.0.1,10.1.0.1,", "no count of bytes"},
      {"2024-01-01,10.0.0.256,10.1.0.1,5", "not an IP address"},
      {"yesterday,10.0.0.1,10.1.0.1,5", "yesterday"},
      {",10.0.0.1,10.1.0.1,5", "has no time"},
      {"2024-01-01,10.0.0.1", "2 fields, where the header has 4"}};
  for (const auto& [row, cause] : faults) {
    const std::string message = refusal(read_log, "ts,sa,da,ibyt\n" + row);
    EXPECT_TRUE(message.starts_with("log:2: ") && message.find(cause) != std::string::npos) << message;
  }
}

}  // namespace
}  // namespace lacuna::test
