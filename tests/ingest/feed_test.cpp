// What holds across datagrams: templates, sequence numbers, restarts, bad input and limits.
#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "tests/ingest/decoder_fixture.hpp"
#include "tests/support/support.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

using Templates = DecoderFixture;
using SavedTemplates = DecoderFixture;
using BadDatagrams = DecoderFixture;
using DecoderLimits = DecoderFixture;

// Of the same length as flow_of, but with the bytes where that has the addresses.
Elements other_layout(std::uint64_t bytes) {
  return {{1, bytes, 8}, {2, 1}, {8, ip_bytes("10.0.0.1")}, {12, ip_bytes("10.1.0.1")}};
}

TEST_F(Templates, BelongToTheirExporterAndDomain) {
  for (const unsigned version : {9, 10}) {
    flows.clear();
    send(Message(version).define(256, flow_of(0)));
    send(Message(version).define(256, other_layout(0)), new_year, "192.0.2.2");
    send(Message(version, {.domain = 1}).define(256, other_layout(0)));
    send(Message(version).data(256, {flow_of(1)}));
    send(Message(version).data(256, {other_layout(2)}), new_year, "192.0.2.2");
    send(Message(version, {.domain = 1}).data(256, {other_layout(3)}));
    EXPECT_EQ(scaled_bytes(), (Numbers{1, 2, 3}));
  }
}

TEST_F(Templates, MayFollowTheirDataInOneDatagram) {
  send(Message(9).data(256, {flow_of(1)}).flows(256, {flow_of(2)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 2}));
  EXPECT_FALSE(batches.at(0).lacks_template);
}

TEST_F(Templates, AreRedefinedWhereTheyStand) {
  send(Message(10).flows(256, {flow_of(1)}).flows(256, {other_layout(2)}));
  send(Message(10).data(256, {other_layout(3)}).flows(256, {flow_of(4)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 2, 3, 4}));
}

TEST_F(Templates, AreNotWithdrawnOverUdp) {
  send(Message(10).define(256, flow_of(0)).set(2, shorts({256, 0, 2, 0})).data(256, {flow_of(1)}));
  EXPECT_EQ(scaled_bytes(), Numbers{1});
}

TEST_F(Templates, DataWaitsForThemAndKeepsItsTimeAndRate) {
  const Elements rate{{1, 0}, {34, 10}};
  const Elements record = flow_of(1, {{22, 3'598'000}, {21, 3'599'000}});
  send(Message(9).data(256, {record}).data(300, {rate}));
  EXPECT_TRUE(batches.at(0).lacks_template);
  EXPECT_EQ(feed().missing_templates, (std::vector<std::uint16_t>{256, 300}));
  send(Message(9, {1, 0, new_year + 1min, 3'660'000}).define(256, record).define_options(300, 1, rate),
       new_year + 1min);
  EXPECT_EQ(scaled_bytes(), Numbers{10});
  EXPECT_EQ(last_span(), (Span{-2000, -1000}));
  EXPECT_EQ(batches.at(2).arrival, new_year);
  EXPECT_TRUE(feed().missing_templates.empty());
}

TEST_F(Templates, DataWaitsABoundedTime) {
  send(Message(9).data(256, {flow_of(1)}));
  send(Message(9).data(256, {flow_of(2)}), new_year + 10min);
  decoder.expire(new_year + 31min);
  send(Message(9).define(256, flow_of(0)), new_year + 31min);
  EXPECT_EQ(scaled_bytes(), Numbers{2});
  EXPECT_EQ(feed().sets_without_template, 2);
  EXPECT_EQ(feed().sets_dropped, 1);
}

