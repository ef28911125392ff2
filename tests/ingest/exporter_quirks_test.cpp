// Exporters that put who, when or how much somewhere unusual.
#include <fmt/core.h>

#include <utility>

#include "tests/ingest/decoder_fixture.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

class Quirks : public DecoderFixture {
 protected:
  // The flows since the last call.
  Lines taken() {
    Lines lines;
    for (const wire::Flow& flow : std::exchange(flows, {})) {
      lines.push_back(fmt::format("{}>{}:{} {}/{}{}", to_string(flow.source), to_string(flow.destination),
                                  flow.destination_port, flow.bytes, flow.packets,
                                  flow.dropped ? " dropped" : ""));
    }
    return lines;
  }
  void sample(const std::string& frame) {
    send(sflow({.sequence = ++sequence}, "192.0.2.1", {FlowSample{{sampled_header(frame)}}.bytes()}));
  }
  void restart() {
    const std::string saved = decoder.save();
    decoder = wire::Decoder();
    decoder.restore(saved);
  }

  std::uint32_t sequence = 0;
};

class KeptStarts : public Quirks {
 protected:
  // One export, at `end`, of flows that differ in their source port.
  void report(Duration start, Duration end, std::uint16_t first_port = 1, std::uint16_t count = 1) {
    std::vector<Elements> records;
    for (std::uint16_t port = first_port; port < first_port + count; ++port) {
      records.push_back(flow_of(
          100, {{7, port, 2}, {152, unix_ms(new_year + start), 8}, {153, unix_ms(new_year + end), 8}}));
    }
    send(Message(10, {.sequence = sequence, .time = new_year + end}).flows(256, records), new_year + end);
    sequence += count;
  }
};

TEST_F(KeptStarts, EachReportBeginsWhereTheLastEnded) {
  report(0s, 60s);
  report(0s, 120s);
  EXPECT_EQ(last_span(), (Span{60'000, 120'000}));
  report(0s, 140s);
  EXPECT_EQ(last_span(), (Span{120'000, 140'000}));
}

