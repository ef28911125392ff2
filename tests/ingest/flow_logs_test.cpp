// Each program's log, from its text to the traffic that counts.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>

#include "core/error.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "tests/ingest/decoder_fixture.hpp"

namespace lacuna::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr std::int64_t midnight = 1'704'067'200;

class Logs : public DecoderFixture {
 protected:
  // The flows that it adds, each as its ends, its bytes and packets, and its span in seconds after new_year.
  std::vector<std::string> read(const std::string& log) {
    text::File input = text::File::from_memory("log", seed_fuzzer("recording", log));
    EXPECT_TRUE(recordings::is_flow_log(input));
    recordings::FlowLogReader reader(input);
    const std::size_t before = flows.size();
    while (const auto next = reader.next()) decoder.accept(*next, *this);
    warnings = reader.warnings();
    std::vector<std::string> lines;
    for (const wire::Flow& flow : std::span(flows).subspan(before)) {
      lines.push_back(fmt::format("{}>{} {}/{} {:g}-{:g}{}", to_string(flow.source),
                                  to_string(flow.destination), flow.bytes, flow.packets,
                                  to_seconds(flow.first - new_year), to_seconds(flow.last - new_year),
                                  flow.dropped ? " dropped" : ""));
    }
    return lines;
  }
  std::string refusal(const std::string& log) {
    try {
      read(log);
    } catch (const InputError& error) {
      return error.what();
    }
    return "no refusal";
  }
  // By the minute in which each flow began.
  std::map<std::int64_t, std::uint64_t> delivered() const {
    std::map<std::int64_t, std::uint64_t> bytes;
    for (const wire::Flow& flow : flows) {
      if (!flow.dropped) bytes[(flow.first - new_year) / std::chrono::minutes(1)] += flow.bytes;
    }
    return bytes;
  }
  static std::string aws(std::string_view interface, int start, int end, int bytes,
                         std::string_view action = "ACCEPT", int port = 40'000) {
    return fmt::format("2 111122223333 eni-{} 10.0.0.1 10.1.0.1 {} 443 6 {} {} {} {} {} OK\n", interface,
                       port, bytes / 100, bytes, midnight + start, midnight + end, action);
  }

  std::set<std::string_view> warnings;
};

TEST_F(Logs, AwsDefaultWithOrWithoutItsHeader) {
  const std::string header =
      "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end "
      "action log-status\n";
  const std::string idle = "2 111122223333 eni-a - - - - - - - 1704067200 1704067260 - ";
  EXPECT_THAT(read(header + idle + "NODATA\n" + aws("a", 0, 60, 500) + header + idle + "SKIPDATA\n"),
              ElementsAre("10.0.0.1>10.1.0.1 500/5 0-60"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("skipped records")));
  EXPECT_THAT(read(idle + "NODATA\n" + aws("a", 60, 120, 200, "REJECT")),
              ElementsAre("10.0.0.1>10.1.0.1 200/2 60-120 dropped"));
  EXPECT_THAT(read("2024-01-01T00:03:00.000Z " + aws("a", 120, 180, 300)),
              ElementsAre("10.0.0.1>10.1.0.1 300/3 120-180"));
}

TEST_F(Logs, AwsCustomGoesByThePacketsOwnAddresses) {
  EXPECT_THAT(read("end start bytes flow-direction srcaddr dstaddr pkt-srcaddr pkt-dstaddr\n"
                   "1704067260 1704067200 500 egress 10.0.0.1 10.1.0.1 10.0.9.9 -\n"
                   "1704067260 1704067200 500 ingress 10.0.9.9 10.1.0.1 10.0.9.9 10.1.0.1\n"
                   "1704067260 1704067200 - - - - - -\n"),
              ElementsAre("10.0.9.9>10.1.0.1 500/0 0-60"));
}

TEST_F(Logs, ACloudsLogThatCannotTellTheEndsApartGivesAWarning) {
  EXPECT_EQ(read("srcaddr dstaddr bytes start\n10.0.0.1 10.1.0.1 500 1704067200\n").size(), 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("counts twice")));
}

