#include "pipeline/cluster/merger.hpp"

#include <gmock/gmock.h>

#include "pipeline/state/packing.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::pipeline {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr BinGrid grid{.width = 1min};
constexpr Timestamp start(1000min);

// The rate from a to each of the nodes named.
using Rates = std::map<std::string, double>;

ClosedBin bin_of(int index, const Rates& rates) {
  NodeTable nodes;
  Matrix matrix{Measure::bytes};
  for (const auto& [name, rate] : rates)
    matrix.cells.push_back({{nodes.intern("a"), nodes.intern(name)}, rate});
  return {BinIndex{index}, nodes.names(), {matrix}};
}

// A lower bound is negative.
Rates rates_of(const ClosedBin& bin) {
  Rates rates;
  for (const Matrix& matrix : bin.matrices) {
    for (const Cell& cell : matrix.cells)
      rates.emplace(name_of(bin.nodes, cell.pair.destination), cell.lower_bound ? -cell.value : cell.value);
  }
  return rates;
}

class MergerTest : public testing::Test {
 protected:
  // West and east both carry a to b; each has a pair of its own; east carries a trifle of a to w.
  void SetUp() override {
    send("west", 0, west, start - 1min);
    send("east", 0, east);
    ASSERT_THAT(closed, ElementsAre(both));
    closed.clear();
  }

  void TearDown() override {
    test::seed_fuzzer("cluster", as_messages);
    test::seed_fuzzer("cluster", as_bins);
    test::seed_fuzzer("cluster", test::fuzz_part('P', store.record("cluster/progress").value_or("")));
    test::seed_fuzzer("cluster", test::fuzz_part('S', store.record("cluster/shares").value_or("")));
  }

  static std::vector<std::string> messages(const std::string& edge, int index, const Rates& rates,
                                           std::size_t limit = 1000) {
    const std::string packed = pack(bin_of(index, rates));
    std::vector<std::string> encoded;
    for (const EdgeMessage& part : split(
             {edge, 7, grid.width, 0s, BinIndex{index}, 0, static_cast<std::uint32_t>(packed.size()), packed},
             limit)) {
      encoded.push_back(encode(part));
      EXPECT_LE(encoded.back().size(), limit);
    }
    return encoded;
  }

  // Every message meets a merger that has just been restored.
  void deliver(const std::string& message, Timestamp stamp = start) {
    as_messages += test::fuzz_part('M', message);
    merger = std::make_unique<Merger>(options, store);
    merger->take(merger->position() + 1, stamp, message);
    Merged merged = merger->take_merged();
    store.commit(std::move(merged.changes));
    for (const ClosedBin& bin : merged.closed) closed.push_back(rates_of(bin));
    for (const ClosedBin& bin : merged.revised) revised.push_back(rates_of(bin));
  }

  void send(const std::string& edge, int index, const Rates& rates, Timestamp stamp = start) {
    as_bins += test::fuzz_part(edge[0], decompress(pack(bin_of(index, rates))));
    deliver(messages(edge, index, rates).at(0), stamp);
  }

  const Rates west{{"b", 60}, {"w", 1000}};
  const Rates east{{"b", 40}, {"e", 500}, {"w", 10}};
  const Rates both{{"b", 100}, {"e", 500}, {"w", 1010}};
  const Rates without_east{{"b", -60}, {"w", 1010}};

  MergerOptions options{.grid = grid, .mapping = 7, .patience = 30s, .revisable = 10min, .memory = 1h};
  Store store{{}, grid};
  std::unique_ptr<Merger> merger;
  std::vector<Rates> closed;
  std::vector<Rates> revised;
  std::string as_messages;  // all that was sent, in two forms, for the fuzzer
  std::string as_bins;
};

TEST_F(MergerTest, WaitsForAnEdgeOnceAndThenTakesItsBinsAsRevisions) {
  send("west", 1, west);
  send("west", 2, west, start + 29s);
  EXPECT_THAT(closed, IsEmpty());
  send("west", 3, west, start + 30s);
  EXPECT_THAT(closed, ElementsAre(without_east, without_east, without_east));

  for (int bin = 1; bin <= 3; ++bin) send("east", bin, east, start + 40s);
  EXPECT_THAT(revised, ElementsAre(both, both, both));
  send("west", 4, west, start + 41s);
  EXPECT_EQ(closed.size(), 3U);
}

TEST_F(MergerTest, TellsAnEdgesZeroFromItsSilence) {
  send("west", 1, {{"b", 0}, {"w", 1000}});
  send("east", 1, {{"e", 0}});
  EXPECT_THAT(closed, ElementsAre(Rates{{"e", 0}, {"w", 1010}}));
}

