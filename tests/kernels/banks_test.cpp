#include "kernels/banks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace lacuna::kernels::banks {
namespace {

// From the hardware's terms: the most different words that one bank must give in a phase.
int brute_force_ways(int access_bytes, const std::function<int(int)>& element_of) {
  std::map<std::pair<int, int>, std::set<int>> words_by_phase_and_bank;
  for (int lane = 0; lane < 32; ++lane) {
    for (int byte = 0; byte < access_bytes; ++byte) {
      const int word = (element_of(lane) * access_bytes + byte) / 4;
      words_by_phase_and_bank[{lane * access_bytes / 128, word % 32}].insert(word);
    }
  }
  std::size_t most = 0;
  for (const auto& [bank, words] : words_by_phase_and_bank) most = std::max(most, words.size());
  return static_cast<int>(most);
}

int brute_force_ways(Layout layout, Pattern pattern) {
  return brute_force_ways(pattern.access_bytes, [&](int lane) {
    return layout.at(lane / pattern.columns * pattern.row_step, lane % pattern.columns * pattern.column_step);
  });
}

static_assert(ways(Layout{32}, Pattern{}) == 32 && padded(32, Pattern{}).row_stride == 33);

TEST(Banks, StridesFollowTheGreatestCommonDivisor) {
  for (const int bytes : {4, 8, 16}) {
    for (int stride = 0; stride <= 130; ++stride) {
      EXPECT_EQ(stride_ways(bytes, stride), brute_force_ways(bytes, [=](int lane) { return lane * stride; }))
          << bytes << " bytes at stride " << stride;
    }
  }
}

TEST(Banks, GridsBroadcastsAndSwizzlesMatchBruteForce) {
  for (const int bytes : {4, 8, 16}) {
    for (const Layout layout :
         {Layout{1}, {5}, {12}, {32}, {36}, {4, 1, 3}, {8, 0, 7}, {16, 2, 5}, {64, 0, 31}}) {
      for (const int columns : {1, 3, 4, 8, 32}) {
        for (int steps = 0; steps < 9; ++steps) {
          const Pattern pattern{bytes, columns, steps / 3, steps % 3};
          ASSERT_EQ(ways(layout, pattern), brute_force_ways(layout, pattern))
              << bytes << " bytes, row stride " << layout.row_stride << ", " << columns << " columns";
        }
      }
    }
  }
}

TEST(Banks, PaddingIsTheLeastThatAvoidsConflicts) {
  for (const Pattern pattern : {Pattern{4, 1}, {4, 4}, {8, 4}, {16, 1}, {16, 2}}) {
    for (const int length : {8, 12, 32, 33, 64}) {
      const Layout layout = padded(length, pattern);
      EXPECT_EQ(brute_force_ways(layout, pattern), 1);
      for (int stride = length; stride < layout.row_stride; ++stride) {
        EXPECT_GT(brute_force_ways(Layout{stride}, pattern), 1);
      }
    }
  }
}

TEST(Banks, ASwizzleFreesRowsAndColumnsAndLosesNoElement) {
  for (const int bytes : {4, 8, 16}) {
    for (int length = 1; length <= 64; length *= 2) {
      const Layout layout = swizzled(length, bytes);
      EXPECT_EQ(brute_force_ways(layout, {bytes, std::min(length, 32)}), 1);
      std::set<int> places;
      for (int column = 0; column < length; ++column) {
        EXPECT_EQ(brute_force_ways(bytes, [&](int lane) { return layout.at(lane, column); }), 1);
        for (int row = 0; row < 32; ++row) places.insert(layout.at(row, column));
      }
      EXPECT_EQ(places.size(), 32U * length);
      EXPECT_EQ(*places.rbegin(), 32 * length - 1);
    }
  }
}

}  // namespace
}  // namespace lacuna::kernels::banks
