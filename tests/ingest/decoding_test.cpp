// What one datagram means: its fields, sampling rates, times and counts.
#include <bit>

#include "tests/ingest/decoder_fixture.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using wire::Direction;
using wire::RateSource;

using Fields = DecoderFixture;
using Sampling = DecoderFixture;
using FlowTimes = DecoderFixture;
using Counting = DecoderFixture;
using Sflow = DecoderFixture;

std::string keys_of(const wire::Flow& flow) {
  std::string text =
      to_string(flow.source) + " " + to_string(flow.destination) + " " + to_string(flow.next_hop);
  for (const std::uint64_t number : std::initializer_list<std::uint64_t>{
           flow.bytes, flow.packets, flow.source_as, flow.destination_as, flow.input_interface,
           flow.output_interface, flow.source_port, flow.destination_port, flow.protocol, flow.tcp_flags}) {
    text.append(" ").append(std::to_string(number));
  }
  return text;
}

std::string sample_of(const std::string& frame, std::uint32_t header_protocol = 1) {
  return FlowSample{.records = {sampled_header(frame, header_protocol)}}.bytes();
}

TEST(WireAddress, ReadsAndWritesBothFamilies) {
  EXPECT_EQ(to_string(ip("192.0.2.1")), "192.0.2.1");
  EXPECT_EQ(ip("::ffff:192.0.2.1"), ip("192.0.2.1"));
  EXPECT_EQ(to_string(*wire::parse_prefix("192.0.2.77/24")), "192.0.2.0/24");
  EXPECT_EQ(to_string(*wire::parse_prefix("2001:DB8:0:0:ffff::1/65")), "2001:db8:0:0:8000::/65");
  EXPECT_TRUE(wire::parse_prefix("0.0.0.0/0")->contains(ip("203.0.113.9")));
  EXPECT_FALSE(wire::parse_prefix("::/0")->contains(ip("203.0.113.9")));
  for (const char* bad : {"", "192.0.2", "192.0.2.0/33", "::/129", "::/", "10.0.0.0/8x", "10.0.0.0/-1"}) {
    EXPECT_FALSE(wire::parse_prefix(bad)) << bad;
  }
}

TEST_F(Fields, Netflow5) {
  send(netflow5({.domain = 0x0102},
                {{.bytes = 1500,
                  .packets = 3,
                  .tcp_flags = 0x12,
                  .source_as = 64'496,
                  .destination_as = 64'497,
                  .next_hop = "192.0.2.7"}},
                0x4000 | 100));
  EXPECT_EQ(keys_of(flows.at(0)), "10.0.0.1 10.1.0.1 192.0.2.7 1500 3 64496 64497 1 2 40000 443 6 18");
  EXPECT_EQ(flows[0].sampling_rate, 100);
  EXPECT_EQ(batches.at(0).feed, (wire::FeedKey{ip("192.0.2.1"), 0x0102, wire::Protocol::netflow5}));
}