TEST_F(Logs, AFlowThatBothEndsLogCountsOnceInAnyOrder) {
  const std::string sender = aws("a", 0, 60, 1000) + aws("a", 60, 120, 1000) + aws("a", 120, 130, 200);
  const std::string receiver = aws("b", 20, 40, 400) + aws("b", 40, 100, 1000) + aws("b", 100, 150, 800);
  for (const auto& [first, second] : {std::pair(sender, receiver), {receiver, sender}}) {
    decoder = wire::Decoder();
    read(first);
    EXPECT_THAT(read(second), testing::IsEmpty());
    EXPECT_EQ(feed().bytes, 2200);
    EXPECT_EQ(feed().packets, 22);
  }
}

TEST_F(Logs, WhatOnlyOneEndLogsStillCounts) {
  read(aws("a", 0, 60, 1000) + aws("a", 0, 60, 1000) + aws("a", 60, 660, 1000));
  read(aws("b", 0, 60, 2500) + aws("b", 0, 60, 300, "ACCEPT", 40'001) + aws("b", 3600, 3660, 700));
  EXPECT_THAT(delivered(), ElementsAre(Pair(0, 2000 + 400 + 300), Pair(1, 1000), Pair(60, 700)));
}

TEST_F(Logs, WhatTheReceiverRejectsIsNotDeliveredThoughTheSenderAcceptedIt) {
  read(aws("a", 0, 60, 1000) + aws("b", 0, 60, 1000) + aws("a", 60, 120, 1000) +
       aws("b", 60, 120, 1000, "REJECT"));
  EXPECT_THAT(delivered(), ElementsAre(Pair(0, 1000)));
}

TEST_F(Logs, FlowsThatCanNoLongerBeComparedAreCounted) {
  decoder = wire::Decoder({.limits = {.logged_flow_minutes = 8}});
  for (int at = 0; at < 1200; at += 60) read(aws("a", at, at + 60, 100) + aws("b", at, at + 60, 100));
  EXPECT_EQ(feed().bytes, 2000);
  EXPECT_EQ(decoder.health().unchecked_logged_flows, 0);
  read(aws("c", 0, 60, 100));
  EXPECT_EQ(decoder.health().unchecked_logged_flows, 1);
}

TEST_F(Logs, GoogleCloudWhoseEndsSampleDifferentFlows) {
  const auto entry = [](std::string_view reporter, int port, std::string_view counts) {
    return fmt::format(
        R"({{"insertId": "x", "jsonPayload": {{{}, "connection": {{"dest_ip": "10.1.0.1", "dest_port": 443, "protocol": 6, )"
        R"("src_ip": "10.0.0.1", "src_port": {}}}, "end_time": "2024-01-01T00:00:05.500000001Z", "reporter": "{}", )"
        R"("src_gke_details": {{"pod": {{"labels": [{{"a": 1}}, {{"a": []}}]}}}}, "start_time": "2024-01-01T00:00:01.25Z"}}, )"
        R"("timestamp": "2024-01-01T00:00:12Z"}})",
        counts, port, reporter);
  };
  const std::string sent = R"("bytes_sent": "6400", "packets_sent": "64")";
  EXPECT_THAT(read("[" + entry("SRC", 1, sent) + ",\n" + entry("DEST", 2, sent) + "]"),
              ElementsAre("10.0.0.1>10.1.0.1 6400/64 1.25-5.5"));
  EXPECT_THAT(
      read(entry("SRC", 3, R"("disposition": "DROPPED", "bytes_dropped": "90", "packets_dropped": "1")")),
      ElementsAre("10.0.0.1>10.1.0.1 90/1 1.25-5.5 dropped"));
}

TEST_F(Logs, AzureVirtualNetworkCountsSinceEachFlowsLastRow) {
  const auto record = [](std::string_view mac, char way) {
    return fmt::format(
        R"({{"flowRecords": {{"flows": [{{"aclID": "x", "flowGroups": [{{"rule": "r", "flowTuples": [
             "1704067210000,10.0.0.1,10.1.0.1,40000,443,6,{1},B,NX,0,0,0,0",
             "1704067510000,10.0.0.1,10.1.0.1,40000,443,6,{1},C,NX,3,700,2,700",
             "1704067530000,10.0.0.1,10.1.0.1,40000,443,6,{1},E,NX,1,40,0,0",
             "1704067600000,10.0.0.2,10.1.0.1,40000,443,6,{1},C,NX,1,50,0,0",
             "1704067600000,10.0.0.3,10.1.0.1,40000,22,6,{1},D,NX,0,0,0,0"]}}]}}]}}, "macAddress": "{0}"}})",
        mac, way);
  };
  const std::string padding =
      R"({"category": "FlowLogFlowEvent", "rule": ")" + std::string(20'000, 'x') + "\"},";
  EXPECT_THAT(read("{\n \"records\": [" + padding + record("A", 'O') + "," + record("B", 'I') + "]\n}\n"),
              ElementsAre("10.0.0.1>10.1.0.1 700/3 10-310", "10.1.0.1>10.0.0.1 700/2 10-310",
                          "10.0.0.1>10.1.0.1 40/1 310-330", "10.0.0.2>10.1.0.1 50/1 100-400"));
}

