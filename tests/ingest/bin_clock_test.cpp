#include "ingest/bin_clock.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// Holds one value in each bin, for the pair from its own node to "x".
struct FakeInput : Input {
  FakeInput(std::string name, std::map<BinIndex, double> values)
      : node(std::move(name)), held(std::move(values)) {}

  Watermark watermark(Timestamp /*now*/) override { return mark; }

  std::optional<BinIndex> last_held_before(BinIndex limit) override {
    const auto next = held.lower_bound(limit);
    return next == held.begin() ? std::nullopt : std::optional(std::prev(next)->first);
  }

  std::vector<ClosedBin> close_through(BinIndex last) override {
    closed_through = last;
    std::vector<ClosedBin> bins;
    for (; !held.empty() && held.begin()->first <= last; held.erase(held.begin())) {
      NodeTable nodes;
      const Cell cell{{nodes.intern(node), nodes.intern("x")}, held.begin()->second};
      bins.push_back({held.begin()->first, nodes.names(), {{Measure::value, {cell}}}});
    }
    return bins;
  }

  std::string node;
  std::map<BinIndex, double> held;
  Watermark mark;
  std::optional<BinIndex> closed_through;
};

// Each cell as "bin origin=value".
std::vector<std::string> cells_of(const std::vector<ClosedBin>& bins) {
  std::vector<std::string> cells;
  for (const ClosedBin& bin : bins) {
    for (const Cell& cell : bin.matrices.at(0).cells) {
      cells.push_back(
          fmt::format("{} {}={}", bin.index - BinIndex{}, name_of(bin.nodes, cell.pair.origin), cell.value));
    }
  }
  return cells;
}

class TwoInputs : public testing::Test {
 protected:
  std::vector<std::string> advance() const { return cells_of(clock.advance(Timestamp())); }

  FakeInput first{"a", {{BinIndex{0}, 1}, {BinIndex{5}, 2}}};
  FakeInput second{"b", {{BinIndex{0}, 3}, {BinIndex{1}, 4}}};
  BinClock clock{{{1min}, 2min}, {&first, &second}};
};

TEST_F(TwoInputs, IdleOnesCloseNothingUntilAFlush) {
  EXPECT_THAT(advance(), IsEmpty());
  EXPECT_THAT(cells_of(clock.flush()), ElementsAre("0 a=1", "0 b=3", "1 b=4", "5 a=2"));
}

TEST_F(TwoInputs, ALiveOneClosesBinsInBothAfterTheLateness) {
  first.mark = Live{Timestamp(3min - 1ms), BinIndex{0}};
  EXPECT_THAT(advance(), IsEmpty());
  first.mark = Live{Timestamp(5min), BinIndex{0}};
  EXPECT_THAT(advance(), ElementsAre("0 a=1", "0 b=3", "1 b=4"));
  EXPECT_EQ(second.closed_through, BinIndex{2});
}

TEST_F(TwoInputs, ABackfillClosesNoFurtherThanItsData) {
  second.mark = Backfill{Timestamp(24h), Timestamp(3min), 1s};
  EXPECT_THAT(advance(), ElementsAre("0 a=1", "0 b=3"));
  second.mark = Backfill{Timestamp(24h), Timestamp(3min), 2min};
  EXPECT_THAT(advance(), ElementsAre("1 b=4"));
  EXPECT_EQ(first.closed_through, BinIndex{1});
}

TEST_F(TwoInputs, OneThatFetchesHoldsBackALiveOneUntilItGivesUp) {
  first.mark = Live{Timestamp(1h), BinIndex{0}};
  second.mark = Complete{BinIndex{0}};
  EXPECT_THAT(advance(), ElementsAre("0 a=1", "0 b=3"));
  EXPECT_THAT(advance(), IsEmpty());
  second.mark = Idle{};
  EXPECT_THAT(advance(), ElementsAre("1 b=4", "5 a=2"));
}

TEST_F(TwoInputs, OfTwoThatFetchTheSlowerSetsThePace) {
  first.mark = Complete{BinIndex{5}};
  second.mark = Complete{BinIndex{1}};
  EXPECT_THAT(advance(), ElementsAre("0 a=1", "0 b=3", "1 b=4"));
}

TEST_F(TwoInputs, TheLaterOnesValueStandsForTheSamePair) {
  second.node = first.node;
  EXPECT_THAT(cells_of(clock.close_through(BinIndex{0})), ElementsAre("0 a=3"));
}

}  // namespace
}  // namespace lacuna::ingest