TEST_F(Fields, Netflow9AndIpfix) {
  const Elements record = between("2001:db8::1", "2001:db8:1::1",
                                  {{1, 1ULL << 40U, 8},
                                   {2, 1ULL << 33U, 8},
                                   {16, 4'200'000'000},
                                   {17, 64'497, 2},
                                   {10, 70'000},
                                   {14, 9, 2},
                                   {7, 53, 2},
                                   {11, 5353, 2},
                                   {4, 17, 1},
                                   {6, 0x102, 2},
                                   {61, 1, 1},
                                   {62, ip_bytes("fe80::1")},
                                   {18, ip_bytes("192.0.2.8")}});
  for (const unsigned version : {9, 10}) {
    send(Message(version).flows(256, {record}), new_year, "2001:db8::ff");
    EXPECT_EQ(
        keys_of(flows.back()),
        "2001:db8::1 2001:db8:1::1 192.0.2.8 1099511627776 8589934592 4200000000 64497 70000 9 53 5353 17 2");
    EXPECT_EQ(flows.back().direction, Direction::egress);
  }
  EXPECT_EQ(flows.size(), 2);
}

TEST_F(Fields, UnknownEnterpriseVariableAndShortenedOnesAreSkippedOrWidened) {
  const auto record = [](std::size_t name_length, std::uint64_t bytes) {
    return between("10.0.0.1", "10.1.0.1",
                   {{999, 0xabcdef, 3},
                    Element(1, 666).of_enterprise(9),
                    Element(96, std::string(name_length, 'x')).of_variable_length(),
                    {1, bytes, 3},
                    {210, 0, 0},
                    Element(82, "eth0").of_variable_length(),
                    {2, 5, 1}});
  };
  send(Message(10).flows(256, {record(0, 70'000), record(254, 2), record(300, 3)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{70'000, 2, 3}));
  EXPECT_EQ(feed().packets, 15);
}

TEST_F(Fields, ZeroFillIsNoRecord) {
  const Elements zeros = between("0.0.0.0", "0.0.0.0", {{1, 0, 8}, {2, 0}});
  send(Message(9).flows(256, {flow_of(256), zeros, zeros}).bytes() + std::string(1001, '\0'));
  EXPECT_EQ(scaled_bytes(), Numbers{256});
  EXPECT_EQ(feed().records, 1);
}

TEST_F(Fields, OneTemplateMayServeBothFamilies) {
  const Elements v6{{27, ip_bytes("2001:db8::1")}, {28, ip_bytes("2001:db8::2")}, {1, 1}};
  const Elements none{{27, ip_bytes("::")}, {28, ip_bytes("::")}, {1, 1}};
  send(Message(10).flows(256, {between("0.0.0.0", "0.0.0.0", v6), between("10.0.0.1", "10.1.0.1", none)}));
  EXPECT_EQ(flows.at(0).destination, ip("2001:db8::2"));
  EXPECT_EQ(flows.at(1).destination, ip("10.1.0.1"));
}

TEST_F(Fields, ADatagramMayHoldSeveralIpfixMessages) {
  send(Message(10).flows(256, {flow_of(1)}).bytes() +
       Message(10, {.sequence = 1}).data(256, {flow_of(2)}).bytes());
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 2}));
}

TEST_F(Sampling, EachRecordIsScaledByTheSamplerThatItNames) {
  send(Message(9).options(300, 1, {{{1, 0}, {48, 1, 1}, {50, 2000}}, {{1, 0}, {48, 2, 1}, {50, 4000}}}));
  send(Message(9).flows(256, {flow_of(1, {{48, 2, 2}}), flow_of(1, {{48, 1, 2}}), flow_of(1, {{48, 3, 2}})}));
  EXPECT_EQ(scaled_bytes(), (Numbers{4000, 2000, 1}));
  EXPECT_EQ(feed().unrated_records, 1);
}

TEST_F(Sampling, EveryWayOfStatingARate) {
  const std::vector<std::pair<Elements, double>> ways{{{{305, 1}, {306, 499}}, 500},
                                                      {{{305, 1}, {306, 0}}, 1},
                                                      {{{305, 64}}, 64},
                                                      {{{309, 2}, {310, 1001}, {305, 1}, {306, 9}}, 500.5},
                                                      {{{34, 128}}, 128},
                                                      {{{34, 0}, {50, 77}}, 77},
                                                      {{{311, std::bit_cast<std::uint64_t>(0.125), 8}}, 8},
                                                      {{{311, std::bit_cast<std::uint32_t>(0.25F)}}, 4},
                                                      {{{307, 100}, {308, 900}}, 10}};
  std::uint32_t domain = 0;
  for (auto [fields, rate] : ways) {
    send(Message(10, {.domain = ++domain}).flows(256, {flow_of(100, fields)}));
    EXPECT_EQ(scaled_bytes().back(), 100 * rate) << "in the record, " << domain;
    fields.insert(fields.begin(), {149, ++domain});
    send(Message(10, {.domain = domain}).options(300, 1, {fields}).flows(256, {flow_of(100)}));
    EXPECT_EQ(scaled_bytes().back(), 100 * rate) << "in options, " << domain;
    EXPECT_EQ(flows.back().rate_source, RateSource::announced);
  }
}

TEST_F(Sampling, TheMostSpecificAnnouncementApplies) {
  struct Scopes {
    unsigned version;
    std::uint16_t whole, interface, layout;
  };
  for (const auto& [version, whole, interface, layout] : {Scopes{9, 1, 2, 5}, Scopes{10, 144, 10, 145}}) {
    flows.clear();
    send(Message(version)
             .options(300, 1, {{{layout, 257, 2}, {34, 20}}})
             .options(301, 1, {{{interface, 7}, {34, 30}}})
             .options(302, 1, {{{whole, 1}, {34, 10}}})
             .flows(256, {flow_of(1, {{10, 1}, {34, 0}}), flow_of(1, {{10, 7}, {34, 0}}),
                          flow_of(1, {{10, 7}, {34, 40}})})
             .flows(257, {flow_of(1, {{10, 1}, {14, 7}, {61, 0}}), flow_of(1, {{10, 1}, {14, 7}, {61, 1}})}));
    send(Message(version).flows(256, {flow_of(1, {{10, 7}})}), new_year, "192.0.2.2");
    EXPECT_EQ(scaled_bytes(), (Numbers{10, 30, 40, 20, 30, 1})) << version;
  }
}

TEST_F(Sampling, ALoneSamplerCoversRecordsThatNameNone) {
  send(Message(10).options(300, 1, {{{302, 5}, {305, 1}, {306, 99}}}).flows(256, {flow_of(1)}));
  send(Message(10).data(300, {{{302, 6}, {305, 1}, {306, 9}}}).data(256, {flow_of(1)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{100, 1}));
}

TEST_F(Sampling, LineCardsShareSamplersButNotTheirOwnRates) {
  send(Message(9).options(300, 1, {{{3, 0}, {48, 1}, {50, 512}}}).options(301, 1, {{{3, 0}, {34, 7}}}));
  send(Message(9, {.domain = 256}).flows(256, {flow_of(1, {{48, 1}})}).flows(257, {flow_of(1)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{512, 1}));
}

TEST_F(Sampling, AByteSwappedRateIsFlaggedAndNotApplied) {
  send(Message(9).options(300, 1, {{{1, 0}, {34, 0x64000000}}}).flows(256, {flow_of(5)}));
  EXPECT_EQ(scaled_bytes(), Numbers{5});
  EXPECT_EQ(feed().implausible_rates, 1);
  EXPECT_EQ(feed().implausible_rate, 0x64000000);
}

TEST_F(Sampling, ADefaultYieldsToAnnouncementsAndAnOverrideDoesNot) {
  decoder.configure(
      {.rates = {{*wire::parse_prefix("192.0.2.2"), 0, 7}, {*wire::parse_prefix("192.0.2.0/24"), 3, 0}},
       .default_rate = 2});
  for (const char* source : {"192.0.2.1", "192.0.2.2", "198.51.100.1"}) {
    for (const std::uint16_t announced : {0, 100})
      send(netflow5({}, {{.bytes = 1}}, announced), new_year, source);
  }
  EXPECT_EQ(scaled_bytes(), (Numbers{3, 100, 7, 7, 2, 100}));
  EXPECT_EQ(flows[0].rate_source, RateSource::fallback);
  EXPECT_EQ(flows[3].rate_source, RateSource::overridden);
  decoder.configure({});
  send(netflow5({}, {{.bytes = 1}}, 100), new_year, "192.0.2.2");
  EXPECT_EQ(scaled_bytes().back(), 100);
}

TEST_F(Sampling, TheFirstAnnouncementAfterFlowsIsMarkedOnce) {
  const Message announcement = Message(10).options(300, 1, {{{149, 0}, {34, 1000}}});
  send(Message(10).flows(256, {flow_of(1)}));
  send(announcement);
  send(Message(10).data(256, {flow_of(1)}));
  send(announcement);
  Numbers marks;
  for (const wire::Batch& batch : batches) marks.push_back(batch.first_rate);
  EXPECT_EQ(marks, (Numbers{0, 1000, 0, 0}));
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 1000}));
}