TEST_F(Logs, AzureSecurityGroupsOfVersionTwoOnly) {
  const auto log = [](std::string_view tuples) {
    return fmt::format(
        R"({{"records":[{{"properties":{{"flows":[{{"flows":[{{"mac":"A","flowTuples":[{}]}}]}}]}}}}]}})",
        tuples);
  };
  EXPECT_THAT(
      read(log(
          R"("1704067210,10.0.0.1,10.1.0.1,1,53,U,O,A,B,,,,", "1704067212,10.0.0.1,10.1.0.1,1,53,U,O,A,E,1,60,1,90",)"
          R"("1704067212,10.0.0.9,10.1.0.1,1,53,U,I,D,B,,,,")")),
      ElementsAre("10.0.0.1>10.1.0.1 60/1 10-12", "10.1.0.1>10.0.0.1 90/1 10-12"));
  EXPECT_EQ(flows.at(0).protocol, 17);
  EXPECT_THAT(refusal(log(R"("1704067210,10.0.0.1,10.1.0.1,1,53,U,O,A")")), HasSubstr("choose version 2"));
}

TEST_F(Logs, ZeekAsATableOrAsJson) {
  const std::string table =
      "#separator "
      "\\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n#open\t2024-01-01-00-"
      "00-00\n"
      "#fields\tts\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tservice\tduration\torig_bytes\torig_"
      "pkts\torig_ip_bytes\tresp_pkts\tresp_ip_bytes\n"
      "#types\ttime\taddr\tport\taddr\tport\tenum\tstring\tinterval\tcount\tcount\tcount\tcount\tcount\n"
      "1704067201.500000\t10.0.0.1\t8\t10.1.0.1\t0\ticmp\t-\t2.000000\t112\t2\t168\t2\t168\n"
      "1704067202.000000\t10.0.0.2\t1\t10.1.0.1\t22\ttcp\t-\t-\t-\t1\t60\t0\t0\n"
      "1704067202.000000\t10.0.0.7\t1\t10.0.0.8\t4789\tudp\tvxlan\t1.0\t82\t1\t110\t0\t0\n"
      "#close\t2024-01-01-01-00-00\n";
  const auto expected = read(table);
  EXPECT_THAT(expected, ElementsAre("10.0.0.1>10.1.0.1 168/2 1.5-3.5", "10.1.0.1>10.0.0.1 168/2 1.5-3.5",
                                    "10.0.0.2>10.1.0.1 60/1 2-2"));
  EXPECT_EQ(read(table + table).size(), 6);
  EXPECT_EQ(
      read(
          R"({"ts":1704067201.5,"id.orig_h":"10.0.0.1","id.resp_h":"10.1.0.1","duration":2e0,"orig_pkts":2,"orig_ip_bytes":168,"resp_pkts":2,"resp_ip_bytes":168})"
          R"({"ts":"2024-01-01T00:00:02.000000Z","id.orig_h":"10.0.0.2","id.resp_h":"10.1.0.1","orig_pkts":1,"orig_ip_bytes":60,"tunnel_parents":["C"]})"),
      expected);
}