TEST_F(KeptStarts, AreFoundInUptimesAndUnderAWrongClock) {
  for (const std::uint32_t minutes : {1, 2, 3}) {
    const Timestamp now = new_year + minutes * 60s + (minutes % 2) * 700ms;
    const Header header{minutes, 0, now + 3h, 3'600'000 + 60'000 * minutes};
    send(netflow5(header, {{.last_ms = header.uptime_ms}}), now);
    send(Message(9, header).flows(256, {flow_of(1, {{22, 3'600'000}, {21, header.uptime_ms}})}), now);
  }
  for (const wire::Flow& flow : flows) EXPECT_NEAR(to_seconds(flow.last - flow.first), 60, 1);
}

TEST_F(KeptStarts, TheTimeoutServesForFlowsThatAreNotRememberedAndOutlivesARestart) {
  report(0s, 60s, 1, 1000);
  report(0s, 120s, 1, 1000);
  flows.clear();
  report(0s, 180s, 1, 1000);
  for (const wire::Flow& flow : flows) ASSERT_EQ(flow.first, new_year + 120s);
  restart();
  report(-30 * 24h, 240s, 5000);
  EXPECT_EQ(last_span(), (Span{180'000, 240'000}));
  EXPECT_EQ(feed().untimed_records, 0);
}

TEST_F(KeptStarts, AnAnnouncedTimeoutServesFromTheFirstReportButNotForTotals) {
  send(Message(10).options(300, 1, {{{144, 2}, {36, 60, 2}}}));
  report(-3h, 0s);
  EXPECT_EQ(last_span(), (Span{-60'000, 0}));
  send(Message(10).flows(257, {{{152, unix_ms(new_year - 1h), 8}, {153, unix_ms(new_year), 8}, {85, 900}}}));
  EXPECT_EQ(last_span(), (Span{-3'600'000, 0}));
}

TEST_F(KeptStarts, AreNotSuspectedOfAnExporterThatRenewsThem) {
  send(Message(10).options(300, 1, {{{144, 2}, {36, 60, 2}}}));
  for (int round = 0; round < 6; ++round) report(round * 300s, (round + 1) * 300s);
  EXPECT_EQ(last_span(), (Span{1'500'000, 1'800'000}));
  report(1800s, 2100s, 9);
  report(1800s, 2101s, 9);
  EXPECT_EQ(last_span(), (Span{1'800'000, 2'101'000})) << "a twin in another VLAN";
}

TEST_F(KeptStarts, AreNotSuspectedWhereOverlappingFlowsLookAlike) {
  report(0s, 30s);
  report(10s, 40s);
  report(10s, 60s);
  EXPECT_EQ(last_span(), (Span{10'000, 60'000}));
}

TEST_F(Quirks, AFlowRunsFromItsSourceBeforeNatToItsDestinationAfterIt) {
  const auto translated = [](const char* from, const char* to, const char* new_from, const char* new_to) {
    return between(from, to,
                   {{11, 80, 2}, {225, ip_bytes(new_from)}, {226, ip_bytes(new_to)}, {228, 81, 2}, {1, 9}});
  };
  send(Message(9)
           .flows(256, {translated("10.0.0.1", "203.0.113.1", "192.0.2.9", "0.0.0.0"),
                        translated("203.0.113.1", "192.0.2.9", "203.0.113.1", "10.0.0.1")})
           .flows(257, {between("203.0.113.1", "192.0.2.9", {{282, ip_bytes("2001:db8::1")}, {1, 9}})})
           .flows(258, {between("203.0.113.1", "192.0.2.9",
                                {{40'002, ip_bytes("10.0.0.2")}, {231, 7}, {232, 8}})}));
  const std::string header = sampled_header(ethernet(tcp_packet("203.0.113.1", "192.0.2.9", 100)));
  const std::string nat = sflow_tagged(1007, sflow_address("203.0.113.1") + sflow_address("10.0.0.3"));
  send(sflow({}, "192.0.2.1", {FlowSample{{nat, header}}.bytes()}));
  EXPECT_EQ(taken(), (Lines{"10.0.0.1>203.0.113.1:80 9/0", "203.0.113.1>10.0.0.1:81 9/0",
                            "203.0.113.1>2001:db8::1:0 9/0", "203.0.113.1>10.0.0.2:0 7/0",
                            "10.0.0.2>203.0.113.1:0 8/0", "203.0.113.1>10.0.0.3:443 100/1"}));
}

TEST_F(Quirks, APseudowireIsReadWhateverItsMacAddressBeginsWith) {
  const std::string labels = mac_addresses() + shorts({0x8847}) + words({0x0001'0040, 0x0002'0140});
  for (const auto& [source, destination] :
       {std::pair{"10.0.0.1", "10.1.0.1"}, {"2001:db8::1", "2001:db8::2"}}) {
    for (const std::string& tags : {std::string(), shorts({0x8100, 7})}) {
      for (const char first_byte : {'\x00', '\x45', '\x4c', '\x60', '\x9a'}) {
        std::string frame = ethernet(tcp_packet(source, destination, 500), tags);
        frame[0] = first_byte;
        sample(labels + frame);
        sample(labels + words({7}).append(frame));
        EXPECT_EQ(taken(), Lines(2, fmt::format("{}>{}:443 500/1", source, destination))) << int{first_byte};
      }
    }
  }
}

TEST_F(Quirks, ALabelledPacketIsNoPseudowireThoughItsAddressLooksLikeAnEtherType) {
  std::string packet = tcp_packet("134.221.96.0", "10.1.0.1", 500);
  packet.replace(10, 2, shorts({0x8825}));  // its checksum
  sample(mac_addresses() + shorts({0x8847}) + words({0x0002'0140}) + packet);
  EXPECT_EQ(taken(), Lines{"134.221.96.0>10.1.0.1:443 500/1"});
}

TEST_F(Quirks, TunnelsAreEnteredOnRequest) {
  const std::string inner = tcp_packet("10.0.0.1", "10.1.0.1", 500);
  const auto in_ip = [](std::uint8_t protocol, const std::string& payload) {
    return ip_packet("192.0.2.7", "192.0.2.8", protocol, payload);
  };
  const auto in_udp = [&](std::uint16_t port, const std::string& payload) {
    return in_ip(17, udp(payload, 50'000, port));
  };
  const std::string vxlan = words({0x0800'0000, 0x100});
  const Lines tunnels{
      in_udp(4789, vxlan + ethernet(inner)),
      in_udp(8472, vxlan + ethernet(inner, shorts({0x8100, 7}))),
      in_udp(4790, words({0x0c00'0001, 0x100}) + inner),
      in_udp(6081, words({0x0200'6558, 0x100, 1, 2}) + ethernet(inner)),
      in_udp(6081, words({0x0800, 0x100}) + inner),
      in_udp(2152, words({0x30ff'01f4, 1}) + inner),
      in_udp(2152, words({0x34ff'01fc, 1, 0x85, 0x0110'0900}) + inner),
      in_udp(6635, words({0x0002'0140}) + inner),
      in_ip(47, words({0x0800}) + inner),
      in_ip(47, words({0xb000'0800, 0, 1, 2}) + inner),
      in_ip(47, words({0x2000'6558, 1}) + ethernet(inner)),
      in_ip(4, in_ip(4, inner)),
      ip_packet("2001:db8::7", "2001:db8::8", 43, words({0x0402'0400, 0, 0, 0, 0, 0}) + inner)};
  sample(ethernet(tunnels.front()));
  EXPECT_EQ(taken(), Lines{"192.0.2.7>192.0.2.8:4789 550/1"});
  decoder.configure({.tunnels = wire::Tunnels::inner});
  for (const std::string& packet : tunnels) {
    sample(ethernet(packet));
    send(Message(10).flows(256, {{{312, packet.size() + 14, 2}, {315, ethernet(packet).substr(0, 128)}}}));
    EXPECT_EQ(taken(), Lines(2, "10.0.0.1>10.1.0.1:443 500/1")) << &packet - tunnels.data();
  }
  sample(ethernet(in_udp(4789, vxlan + mac_addresses() + shorts({0x0806}) + std::string(28, 'x'))));
  EXPECT_EQ(taken(), Lines{"192.0.2.7>192.0.2.8:4789 78/1"}) << "with no packet inside";
}

TEST_F(Quirks, RecordsMayDescribeTheInsideOfATunnel) {
  const Elements tenant{Element(881, ip_bytes("10.2.0.1")).of_enterprise(6876),
                        Element(882, ip_bytes("10.3.0.1")).of_enterprise(6876),
                        Element(887, 22, 2).of_enterprise(6876)};
  const Message message =
      Message(10)
          .flows(256, {flow_of(1, tenant)})
          .flows(257, {flow_of(2, between("2001:db8::1", "2001:db8::2", {{11, 4789, 2}, {11, 22, 2}}))})
          .flows(258, {between("::", "::", flow_of(3, {{11, 80, 2}}))});
  send(message);
  EXPECT_EQ(taken(),
            (Lines{"10.0.0.1>10.1.0.1:0 1/1", "10.0.0.1>10.1.0.1:4789 2/1", "10.0.0.1>10.1.0.1:80 3/1"}));
  decoder.configure({.tunnels = wire::Tunnels::inner});
  send(message);
  EXPECT_EQ(taken(), (Lines{"10.2.0.1>10.3.0.1:22 1/1", "2001:db8::1>2001:db8::2:22 2/1",
                            "10.0.0.1>10.1.0.1:80 3/1"}));
}

TEST_F(Quirks, CiscoNamesAClientAndAServer) {
  Elements fields{{12'236, ip_bytes("10.0.0.1")},
                  {12'237, ip_bytes("10.1.0.1")},
                  {12'241, 443, 2},
                  {8338, 100},
                  {8337, 900}};
  Elements ipfix{{298, 2}, {299, 3}, {231, 20}};
  Elements netflow9 = ipfix;
  for (Element& field : fields) {
    netflow9.emplace_back(field.id + 0x8000, field.bytes);
    ipfix.push_back(std::move(field).of_enterprise(9));
  }
  for (const Message& message : {Message(9).flows(256, {netflow9}), Message(10).flows(256, {ipfix})}) {
    send(message);
    EXPECT_EQ(taken(), (Lines{"10.0.0.1>10.1.0.1:443 100/2", "10.1.0.1>10.0.0.1:0 900/3"}));
  }
}

TEST_F(Quirks, CountsMayStandElsewhere) {
  const auto counts = [&](const Elements& fields) {
    send(Message(10).flows(256, {between("10.0.0.1", "10.1.0.1", fields)}));
    std::string all;
    for (const std::string& line : taken()) all += line.substr(line.find(' '));
    return all;
  };
  EXPECT_EQ(counts({{1, 0}, {2, 0}, {23, 600}, {24, 6}}), " 600/6");
  EXPECT_EQ(counts({{1, 400}, {2, 4}, {23, 400}, {24, 4}}), " 400/4");
  EXPECT_EQ(counts({{171, 300}, {172, 3}}), " 300/3");
  EXPECT_EQ(counts({{224, 1400}}), " 1400/1");
  EXPECT_EQ(counts({{1, 900}, {2, 9}, {132, 200}, {133, 2}}), " 700/7 200/2 dropped");
  EXPECT_EQ(counts({{1, 0}, {2, 0}, {132, 200}, {133, 2}}), " 200/2 dropped");
  EXPECT_EQ(counts({{231, 10}, {232, 90}, {239, 2, 1}}), " 90/0 10/0");
}

TEST_F(Quirks, JuniperMarksDropsInOneOfItsProperties) {
  const auto record = [](std::uint64_t exception) {
    return flow_of(1, {Element(137, 1U << 26U | 1U).of_enterprise(2636),
                       Element(137, 2U << 10U | exception, 2).of_enterprise(2636),
                       Element(137, 3U << 26U | 700U).of_enterprise(2636)});
  };
  send(Message(10).flows(256, {record(0), record(66)}));
  EXPECT_EQ(taken(), (Lines{"10.0.0.1>10.1.0.1:0 1/1", "10.0.0.1>10.1.0.1:0 1/1 dropped"}));
}

TEST_F(Quirks, ValuesThatMeanUnknownAreNone) {
  send(Message(10).flows(
      256, {flow_of(1, {{16, 0xffff'ffff}, {17, 23'456}, {10, 0}, {252, 7}, {14, 0xffff'ffff}})}));
  EXPECT_EQ(flows.at(0).source_as | flows[0].destination_as | flows[0].output_interface, 0);
  EXPECT_EQ(flows[0].input_interface, 7);
}

TEST_F(Quirks, ImpossibleCountsAreLeftOutAndCounted) {
  const auto record = [](std::uint64_t bytes, std::uint64_t packets) {
    return between("10.0.0.1", "10.1.0.1", {{1, bytes, 8}, {2, packets, 8}});
  };
  send(Message(10).flows(256, {record(1'600'000'000'000'000, 40), record(40'000, 0xffff'ffff),
                               record(~0ULL, 0), record(1ULL << 60U, 1ULL << 50U),
                               record(6'000'000'000'000, 4'000'000'000), record(6'500'000, 100)}));
  send(netflow5({}, {{.bytes = 0xffff'ffff, .packets = 3}}), new_year, "192.0.2.2");
  send(Message(10).flows(257, {between("10.0.0.1", "10.1.0.1", {{231, 500}, {298, 100'000}})}));
  EXPECT_EQ(scaled_bytes(), (Numbers{6e12, 6.5e6, 500}));
  EXPECT_EQ(feed(0).impossible_records, 4);
  EXPECT_EQ(feed(1).impossible_records, 1);
}

TEST_F(Quirks, RecordsWithoutAddressesOrBytesAreCounted) {
  send(Message(10)
           .flows(256, {flow_of(5)})
           .flows(257, {{{1, 5}}})
           .flows(258, {between("10.0.0.1", "10.1.0.1", {{2, 1}}), between("10.0.0.1", "10.1.0.1", {{2, 0}})})
           .flows(259, {between("10.0.0.1", "10.1.0.1", {{233, 1, 1}})}));
  EXPECT_EQ(feed().records_without_addresses, 1);
  EXPECT_EQ(feed().records_without_bytes, 2);
}

TEST_F(Quirks, WholeFlowsMayBeSampled) {
  for (const Elements& rate :
       {Elements{{396, 1, 1}, {397, 100, 2}}, {{396, 1, 8}, {397, 99, 8}}, {{398, 10}, {399, 990}}}) {
    Elements fields{{149, ++sequence}, {302, 2, 1}};
    fields.insert(fields.end(), rate.begin(), rate.end());
    send(Message(10, {.domain = sequence}).options(300, 1, {fields}).flows(256, {flow_of(1, {{302, 2, 1}})}));
  }
  EXPECT_EQ(scaled_bytes(), Numbers(3, 100));
}

TEST_F(Quirks, OptionsApplyToTheDomainOfTheirScope) {
  send(Message(10, {.domain = 1}).options(300, 1, {{{149, 1}, {34, 10}}, {{149, 2}, {34, 20}}}));
  EXPECT_EQ(decoder.health().feeds.size(), 1);
  for (const std::uint32_t domain : {1, 2, 3}) send(Message(10, {.domain = domain}).flows(256, {flow_of(1)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{10, 20, 1}));
}

class Relays : public Quirks {
 protected:
  Lines scaled_by_exporter() const {
    Lines lines;
    for (const wire::FeedHealth& feed : decoder.health().feeds) {
      if (feed.records > 0)
        lines.push_back(fmt::format("{} {}", to_string(feed.feed.exporter), feed.scaled_bytes));
    }
    return lines;
  }
  static Elements from(const char* exporter, std::uint16_t element = 130) {
    return flow_of(1, {{element, ip_bytes(exporter)}});
  }
  static Elements rate_of(const char* exporter, std::uint64_t rate) {
    return {{144, 1}, {130, ip_bytes(exporter)}, {34, rate}};
  }
};

TEST_F(Relays, RecordsCountForTheExporterThatTheyNameAtItsOwnRate) {
  send(Message(10).data(257, {from("2001:db8::3", 404)}));
  send(Message(10, {.sequence = 1})
           .options(300, 1, {rate_of("198.51.100.1", 10), rate_of("198.51.100.2", 100)})
           .flows(256, {from("198.51.100.1"), from("198.51.100.2"), from("198.51.100.1")})
           .define(257, from("2001:db8::3", 404)));
  EXPECT_EQ(scaled_by_exporter(), (Lines{"198.51.100.1 20", "198.51.100.2 100", "2001:db8::3 1"}));
  EXPECT_EQ(feed(0).relayed_records, 3);
}

TEST_F(Relays, ShareOutWhatTheyLose) {
  for (const std::uint32_t number : {0, 2, 4, 6, 8, 20}) {
    send(Message(10, {.sequence = number}).flows(256, {from("198.51.100.1"), from("198.51.100.2")}));
  }
  EXPECT_EQ(lost, 10);
  EXPECT_EQ(batches.back().lost_records, 5);
}

TEST_F(Relays, AnOptionsRecordNamesTheExporterAtItsPortUntilAfterARestart) {
  send(Message(10).options(300, 1, {rate_of("198.51.100.1", 10)}).define(256, flow_of(1)), new_year,
       "192.0.2.1", 1);
  send(Message(10).options(300, 1, {rate_of("198.51.100.2", 100)}), new_year, "192.0.2.1", 2);
  restart();
  for (const std::uint16_t port : {1, 2})
    send(Message(10).data(256, {flow_of(port)}), new_year, "192.0.2.1", port);
  EXPECT_EQ(scaled_by_exporter(), (Lines{"198.51.100.1 10", "198.51.100.2 200"}));
}

TEST_F(Relays, AConfiguredExporterKeepsItsAddressWhateverItCallsItself) {
  decoder.configure({.named_exporters = {ip("192.0.2.1"), ip("198.51.100.2")}});
  send(Message(10)
           .options(300, 1, {rate_of("198.51.100.1", 10)})
           .flows(256, {flow_of(1)})
           .flows(257, {from("198.51.100.2")}));
  EXPECT_EQ(scaled_by_exporter(), (Lines{"192.0.2.1 10", "198.51.100.2 10"}));
}

}  // namespace
}  // namespace lacuna::test
