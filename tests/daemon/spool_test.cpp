#include "daemon/cluster/spool.hpp"

#include <gtest/gtest.h>

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

// It has room for four bins.
class SpoolTest : public testing::Test {
 protected:
  std::size_t add(int bin) {
    pipeline::Changes changes;
    const std::size_t dropped = spool.add(BinIndex{bin}, std::string(10, 'x'), changes);
    store.commit(std::move(changes));
    return dropped;
  }
  void publish(int bin, Duration time) {
    pipeline::Changes changes;
    spool.mark_published(BinIndex{bin}, Spool::Clock::time_point(time), changes);
    store.commit(std::move(changes));
  }
  std::size_t on_disk() { return store.part_sizes(pipeline::spool_part).size(); }

  pipeline::Store store{{}, {}};
  Spool spool{store, 40};
};

TEST_F(SpoolTest, KeepsAPublishedBinUntilTheBrokerHasOutlivedItByFiveMinutes) {
  for (int bin = 1; bin <= 4; ++bin) add(bin);
  publish(1, 0min);
  publish(2, 5min);
  EXPECT_EQ(on_disk(), 4U);
  publish(3, 6min);
  EXPECT_EQ(on_disk(), 3U);

  Spool restarted(store, 40);
  EXPECT_EQ(restarted.oldest_waiting(), BinIndex{4});
  EXPECT_EQ(restarted.rewind_to(BinIndex{2}), 1U);
  EXPECT_EQ(restarted.oldest_waiting(), BinIndex{3});
  EXPECT_EQ(restarted.waiting_bytes(), 20U);
}

TEST_F(SpoolTest, GivesUpPublishedBinsBeforeAnyOther) {
  for (int bin = 1; bin <= 4; ++bin) add(bin);
  publish(1, 0min);
  EXPECT_EQ(add(5), 0U);
  EXPECT_EQ(add(6), 1U);
  EXPECT_EQ(spool.oldest_waiting(), BinIndex{3});
  EXPECT_EQ(on_disk(), 4U);
}

}  // namespace
}  // namespace lacuna::daemon
