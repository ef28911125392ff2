#include <gtest/gtest.h>

#include <future>
#include <span>

#include "completion/workers.hpp"

namespace lacuna::completion {
namespace {

// A checkpoint is written from a copy of the model, while the model goes on.
TEST(Workers, TwoThreadsMayUseCopiesAtOnce) {
  const auto wrong_sums = [](const Workers& workers, std::size_t turns) {
    const auto add = [](std::size_t turn, std::span<std::size_t> sums) { sums[0] += turn; };
    int wrong = 0;
    for (int round = 0; round < 2000; ++round)
      wrong += workers.sums<std::size_t>(turns, 1, add)[0] == turns * (turns - 1) / 2 ? 0 : 1;
    return wrong;
  };
  const Workers workers = make_workers(3);
  auto on_copy = std::async(std::launch::async, wrong_sums, workers, 30'000);
  EXPECT_EQ(wrong_sums(workers, 20'000), 0);
  EXPECT_EQ(on_copy.get(), 0);
}

}  // namespace
}  // namespace lacuna::completion
