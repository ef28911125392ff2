#include "core/background_thread.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <vector>

namespace lacuna {
namespace {

TEST(BackgroundThread, RunsEveryTaskInTurnOnOneOtherThreadBeforeItEnds) {
  std::vector<int> order;
  {
    BackgroundThread thread;
    const std::thread::id first = thread.run(std::this_thread::get_id).get();
    EXPECT_NE(first, std::this_thread::get_id());
    BackgroundThread copy = thread;
    EXPECT_THROW(copy.run([] { throw std::runtime_error("fault"); }).get(), std::runtime_error);
    EXPECT_EQ(copy.run(std::this_thread::get_id).get(), first);
    for (int task = 0; task < 1000; ++task) thread.run([&order, task] { order.push_back(task); });
  }
  EXPECT_EQ(order.size(), 1000);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

}  // namespace
}  // namespace lacuna