TEST_F(Logs, NfdumpJsonWithBothFamiliesAndNat) {
  const std::string times =
      R"({"type" : "FLOW", "first" : "2024-01-01T00:00:00.000", "last" : "2024-01-01T00:00:05.000", "in_packets" : 1, "in_bytes" : 90, )";
  EXPECT_THAT(
      read(
          "[\n" + times +
          R"("src6_addr" : "2001:db8::1", "dst6_addr" : "2001:db8::2", "ip4_router" : "192.0.2.1"},)" +
          times + R"("src4_addr" : "10.0.0.1", "dst4_addr" : "192.0.2.9", "dst4_xlt_ip" : "10.1.0.1"},)" +
          times +
          R"("src4_addr" : "10.0.0.1", "dst4_addr" : "192.0.2.9", "dst4_xlt_ip" : "0.0.0.0", "event_id" : 3}])"),
      ElementsAre("2001:db8::1>2001:db8::2 90/1 0-5", "10.0.0.1>10.1.0.1 90/1 0-5",
                  "10.0.0.1>192.0.2.9 90/1 0-5 dropped"));
  EXPECT_EQ(batches.at(0).feed.exporter, ip("192.0.2.1"));
}

TEST_F(Logs, ACollectorPassesOnAStartThatIsKept) {
  EXPECT_THAT(read("ts,te,sa,da,ibyt,obyt\n1704067200,1704067260,10.0.0.1,10.1.0.1,5,0\n1704067200,"
                   "1704067320,10.0.0.1,10.1.0.1,0,6\n"),
              ElementsAre("10.0.0.1>10.1.0.1 5/0 0-60", "10.0.0.1>10.1.0.1 6/0 60-120"));
}

TEST_F(Logs, PmacctsTablesAndGoFlow2sText) {
  const auto one_flow = ElementsAre("10.0.0.1>10.1.0.1 1500/3 1-3");
  EXPECT_THAT(read("SRC_IP,DST_IP,PEER_DST_IP,TIMESTAMP_START,TIMESTAMP_END,PACKETS,BYTES\n"
                   "10.0.0.1,10.1.0.1,,2024-01-01 00:00:01.000000,2024-01-01 00:00:03.000000,3,1500\n"),
              one_flow);
  EXPECT_THAT(read("--START (7)--\nSRC_IP    DST_IP    TIMESTAMP_START             TIMESTAMP_END             "
                   "  PACKETS  BYTES\n"
                   "10.0.0.1  10.1.0.1  2024-01-01 00:00:01.000000  2024-01-01 00:00:03.000000  3        "
                   "1500\n--END (7)--\n"),
              one_flow);
  const std::string pairs =
      " time_flow_start_ns=1704067201000000000 time_flow_end_ns=1704067203000000000 bytes=1500 packets=3 "
      "src_addr=10.0.0.1 "
      "dst_addr=10.1.0.1 next_hop= as_path=[1,2] out_if=1073742082\n";
  EXPECT_THAT(read("type=IPFIX" + pairs), one_flow);
  EXPECT_THAT(read("type=SFLOW_5" + pairs), ElementsAre("10.0.0.1>10.1.0.1 1500/3 1-3 dropped"));
}

TEST_F(Logs, AsASpreadsheetSavesThem) {
  const auto counts = [&](std::string_view packets, std::string_view bytes) {
    return fmt::format(
        "Flows in and in "
        "transit\nts;sa;da;ipkt;ibyt;in\n2024-01-01;10.0.0.1;10.1.0.1;{};{};NaN\nTotal;;;1;1;\n",
        packets, bytes);
  };
  for (const auto& [packets, bytes] : {std::pair{"1,500", "1,500,000"},
                                       {"1.500", "1.500.000"},
                                       {"1 500", "1.5E+06"},
                                       {"1500.00", "1500000.00"}}) {
    EXPECT_THAT(read(counts(packets, bytes)), ElementsAre("10.0.0.1>10.1.0.1 1500000/1500 0-0")) << bytes;
  }
  EXPECT_THAT(read(counts("1.000", "1.500.000")), ElementsAre("10.0.0.1>10.1.0.1 1500000/1000 0-0"));
  EXPECT_THAT(refusal(counts("1", "1.000")),
              HasSubstr("log:3: \"1.000\" may have a decimal point or a thousands separator"));
}

}  // namespace
}  // namespace lacuna::test