TEST_F(MergerTest, CountsNothingTwice) {
  const auto small = messages("west", 1, west, 70);
  ASSERT_GT(small.size(), 3U);
  deliver(small[0]);
  deliver(small[1]);
  // It starts again, through a broker with another limit.
  for (const std::string& message : messages("west", 1, west, 80)) deliver(message);
  for (const std::string& message : small) deliver(message);
  send("east", 1, east);
  send("east", 1, east);
  merger->take(merger->position(), start, messages("east", 2, east).at(0));
  EXPECT_EQ(merger->counts().repeated, 2U);
  EXPECT_THAT(closed, ElementsAre(both));
  EXPECT_THAT(revised, IsEmpty());
}

TEST_F(MergerTest, GivesUpPartsThatComeTooLate) {
  send("west", 1, west);
  send("west", 11, west, start + 1min);
  send("east", 1, east, start + 1min);
  EXPECT_EQ(merger->counts().too_late, 1U);
  EXPECT_THAT(revised, IsEmpty());
}

TEST_F(MergerTest, NeitherAwaitsNorMissesARetiredEdge) {
  options.retired_edges = {"east"};
  send("west", 1, west);
  EXPECT_THAT(closed, ElementsAre(west));
}

TEST_F(MergerTest, KeepsTheSumOfHugeValuesFinite) {
  send("west", 1, {{"b", 1e308}});
  send("east", 1, {{"b", 1e308}});
  EXPECT_TRUE(std::isfinite(closed.at(0).at("b")));
}

TEST_F(MergerTest, ForgetsTheNamesOfNodesThatHaveGone) {
  std::vector<std::size_t> sizes;
  for (int bin = 1; bin <= 300; ++bin) {
    Rates changing = east;
    changing["node-" + std::to_string(1000 + bin)] = 5;
    send("east", bin, changing);
    send("west", bin, west);
    ASSERT_THAT(closed.back(), testing::IsSupersetOf(both));
    sizes.push_back(store.record("cluster/shares")->size());
  }
  EXPECT_EQ(sizes.back(), sizes[100]);
}

TEST_F(MergerTest, LeavesTheSpoolOfAnEdgeThatHadTheDirectory) {
  store.commit({.parts = {{{BinIndex{1}, spool_part}, "unpublished"}}});
  for (const int bin : {1, 50}) {
    send("west", bin, west);
    send("east", bin, east);
  }
  EXPECT_THAT(closed, ElementsAre(both, both));
  EXPECT_THAT(store.parts(BinIndex{1}), ElementsAre(testing::Pair(spool_part, "unpublished")));
  store.commit({.oldest_spooled = BinIndex{100}});
  EXPECT_THAT(store.parts(BinIndex{1}), IsEmpty());
  EXPECT_EQ(store.parts(BinIndex{50}).size(), 2U) << "nor does an edge take an analyser's parts";
}

TEST_F(MergerTest, BeginsAnewWithARecordThatMakesNoSenseAndKeepsTheOthers) {
  for (const auto& [name, position] : {std::pair("cluster/shares", 2U), std::pair("cluster/progress", 0U)}) {
    for (const std::string& record : {std::string("\1"), "\1" + std::string(100, '\x7f')}) {
      store.commit({.records = {{name, record}}});
      EXPECT_EQ(Merger(options, store).position(), position) << name;
    }
  }
  EXPECT_EQ(store.parts(BinIndex{0}).size(), 2U);
}

TEST_F(MergerTest, RefusesWhatDoesNotFit) {
  const std::string good = messages("east", 1, east).at(0);
  const auto refusal = [&](auto change) {
    EdgeMessage message = decode_message(good);
    change(message);
    deliver(encode(message));
    return merger->edges().at("east").refusal;
  };
  EXPECT_THAT(refusal([](EdgeMessage& message) { message.width = 5min; }), HasSubstr("window.bin is 5m"));
  EXPECT_THAT(refusal([](EdgeMessage& message) { message.mapping = 8; }), HasSubstr("mapping differs"));
  EXPECT_THAT(refusal([](EdgeMessage& message) { message.bin = BinIndex{2000}; }),
              HasSubstr("clock is ahead"));
  for (std::size_t length = 0; length < 53; ++length)
    EXPECT_THROW(decode_message(good.substr(0, length)), Error);
  std::string newer = good;
  newer[4] = 2;
  EXPECT_THAT([&] { decode_message(newer); }, testing::ThrowsMessage<Error>(HasSubstr("format 2")));
  std::string damaged = good;
  damaged.back() ^= 1;
  deliver(damaged);
  EXPECT_EQ(merger->counts().refused, 1U);
  EXPECT_THAT(closed, IsEmpty());
}

}  // namespace
}  // namespace lacuna::pipeline