TEST_F(Templates, ServeEverySourcePort) {
  send(Message(9).define(256, flow_of(0)), new_year, "192.0.2.1", 1);
  for (std::uint16_t port = 1; port <= 10'000; ++port) {
    send(Message(9, {.sequence = port}).data(256, {flow_of(1)}), new_year, "192.0.2.1", port);
  }
  send(Message(9, {.sequence = 10'001}).define(256, other_layout(0)), new_year, "192.0.2.1", 2);
  send(Message(9, {.sequence = 10'002}).data(256, {other_layout(1)}), new_year, "192.0.2.1", 1);
  EXPECT_EQ(scaled_bytes(), Numbers(10'001, 1));
  EXPECT_EQ(decoder.health().feeds.size(), 1);
  EXPECT_EQ(feed().templates, 1);
  EXPECT_EQ(lost, 0);
}

TEST_F(Templates, OfTwoProcessesBehindOneAddressStayApart) {
  send(Message(10).define(256, flow_of(0)), new_year, "192.0.2.1", 1);
  send(Message(10).define(256, other_layout(0)), new_year, "192.0.2.1", 2);
  send(Message(10).data(256, {flow_of(1)}), new_year, "192.0.2.1", 1);
  send(Message(10).data(256, {other_layout(2)}), new_year, "192.0.2.1", 2);
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 2}));
}

TEST_F(SavedTemplates, DecodeAndScaleAtOnce) {
  const Elements record = flow_of(2, {{48, 1}, Element(5, "text").of_enterprise(9).of_variable_length()});
  send(Message(10, {.sequence = 50}).define(256, record).options(300, 1, {{{48, 1}, {50, 1000}}}));
  const std::string saved(seed_fuzzer("saved_flows", decoder.save()));
  decoder = wire::Decoder();
  decoder.restore(saved);
  EXPECT_EQ(decoder.save(), saved);
  EXPECT_TRUE(decoder.health().feeds.empty()) << "not heard yet";
  decoder.expire(new_year + 72h);
  send(Message(10, {.sequence = 90'000, .time = new_year + 72h}).data(256, {record}), new_year + 72h);
  EXPECT_EQ(scaled_bytes(), Numbers{2000});
  EXPECT_EQ(lost, 0);
}

TEST_F(SavedTemplates, OfTheFirstFormatStillOpen) {
  const std::string hex =
      "715ba7290101000000010000000000000000000000010200c0ffff000000000000010000000000000000010200c0ffff000002"
      "000000000100000050c30400000008000400000000000c00040000000000010008000000000002000400000000002c01010100"
      "50c30200000001000400000000002200040000000000010000000400000000000000000000000000408f40";
  std::string saved;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    saved += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  decoder.restore(saved);
  send(Message(9).data(256, {flow_of(2)}));
  EXPECT_EQ(scaled_bytes(), Numbers{2000});
}

TEST_F(SavedTemplates, TellWhetherARestartChangedTheRateInUse) {
  constexpr std::uint16_t announced = 64;
  std::uint32_t sequence = 0;
  const auto restart = [&](double fallback, double overriding) {
    const std::string saved(seed_fuzzer("saved_flows", decoder.save()));
    decoder = wire::Decoder({.rates = {{{ip("192.0.2.1")}, fallback, overriding}}});
    decoder.restore(saved);
  };
  const auto is_rescaled = [&](std::uint16_t sampling) {
    send(netflow5({.sequence = sequence++}, {{}}, sampling));
    return batches.back().rescaled;
  };
  restart(10, 0);
  EXPECT_FALSE(is_rescaled(0)) << "a new feed has no past";
  restart(10, 0);
  EXPECT_FALSE(is_rescaled(0));
  restart(20, 0);
  restart(20, 0);
  EXPECT_TRUE(is_rescaled(0)) << "though it was not heard in between";
  EXPECT_FALSE(is_rescaled(0));
  restart(30, 0);
  EXPECT_FALSE(is_rescaled(announced)) << "the default is not in use";
  restart(30, 100);
  EXPECT_TRUE(is_rescaled(announced));
  restart(30, 0);
  EXPECT_TRUE(is_rescaled(announced));
}

TEST_F(SavedTemplates, AreNotForcedOnDataOfAnotherShape) {
  send(Message(9).define(256, flow_of(0)));
  const std::string saved = decoder.save();
  decoder = wire::Decoder();
  decoder.restore(saved);
  const Elements longer = flow_of(7, {{10, 1}, {14, 2}});
  send(Message(9).data(256, {longer}));
  EXPECT_TRUE(flows.empty());
  send(Message(9).define(256, longer));
  EXPECT_EQ(scaled_bytes(), Numbers{7});
}

TEST_F(SavedTemplates, HaveARevisionThatRepeatsLeaveAlone) {
  const auto announce = [&](const Elements& record, std::uint64_t rate) {
    const std::uint64_t before = decoder.revision();
    send(Message(9).flows(256, {record}).options(300, 1, {{{1, 0}, {34, rate}}}));
    return decoder.revision() != before;
  };
  EXPECT_TRUE(announce(flow_of(1), 10));
  EXPECT_FALSE(announce(flow_of(2), 10));
  EXPECT_TRUE(announce(flow_of(2), 20));
  EXPECT_TRUE(announce(other_layout(2), 20));
}

TEST_F(SavedTemplates, ThatAreDamagedAreRefused) {
  send(Message(9).define(256, flow_of(0)));
  const std::string saved = decoder.save();
  wire::Decoder fresh;
  for (std::size_t at = 0; at < saved.size(); ++at) {
    std::string flipped = saved;
    flipped[at] ^= 1;
    EXPECT_THROW(fresh.restore(flipped), Error);
    EXPECT_THROW(fresh.restore(saved.substr(0, at)), Error);
  }
  EXPECT_EQ(fresh.revision(), 0);
}

class Sequences : public DecoderFixture {
 public:
  static constexpr unsigned sflow_version = 0;

  void send_records(unsigned version, const Header& header, std::size_t records,
                    Timestamp arrival = new_year) {
    const std::string sample =
        FlowSample{.records = {sampled_header(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 40)))}}.bytes();
    if (version == sflow_version)
      return send(sflow(header, "192.0.2.1", std::vector(records, sample)), arrival);
    if (version == 5) return send(netflow5(header, std::vector<V5Record>(records)), arrival);
    send(Message(version, header).flows(256, std::vector(records, flow_of(1))), arrival);
  }

  // What the batches and the health say, once all is settled.
  void expect_counts(std::int64_t lost_records, std::uint64_t restarts) {
    decoder.expire(new_year + 1h);
    EXPECT_EQ(lost, lost_records);
    EXPECT_EQ(feed().lost_records, lost_records);
    EXPECT_EQ(feed().restarts, restarts);
    EXPECT_EQ(std::ranges::count(batches, true, &wire::Batch::restarted), restarts);
    decoder = wire::Decoder();
    batches.clear();
    lost = 0;
  }
};

TEST_F(Sequences, ReorderingIsNeitherLossNorRestart) {
  for (const unsigned version : {sflow_version, 5U, 9U, 10U}) {
    for (const std::uint32_t base : {0U, 100U, 0xffff'fffeU}) {
      SCOPED_TRACE(std::to_string(version) + " from " + std::to_string(base));
      for (const std::uint32_t step : {0, 2, 1, 3}) {
        send_records(version, {.sequence = base + step, .uptime_ms = 50'000 + 100 * step}, 1);
      }
      expect_counts(0, 0);
      for (const std::uint32_t step : {1, 0, 2, 3}) send_records(version, {.sequence = base + step}, 1);
      expect_counts(0, 0);
    }
  }
}

TEST_F(Sequences, CountInTheUnitsOfTheirProtocol) {
  for (const unsigned version : {sflow_version, 5U, 9U, 10U}) {
    SCOPED_TRACE(version);
    const std::uint32_t step = version == 5 || version == 10 ? 10 : 1;
    for (const std::uint32_t index : {1, 2, 5, 6}) {
      send_records(version, {.sequence = index * step}, 10);
      send_records(version,
                   {.sequence = 900'000 + static_cast<std::uint32_t>(batches.size() / 2) * step, .domain = 1},
                   10);
    }
    expect_counts(20, 0);
  }
}

TEST_F(Sequences, AddUpWhateverTheOrder) {
  std::mt19937_64 random(seed());
  std::vector<std::pair<std::uint32_t, std::uint32_t>> sent;
  std::uint32_t number = 77;
  std::int64_t withheld = 0;
  for (int index = 0; index < 200; ++index) {
    const std::uint32_t records = 1 + random() % 30;
    if (index % 10 == 5) {
      withheld += records;
    } else {
      sent.emplace_back(number, records);
    }
    number += records;
  }
  for (auto block = sent.begin() + 1; block + 6 < sent.end(); block += 6)
    std::shuffle(block, block + 6, random);
  for (const auto& [sequence, records] : sent) send_records(5, {.sequence = sequence}, records);
  expect_counts(withheld, 0);
}

TEST_F(Sequences, ARestartBringsANewLayoutAndNoLoss) {
  for (const unsigned version : {9, 10}) {
    for (const std::uint32_t before : {3U, 5000U, 4'000'000'000U}) {
      SCOPED_TRACE(std::to_string(version) + " from " + std::to_string(before));
      flows.clear();
      send(Message(version, {.sequence = before, .uptime_ms = 3'000'000'000}).flows(256, {flow_of(1)}));
      send(Message(version, {0, 0, new_year + 1min, 0})
               .data(256, {other_layout(2)})
               .define(256, other_layout(0)),
           new_year + 1min);
      send(Message(version, {1, 0, new_year + 1min, 10}).data(256, {other_layout(3)}), new_year + 1min);
      EXPECT_EQ(scaled_bytes(), (Numbers{1, 2, 3}));
      expect_counts(0, 1);
    }
  }
}

TEST_F(Sequences, UptimeWrappingIsNoRestart) {
  send_records(9, {.sequence = 8, .uptime_ms = 0xffff'ff00}, 1);
  send_records(9, {.sequence = 10, .time = new_year + 1s, .uptime_ms = 744}, 1, new_year + 1s);
  expect_counts(1, 0);
}

TEST_F(Sequences, OtherWaysOfCountingAreLearnt) {
  const std::vector<std::uint32_t> sizes{6, 30, 12, 25, 3, 28, 30, 9, 17};
  // IPFIX that counts the message's own records too, or counts messages; v9 that counts records.
  for (const int habit : {0, 1, 2}) {
    SCOPED_TRACE(habit);
    std::uint32_t records = 0;
    std::uint32_t messages = 0;
    for (const std::uint32_t size : sizes) {
      const std::uint32_t sequence = habit == 0 ? records + size : habit == 1 ? messages : records;
      send_records(habit == 2 ? 9 : 10, {.sequence = sequence}, size);
      records += size;
      ++messages;
    }
    expect_counts(0, 0);
  }
}

TEST_F(Sequences, UnreadableDataIsNotTakenForLoss) {
  send(Message(10).data(256, {flow_of(1), flow_of(1)}));
  send(Message(10, {.sequence = 2}).define(256, flow_of(0)));
  expect_counts(0, 0);
}

TEST_F(Sequences, ThatFollowNoRuleAreFlaggedAndIgnored) {
  for (std::uint32_t index = 0; index < 50; ++index) {
    send_records(9, {.sequence = 70'000 + index}, 1);
    send_records(9, {.sequence = 90'000 + index}, 1);
  }
  EXPECT_TRUE(feed().erratic_sequence);
  expect_counts(0, 0);
  for (int repeat = 0; repeat < 20; ++repeat) send_records(10, {}, 5);
  EXPECT_EQ(feed().records, 100);
  EXPECT_EQ(feed().duplicates, 19);
  expect_counts(0, 0);
}

TEST_F(BadDatagrams, CutShortAnywhereGiveNoFlowsAndHarmNoOneElse) {
  const std::string sample =
      FlowSample{{sampled_header(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 100)))}}.bytes();
  send(Message(9).define(256, other_layout(0)), new_year, "192.0.2.2");
  for (const std::string& whole :
       {netflow5({}, {{}, {}}), Message(9).flows(256, {flow_of(1), flow_of(2)}).bytes(),
        Message(10).flows(256, {flow_of(1)}).bytes(), sflow({}, "192.0.2.1", {sample, sample})}) {
    for (std::size_t length = 0; length < whole.size(); ++length) send(whole.substr(0, length));
  }
  const wire::DecoderHealth health = decoder.health();
  // v9 has no length, so a cut between its sets leaves a sound datagram.
  EXPECT_EQ(health.malformed + health.unrecognised + batches.size(), health.datagrams);
  EXPECT_LT(batches.size(), 10);
  send(Message(9).data(256, {other_layout(5)}), new_year, "192.0.2.2");
  EXPECT_EQ(scaled_bytes(), Numbers{5});
}

TEST_F(BadDatagrams, AreCountedAgainstTheirFeedWithTheCause) {
  const Elements named = flow_of(1, {Element(82, "eth0").of_variable_length()});
  send(Message(10).define(256, named));
  const std::vector<std::pair<Message, std::string_view>> faults{
      {Message(10).data(256, {named}).set(2, shorts({257, 1, 1, 0})), "a template is invalid"},
      {Message(10).set(2, shorts({257, 9, 1, 4})), "a template is invalid"},
      {Message(10).set(3, shorts({257, 1, 2, 1, 4})), "a template is invalid"},
      {Message(10).data(256, {named}).set(256, std::string(30, '\xf0')),
       "a record runs past the end of its set"}};
  for (const auto& [message, cause] : faults) {
    send(message);
    EXPECT_EQ(feed().malformed_cause, cause);
  }
  EXPECT_EQ(feed().malformed, faults.size());
  EXPECT_EQ(feed().records, 0);
  EXPECT_EQ(batches.size(), 1);
}

TEST_F(BadDatagrams, FromStrangersAreKeptOut) {
  send(Message(9).define(256, flow_of(0)), new_year, "203.0.113.1");
  decoder.configure({.allow = {*wire::parse_prefix("192.0.2.0/24")}});
  send(netflow5({}, {{.bytes = 1}}), new_year, "203.0.113.1");
  send(sflow({}, "192.0.2.1", {}), new_year, "203.0.113.1");
  send(netflow5({}, {{.bytes = 2}}));
  EXPECT_EQ(scaled_bytes(), Numbers{2});
  EXPECT_EQ(decoder.health().not_allowed, 2);
  EXPECT_EQ(decoder.health().feeds.size(), 1);
}

TEST_F(DecoderLimits, OfFeedsLeaveKnownOnesAloneAndLiftAsOthersExpire) {
  decoder.configure({.limits = {.feeds = 3, .feeds_per_source = 2}});
  for (std::uint32_t domain = 0; domain < 5; ++domain) send(netflow5({.domain = domain}, {}));
  send(netflow5({}, {}), new_year, "192.0.2.2");
  send(netflow5({}, {}), new_year, "192.0.2.3");
  EXPECT_EQ(decoder.health().over_feed_limit, 4);
  send(netflow5({}, {{.bytes = 1}}), new_year + 20h);
  decoder.expire(new_year + 25h);
  send(netflow5({}, {{.bytes = 2}}), new_year + 25h, "192.0.2.3");
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 2}));
  EXPECT_EQ(decoder.health().expired_feeds, 2);
}

TEST_F(DecoderLimits, OfTemplatesAndRatesAreCounted) {
  decoder.configure({.limits = {.templates_per_feed = 2, .rates_per_feed = 2}});
  send(Message(10).options(300, 1, {{{10, 1}, {34, 5}}, {{10, 2}, {34, 5}}, {{10, 3}, {34, 5}}}));
  send(Message(10).flows(256, {flow_of(1)}).flows(257, {flow_of(2)}));
  send(Message(10).flows(256, {other_layout(3)}));
  EXPECT_EQ(scaled_bytes(), (Numbers{1, 3}));
  EXPECT_EQ(feed().templates_refused, 1);
  EXPECT_EQ(feed().rates_refused, 1);
}

TEST_F(DecoderLimits, OfWaitingDataKeepTheNewestAndLeaveRoomForOthers) {
  decoder.configure({.limits = {.waiting_bytes_per_feed = 2000, .waiting_bytes = 4000}});
  for (std::uint64_t bytes = 1; bytes <= 100; ++bytes) send(Message(9).data(256, {flow_of(bytes)}));
  send(Message(9).data(256, {flow_of(500)}), new_year, "192.0.2.2");
  send(Message(9).define(256, flow_of(0)));
  EXPECT_EQ(flows.size() + feed().sets_dropped, 100);
  EXPECT_LT(flows.size(), 50);
  EXPECT_EQ(scaled_bytes().back(), 100);
  send(Message(9).define(256, flow_of(0)), new_year, "192.0.2.2");
  EXPECT_EQ(scaled_bytes().back(), 500);
}

}  // namespace
}  // namespace lacuna::test
