#include "ingest/traces/row_queue.hpp"

#include <gtest/gtest.h>

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

Row row_number(std::uint32_t number) {
  constexpr std::uint32_t series = 1000;
  return {Timestamp(number / series * 1min), 0.5 * number, number % series, number + 1};
}

TEST(RowQueue, GivesBackItsRowsFromMemoryAndFromItsFile) {
  constexpr std::uint32_t rows = 300'500;
  for (const std::size_t memory_rows : {0, 140'000, 1'000'000}) {
    RowQueue queue(memory_rows);
    for (std::uint32_t number = 0; number < rows; ++number) ASSERT_TRUE(queue.push(row_number(number)));
    EXPECT_FALSE(queue.push(row_number(0)));
    EXPECT_EQ(queue.runs().size(), 301);
    EXPECT_EQ(queue.series_gaps(), (Gaps{{1min, rows - 1000}}));
    for (int pass = 0; pass < 2; ++pass) {
      RowQueue::Reader reader(queue);
      for (std::uint32_t number = 0; number < rows; ++number) {
        const Row row = reader.next();
        const Row pushed = row_number(number);
        ASSERT_EQ(std::tie(row.time, row.value, row.series, row.position),
                  std::tie(pushed.time, pushed.value, pushed.series, pushed.position));
      }
      EXPECT_TRUE(reader.is_done());
    }
  }
}

}  // namespace
}  // namespace lacuna::ingest