TEST_F(Sampling, AFirstRateCoversItsWholeDatagram) {
  send(Message(10).flows(256, {flow_of(1)}).options(300, 1, {{{149, 0}, {34, 1000}}}));
  EXPECT_EQ(scaled_bytes(), Numbers{1000});
  EXPECT_EQ(batches.at(0).first_rate, 0);
  EXPECT_EQ(feed().options_records, 1);
}

TEST_F(FlowTimes, UptimeWraps) {
  send(netflow5({.uptime_ms = 1000}, {{.first_ms = 4'294'966'296, .last_ms = 500}}));
  EXPECT_EQ(last_span(), (Span{-2000, -500}));
  send(Message(9, {.uptime_ms = 1000}).flows(256, {flow_of(1, {{22, 4'294'966'296}, {21, 500}})}));
  EXPECT_EQ(last_span(), (Span{-2000, -500}));
}

TEST_F(FlowTimes, AFlowThatEndsJustAfterTheHeaderIsCurrent) {
  send(Message(9, {.uptime_ms = 66'892'000}).flows(256, {flow_of(1, {{22, 66'891'000}, {21, 66'892'160}})}));
  EXPECT_EQ(last_span(), (Span{-1000, 0}));
  EXPECT_EQ(feed().untimed_records, 0);
}

TEST_F(FlowTimes, WrongClocksAreCorrectedAndMeasured) {
  for (const Duration skew : {0h, 6h, -6h}) {
    const Timestamp now = new_year + skew;
    send(Message(10, {.time = now})
             .flows(256, {flow_of(1, {{152, unix_ms(now - 9s), 8}, {153, unix_ms(now - 4s), 8}})}));
    EXPECT_EQ(last_span(), (Span{-9000, -4000}));
    EXPECT_EQ(feed().skew, skew);
  }
}

TEST_F(FlowTimes, ADatagramThatIsHeldUpKeepsItsTimes) {
  send(netflow5({}, {{}}));
  send(netflow5({.sequence = 1}, {{.first_ms = 3'599'000}}), new_year + 40s);
  EXPECT_EQ(last_span(), (Span{-1000, 0}));
  EXPECT_EQ(feed().skew, 0s);
}

TEST_F(FlowTimes, EveryWayOfStatingThem) {
  const std::uint64_t now_ms = unix_ms(new_year);
  const auto ntp = [&](std::uint64_t seconds_ago) {
    return (now_ms / 1000 + 2'208'988'800 - seconds_ago) << 32U;
  };
  const std::vector<Elements> ways{{{150, now_ms / 1000 - 9}, {151, now_ms / 1000 - 4}},
                                   {{154, ntp(9), 8}, {155, ntp(4), 8}},
                                   {{156, ntp(9), 8}, {157, ntp(4), 8}},
                                   {{158, 9'000'000}, {159, 4'000'000}},
                                   {{152, now_ms - 9000, 8}, {161, 5000}},
                                   {{153, now_ms - 4000, 8}, {162, 5'000'000}},
                                   {{152, now_ms - 9000, 8}, {323, now_ms - 4000, 8}},
                                   {{160, now_ms - 20'000, 8}, {22, 11'000}, {21, 16'000}}};
  for (const Elements& fields : ways) {
    send(Message(10).flows(256, {flow_of(1, fields)}));
    EXPECT_EQ(last_span(), (Span{-9000, -4000})) << fields.front().id;
  }
  send(
      Message(10).flows(256, {flow_of(1, {{154, ntp(2) + (1U << 30U), 8}, {155, ntp(1) + (1U << 31U), 8}})}));
  EXPECT_EQ(last_span(), (Span{-1750, -500}));
}

TEST_F(FlowTimes, IpfixUptimesGoByTheAnnouncedBootOrElseByTheNewestFlow) {
  send(Message(10).flows(256, {flow_of(1, {{22, 95'000}, {21, 100'000}})}));
  EXPECT_EQ(last_span(), (Span{-5000, 0}));
  send(Message(10, {.sequence = 1, .time = new_year + 10s})
           .data(256, {flow_of(1, {{22, 80'000}, {21, 90'000}})}),
       new_year + 10s);
  EXPECT_EQ(last_span(), (Span{-20'000, -10'000}));
  send(Message(10, {.sequence = 2})
           .options(300, 1, {{{143, 1}, {160, unix_ms(new_year - 115s), 8}}})
           .data(256, {flow_of(1, {{22, 95'000}, {21, 100'000}})}));
  EXPECT_EQ(last_span(), (Span{-20'000, -15'000}));
}

TEST_F(FlowTimes, MissingOrSenselessOnesGiveTheArrival) {
  const std::uint64_t now_ms = unix_ms(new_year);
  const std::vector<Elements> ways{{},
                                   {{22, 0}, {21, 0}},
                                   {{152, 0, 8}, {153, now_ms, 8}},
                                   {{152, now_ms, 8}, {153, now_ms - 5000, 8}},
                                   {{152, now_ms, 8}, {153, ~0ULL, 8}}};
  for (const Elements& fields : ways) {
    send(Message(9).flows(256, {flow_of(10, fields)}), new_year + 300ms);
    EXPECT_EQ(last_span(), (Span{300, 300}));
  }
  EXPECT_EQ(feed().untimed_records, 5);
  EXPECT_EQ(scaled_bytes(), Numbers(5, 10));
}

TEST_F(FlowTimes, LongFlowsKeepTheirSpanAndShowAsDelay) {
  send(netflow5({.uptime_ms = 90'000'000}, {{.first_ms = 90'000'000 - 79'200'000, .last_ms = 90'000'000}}));
  EXPECT_EQ(last_span(), (Span{-79'200'000, 0}));
  EXPECT_EQ(feed().export_delay, 22h);
  send(netflow5({.sequence = 1, .time = new_year + 1h}, {{.first_ms = 1'800'000}}), new_year + 1h);
  EXPECT_EQ(feed().export_delay, 30min);
}

TEST_F(Counting, TotalsServeOnlyWithoutDeltasAndPostCountsAreNotAdded) {
  send(Message(10)
           .flows(256, {flow_of(1, {{85, 500}, {86, 50}, {23, 7}, {24, 7}, {232, 9, 2}})})
           .flows(257, {between("10.0.0.1", "10.1.0.1", {{85, 20}, {86, 2}, {23, 7}})})
           .flows(258, {between("10.0.0.1", "10.1.0.1", {{23, 300}, {24, 3}})}));
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 20, 300}));
  EXPECT_EQ(feed().packets, 6);
}

TEST_F(Counting, ABiflowIsOneRecordAndTwoFlows) {
  send(Message(10).flows(256, {flow_of(100, {Element(1, 900).of_enterprise(29305),
                                             Element(2, 4).of_enterprise(29305),
                                             Element(6, 0x12).of_enterprise(29305),
                                             {6, 2},
                                             {10, 1},
                                             {14, 2},
                                             {7, 40'000},
                                             {11, 443},
                                             {16, 5},
                                             {17, 6}})}));
  EXPECT_EQ(keys_of(flows.at(0)), "10.0.0.1 10.1.0.1 :: 100 1 5 6 1 2 40000 443 0 2");
  EXPECT_EQ(keys_of(flows.at(1)), "10.1.0.1 10.0.0.1 :: 900 4 6 5 2 1 443 40000 0 18");
  EXPECT_TRUE(flows[1].reverse);
  EXPECT_EQ(batches.at(0).records, 1);
  EXPECT_EQ(feed().bytes, 1000);
}

Elements firewall_event(std::uint64_t event, std::uint64_t there, std::uint64_t back,
                        std::uint64_t connection = 1) {
  return between("10.0.0.1", "10.1.0.1", {{148, connection}, {233, event, 1}, {231, there}, {232, back}});
}

TEST_F(Counting, ATeardownThatRepeatsTheTotalsAddsNothing) {
  send(Message(9).flows(256, {firewall_event(1, 0, 0), firewall_event(5, 100, 900)}));
  send(Message(9, {.sequence = 1}).flows(257, {firewall_event(2, 100, 900)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{100, 900}));
  EXPECT_EQ(flows[1].source, ip("10.1.0.1"));
  EXPECT_EQ(feed().bytes, 1000);
  EXPECT_EQ(feed().records, 3);
}

TEST_F(Counting, ATeardownAddsWhatNoUpdateDid) {
  send(Message(9).flows(256, {firewall_event(5, 10, 0), firewall_event(5, 20, 0), firewall_event(2, 35, 0),
                              firewall_event(2, 7, 0, 2), firewall_event(5, 50, 0, 3),
                              firewall_event(5, 4, 0, 3), firewall_event(2, 4, 0, 3)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{10, 20, 5, 7, 50, 4}));
}

TEST_F(Counting, ConnectionsAreRememberedUpToALimit) {
  const auto run = [&] {
    for (const std::uint64_t event : {5, 2}) {
      for (std::uint64_t id = 0; id < 500; ++id)
        send(Message(9).flows(256, {firewall_event(event, 1, 0, id)}));
    }
  };
  run();
  EXPECT_EQ(feed().bytes, 500);
  decoder = wire::Decoder({.limits = {.connections = 64}});
  run();
  EXPECT_EQ(decoder.health().forgotten_connections, 500 - 64);
  EXPECT_EQ(feed().bytes, 1000 - 64);
}

TEST_F(Counting, RunningTotalsCountOnlyTheirGrowth) {
  for (const auto& [seconds, total] : {std::pair{60s, 1000U}, {120s, 1500U}}) {
    const Timestamp now = new_year + seconds;
    const Elements fields{
        {152, unix_ms(new_year), 8}, {153, unix_ms(now), 8}, {85, total}, {86, total / 100}};
    send(Message(10, {.time = now}).flows(256, {between("10.0.0.1", "10.1.0.1", fields)}), now);
  }
  EXPECT_EQ(scaled_bytes(), (Numbers{1000, 500}));
  EXPECT_EQ(last_span(), (Span{60'000, 120'000}));
  EXPECT_EQ(feed().bytes, 2500) << "health has what was exported";
}

TEST_F(Counting, DroppedTrafficIsMarked) {
  const std::string header = sampled_header(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 100)));
  send(Message(10).flows(
      256, {flow_of(1, {{89, 0x40, 1}}), flow_of(1, {{89, 0x83, 1}}), flow_of(1, {{89, 0xc2, 1}})}));
  send(Message(9).flows(256, {firewall_event(3, 60, 0)}));
  send(sflow({}, "192.0.2.1",
             {FlowSample{.records = {header}, .output = 0x4000'0102}.bytes(),
              FlowSample{.records = {header}, .output = 0x4000'0102, .expanded = true}.bytes(),
              sflow_tagged(5, words({1, 0, 3, 0, 3, 0, 258, 1}) + header),
              FlowSample{.records = {header}, .output = 0x8000'0003}.bytes()}));
  std::string marks;
  for (const wire::Flow& flow : flows) marks += flow.dropped ? 'D' : '.';
  EXPECT_EQ(marks, ".D.DDDD.");
  EXPECT_EQ(keys_of(flows.at(6)), "10.0.0.1 10.1.0.1 :: 100 1 0 0 3 0 40000 443 6 16");
  EXPECT_EQ(flows.at(7).output_interface, 0);
}

TEST_F(Counting, SampledFramesGiveIpBytesThoughHealthHasWholeFrames) {
  const std::string frame = ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 1000), shorts({0x8100, 7}));
  send(
      Message(10)
          .flows(256,
                 {{{312, frame.size(), 2}, Element(315, frame.substr(0, 100)).of_variable_length(), {10, 3}}})
          .flows(257, {{{10, 3}, {315, frame.substr(0, 64)}, {312, frame.size(), 2}}})
          .flows(258, {{{10, 3}, Element(313, frame.substr(18, 64)).of_variable_length()}}));
  send(sflow({}, "192.0.2.1",
             {FlowSample{.records = {sampled_header(frame)}, .input = 3, .output = 0}.bytes()}));
  ASSERT_EQ(flows.size(), 4);
  for (const wire::Flow& flow : flows)
    EXPECT_EQ(keys_of(flow), "10.0.0.1 10.1.0.1 :: 1000 1 0 0 3 0 40000 443 6 16");
  EXPECT_EQ(feed(0).bytes, 1018 + 1018 + 1000);
  EXPECT_EQ(feed(0).untimed_records, 0);
  EXPECT_EQ(feed(1).bytes, 1022);
}

TEST_F(Sflow, HeadersAreReadThroughEveryWrapping) {
  const std::string packet = tcp_packet("10.0.0.1", "10.1.0.1", 500);
  const std::string labels = words({0x0001'0040, 0x0002'0140});
  send(sflow({}, "192.0.2.1",
             {sample_of(ethernet(packet)), sample_of(ethernet(packet, shorts({0x88a8, 1, 0x8100, 2}))),
              sample_of(mac_addresses() + shorts({0x8100, 2, 0x8847}) + labels + packet),
              sample_of(mac_addresses() + shorts({0x8847}) + labels + words({0}) + ethernet(packet)),
              sample_of(mac_addresses() + shorts({0x8864, 0x1100, 1, 502, 0x21}) + packet),
              sample_of(ethernet(packet, shorts({508, 0xaaaa, 0x0300, 0}))), sample_of(packet, 11),
              sample_of(labels + packet, 13), sample_of(shorts({0xff03, 0x21}) + packet, 7)}));
  ASSERT_EQ(flows.size(), 9);
  for (const wire::Flow& flow : flows)
    EXPECT_EQ(keys_of(flow), "10.0.0.1 10.1.0.1 :: 500 1 0 0 1 2 40000 443 6 16");
}

TEST_F(Sflow, PortsAreReadOnlyWhereTheyAre) {
  const std::string hop_by_hop = shorts({0x1100, 0, 0, 0});
  send(sflow(
      {}, "2001:db8::9",
      {sample_of(ethernet(ip_packet("2001:db8::1", "2001:db8::2", 0, hop_by_hop + udp("data", 53, 54)))),
       sample_of(ethernet(ip_packet("10.0.0.1", "10.1.0.1", 17, "the middle of it", 7, 100)))}));
  EXPECT_EQ(keys_of(flows.at(0)), "2001:db8::1 2001:db8::2 :: 60 1 0 0 1 2 53 54 17 0");
  EXPECT_EQ(keys_of(flows.at(1)), "10.0.0.1 10.1.0.1 :: 36 1 0 0 1 2 0 0 17 0");
}

TEST_F(Sflow, AnOffloadedPacketTakesItsLengthFromTheFrame) {
  send(sflow({}, "192.0.2.1",
             {sample_of(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 9000).replace(2, 2, 2, '\0')))}));
  EXPECT_EQ(scaled_bytes(), Numbers{9000});
}

TEST_F(Sflow, ParsedRecordsAndRoutes) {
  const auto parsed = [](std::uint32_t format, const char* source, const char* destination) {
    return sflow_tagged(format,
                        words({1400, 6}) + ip_bytes(source) + ip_bytes(destination) + words({80, 81, 2, 0}));
  };
  const std::string gateway = sflow_tagged(
      1003, sflow_address("192.0.2.8") + words({1, 64'496, 2, 2, 2, 2, 3, 4, 2, 1, 64'511, 0, 100}));
  const std::string router = sflow_tagged(1002, sflow_address("192.0.2.7") + words({24, 24}));
  const std::string of_a_vendor = sflow_tagged(4413U << 12U | 1U, "anything");
  send(sflow({}, "192.0.2.1",
             {FlowSample{{of_a_vendor, parsed(3, "10.0.0.1", "10.1.0.1"), gateway, router}, 512}.bytes(),
              sflow_tagged(2, words({1, 1, 0})), of_a_vendor,
              FlowSample{.records = {parsed(4, "2001:db8::1", "2001:db8::2"), router},
                         .rate = 64,
                         .output = 70'000'000,
                         .source = 70'000'000,
                         .expanded = true}
                  .bytes()}));
  EXPECT_EQ(keys_of(flows.at(0)), "10.0.0.1 10.1.0.1 192.0.2.8 1400 1 64496 64511 1 2 80 81 6 2");
  EXPECT_EQ(keys_of(flows.at(1)), "2001:db8::1 2001:db8::2 192.0.2.7 1400 1 0 0 1 70000000 80 81 6 2");
  EXPECT_EQ(flows[0].direction, Direction::ingress);
  EXPECT_EQ(flows[1].direction, Direction::egress);
  EXPECT_EQ(feed().scaled_bytes, 1400 * (512 + 64));
  EXPECT_EQ(feed().options_records, 1);
}

TEST_F(Sflow, AFrameWithNoIpIsARecordButNoFlow) {
  send(sflow({}, "192.0.2.1", {sample_of(mac_addresses() + shorts({0x0806}) + std::string(46, '\x45'))}));
  EXPECT_TRUE(flows.empty());
  EXPECT_EQ(feed().bytes, 64);
  EXPECT_EQ(feed().non_ip_records, 1);
}

TEST_F(Sflow, AgentsBehindOneRelayAreTwoExporters) {
  for (const char* agent : {"198.51.100.1", "198.51.100.2"}) send(sflow({}, agent, {}));
  EXPECT_EQ(feed(0).feed.exporter, ip("198.51.100.1"));
  EXPECT_EQ(feed(1).feed.exporter, ip("198.51.100.2"));
}

TEST_F(Sflow, TheAgentsOwnDropsCountAsLoss) {
  const std::string header = sampled_header(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 100)));
  std::uint32_t sequence = 0;
  for (const std::uint32_t drops : {1000, 1030, 1020, 1040, 0, 2}) {
    send(sflow({.sequence = ++sequence}, "192.0.2.1",
               {FlowSample{.records = {header}, .drops = drops}.bytes()}));
  }
  EXPECT_EQ(lost, 42);
  EXPECT_EQ(feed().sampler_drops, 42);
}

}  // namespace
}  // namespace lacuna::test
