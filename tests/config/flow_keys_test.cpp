// From the configuration and the prefix file to the nodes of a flow.
#include <gmock/gmock.h>

#include <random>

#include "config/config.hpp"
#include "core/error.hpp"
#include "ingest/mapping/automatic.hpp"
#include "ingest/mapping/mapping.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/support.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// "origin>destination", or what is wrong with the configuration.
std::string nodes_of(const wire::Flow& flow, std::string_view toml, std::string_view csv = "") {
  const ScratchFolder folder;
  folder.write("p.csv", seed_fuzzer("prefixes", csv));
  try {
    const auto mapping =
        config::parse(seed_fuzzer("configuration", toml), folder / "lacuna.toml").flows.mapping;
    if (!mapping) return "automatic";
    Pair pair;
    const mapping::Run run{ip("192.0.2.1"), 1};
    mapping->map({&run, 1}, {&flow, 1}, {&pair, 1});
    if (pair == mapping::unmapped) return "unmapped";
    return std::string(name_of(mapping->nodes(), pair.origin)) + ">" +
           std::string(name_of(mapping->nodes(), pair.destination));
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string by_file(std::string_view csv, const std::string& more = "") {
  return nodes_of({ip("10.0.0.1"), ip("2001:db8::1")}, "mapping.prefix_file = 'p.csv'\n" + more, csv);
}

TEST(FlowKeys, TellTheDecoderOfTunnelsAndOfNamedExporters) {
  const wire::DecoderOptions options =
      config::parse(
          "flows.tunnels = 'Inner'\nexporter = [{address = '192.0.2.1'}]\n"
          "node = [{name = 'a', exporters = ['192.0.2.2'], interfaces = ['192.0.2.3:1']}]",
          "lacuna.toml")
          .flows.decoder;
  EXPECT_EQ(options.tunnels, wire::Tunnels::inner);
  EXPECT_EQ(options.named_exporters, (std::set{ip("192.0.2.1"), ip("192.0.2.2"), ip("192.0.2.3")}));
  EXPECT_THAT(nodes_of({}, "flows.tunnels = 'both'"), HasSubstr(R"(one of "inner", "outer")"));
}

TEST(PrefixTable, AgreesWithAPlainSearch) {
  std::mt19937_64 random(seed());
  // Few bits are set, so that prefixes nest.
  const auto sparse = [&] {
    std::uint64_t bits = ~std::uint64_t{0};
    for (int round = 0; round < 4; ++round) bits &= random();
    return bits;
  };
  const auto address = [&] {
    return random() % 2 == 0 ? wire::Address::from_v4(sparse()) : wire::Address{sparse(), sparse()};
  };
  for (const std::size_t count : {0, 20, 2000}) {
    std::vector<mapping::PrefixRule> rules;
    while (rules.size() < count) {
      const wire::Address base = address();
      const auto bits = static_cast<std::uint8_t>(128 - random() % (base.is_v4() ? 33 : 129));
      rules.push_back({{base.masked(bits), bits}, static_cast<NodeId>(random() % 50)});
    }
    const mapping::PrefixTable table(rules);
    for (std::size_t trial = 0; trial < 5000; ++trial) {
      wire::Address wanted = trial < 2 * count ? rules[trial % count].prefix.address : address();
      // A near miss leaves a branch's path.
      if (trial >= count) wanted.low ^= std::uint64_t{1} << random() % (wanted.is_v4() ? 32 : 64);
      mapping::PrefixRule best{{.bits = 0}, mapping::no_node};
      for (const mapping::PrefixRule& rule : rules) {
        if (rule.prefix.contains(wanted) && rule.prefix.bits >= best.prefix.bits) best = rule;
      }
      NodeId found{};
      table.find(std::array{mapping::Search{&wanted, &found}});
      ASSERT_EQ(found, best.node) << to_string(wanted);
    }
  }
}

// Large enough for the widest top, and so crowded that leaves spill from their branches.
TEST(PrefixTable, FindsEachOfManyNeighbours) {
  std::vector<mapping::PrefixRule> rules;
  for (std::uint32_t number = 0; number < 40'000; ++number) {
    const auto node = static_cast<NodeId>(index_of(mapping::no_node) - 1 - number);
    rules.push_back({{wire::Address::from_v4(0x0a00'0000 + (number << 9U)), 120}, node});
    rules.push_back({{{0x2001'0db8'0000'0000 + (std::uint64_t{number} << 17U), 0}, 48}, node});
  }
  const mapping::PrefixTable table(rules);
  for (const auto& [prefix, node] : rules) {
    const auto [high, low] = prefix.address;
    const wire::Address inside{high, low + 255};
    const wire::Address beside =
        inside.is_v4() ? wire::Address{0, low + 256} : wire::Address{high + 65'536, 0};
    Pair found;
    table.find(std::array<mapping::Search, 2>{{{&inside, &found.origin}, {&beside, &found.destination}}});
    ASSERT_EQ(found, (Pair{node, mapping::no_node})) << to_string(prefix);
  }
}

TEST(PrefixFile, ReadsAsPeopleWriteIt) {
  for (const char* csv :
       {"10.0.0.0/8,ams\n2001:db8::/32,fra\n", "ams\t10.0.0.0/8\r\nfra\t2001:db8::/32",
        "10.0.0.1 ams\n::/0   fra\n",
        "\xef\xbb\xbfOur sites\n\nNote;Site;CIDR\nx, y;\"ams\";10.0.0.0/8\n;;\n;fra;2001:db8::/32;\n",
        "# 10.0.0.0/24,x\nprefix,node\n10.0.0.0/8,ams\n#\nprefix,node\n2001:db8::/32,fra\n10.0.0.0/8,ams"}) {
    EXPECT_EQ(by_file(csv), "ams>fra") << csv;
  }
  EXPECT_EQ(by_file("10.0.0.0/8,ams", "[[node]]\nname = 'own'\nprefixes = ['10.0.0.0/8']"), "own>other");
}

TEST(PrefixFile, NamesTheLineAndTheCause) {
  EXPECT_THAT(by_file("10.0.0.0/33,ams\n10.1.0.0/16,fra"),
              HasSubstr("p.csv:1: \"10.0.0.0/33\" is not a prefix"));
  EXPECT_THAT(by_file("10.0.0.0/8,ams\n\n10.0.0.0/8,fra"),
              HasSubstr("p.csv:3: 10.0.0.0/8 already belongs to \"ams\", on line 1"));
  EXPECT_THAT(by_file("10.0.0.0/8,ams\n10.1.0.0/16"), HasSubstr("p.csv:2: a node's name is empty"));
  EXPECT_THAT(by_file("10.0.0.0/8,ams\n10.1.0.0/16,a,b"), HasSubstr("p.csv:2: the row has 3 fields"));
  EXPECT_THAT(by_file("10.0.0.0/8,64496,ams"), HasSubstr("a header must name the columns"));
  EXPECT_THAT(by_file("10.0.0.0/8,Z\xfcrich"), HasSubstr("is not UTF-8"));
  EXPECT_THAT(by_file(""), HasSubstr("no prefixes were found"));
}

TEST(FlowKeys, MapByEveryCriterionInOrder) {
  const std::string nodes = R"(
    node = [{name = "port", interfaces = ["edge:3"]}, {name = "net", prefixes = ["10.0.0.0/8"]},
            {name = "hop", next_hops = ["198.51.100.1"]}, {name = "as", as_numbers = [64496]},
            {name = "router", exporters = ["edge"]}]
    exporter = [{address = "192.0.2.1", name = "edge"}]
  )";
  wire::Flow flow{ip("10.0.0.1"), ip("10.0.0.2"), ip("198.51.100.1")};
  flow.source_as = flow.destination_as = 64496;
  flow.input_interface = 3;
  EXPECT_EQ(nodes_of(flow, nodes), "port>net");
  EXPECT_EQ(nodes_of(flow, nodes + "mapping.order = ['exporters', 'as_numbers']"), "router>as");
  flow.source = flow.destination = ip("203.0.113.1");
  flow.input_interface = 4;
  EXPECT_EQ(nodes_of(flow, nodes), "as>hop");
  EXPECT_EQ(nodes_of({}, nodes), "router>other");
  EXPECT_EQ(nodes_of(flow, "node = [{name = 'port', interfaces = ['192.0.2.1:3']}]"), "other>other");
  EXPECT_EQ(nodes_of({flow.source}, "node = [{name = 'port', interfaces = ['192.0.2.1:3']}]"), "unmapped");
  EXPECT_EQ(nodes_of(flow, ""), "automatic");
}

TEST(FlowKeys, RefuseWhatIsAmbiguous) {
  EXPECT_THAT(nodes_of({}, "node = [{name = 'a', as_numbers = [1]},\n{name = 'b', as_numbers = [1]}]"),
              HasSubstr(":2: node \"b\": AS1 already belongs to \"a\""));
  EXPECT_THAT(nodes_of({}, "node = [{name = 'a'}, {name = 'a'}]"),
              HasSubstr("an earlier node has this name"));
  EXPECT_THAT(nodes_of({}, "node = [{name = 'a', exporters = ['edge']}]"),
              HasSubstr("neither an address nor"));
  EXPECT_THAT(nodes_of({}, "exporter = [{address = '::1'}, {address = '0::1'}]"),
              HasSubstr("an earlier exporter"));
  EXPECT_THAT(nodes_of({}, "exporter = [{address = '::1', name = 'x'}, {address = '::2', name = 'x'}]"),
              HasSubstr("another exporter's"));
}

TEST(FlowKeys, ReadListenersAndExporters) {
  const daemon::Options options = config::parse(R"(
    listen = { flows = ["127.0.0.1:2055", "[::1]:6343"], allow = ["192.0.2.0/24"] }
    flows = { default_sampling_rate = 10, receive_buffer_mib = 2, sockets = 3 }
    exporter = [{ address = "192.0.2.1", sampling_rate = 500, default_sampling_rate = 7, edge_interfaces = [] }])",
                                                "lacuna.toml");
  EXPECT_EQ(options.receiver, (daemon::UdpOptions{{{"127.0.0.1", 2055}, {"::1", 6343}}, 3, 2U << 20U}));
  const wire::DecoderOptions& decoder = options.flows.decoder;
  EXPECT_TRUE(decoder.allow.at(0).contains(ip("192.0.2.9")));
  EXPECT_EQ(decoder.default_rate, 10);
  EXPECT_EQ(decoder.rates.at(0).override_rate, 500);
  EXPECT_EQ(decoder.rates.at(0).default_rate, 7);
  EXPECT_THAT(options.flows.exporters.at(0).edge_interfaces, testing::Optional(testing::IsEmpty()));
}

TEST(AutomaticMapping, PicksTheBusiestAndStopsAdmitting) {
  std::vector<wire::Flow> survey{{.source = ip("10.0.0.1"), .destination = ip("203.0.113.1"), .bytes = 900},
                                 {.source = ip("10.0.0.2"), .destination = ip("2001:db8::1"), .bytes = 100}};
  survey[0].destination_as = 64496;
  EXPECT_THAT(mapping::choose_nodes(survey, 9, new_year).nodes,
              ElementsAre("10.0.0.0/24", "AS64496", "2001:db8::/48"));
  mapping::AutomaticMapping automatic(mapping::choose_nodes(survey, 2, new_year), 3);
  std::vector<Pair> pairs(2);
  automatic.map(survey, pairs, new_year + 2h);
  EXPECT_THAT(pairs, ElementsAre(Pair{NodeId{1}, NodeId{2}}, Pair{NodeId{1}, mapping::other_node}));
}

}  // namespace
}  // namespace lacuna::test
