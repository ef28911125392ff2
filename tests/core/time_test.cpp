#include "core/time.hpp"

#include <gtest/gtest.h>

namespace lacuna {
namespace {

using namespace std::chrono_literals;

constexpr Timestamp may_day(1083369900s);  // 2004-05-01T00:05:00Z

TEST(Time, ReadsEverySpellingOfOneInstant) {
  for (const char* text : {"2004-05-01T00:05:00Z", "2004-05-01t00:05:00z", "2004-05-01 00:05:00",
                           "2004-05-01 00:05", "2004-05-01T02:05:00+02:00", "2004-04-30T18:35:00-0530",
                           "2004-05-01 02:05:00+02", "2004-05-01 00:05:00 UTC",
                           "2004-05-01T00:05:00.000000000Z", "1083369900", "1083369900.0", "1083369900000"}) {
    EXPECT_EQ(parse_time(text), may_day) << text;
  }
  EXPECT_EQ(parse_time("2004-05-01"), may_day - 5min);
  EXPECT_EQ(parse_time("2004-05-01T00:05:00.25Z"), may_day + 250ms);
}

TEST(Time, RefusesWhatIsNoInstant) {
  for (const char* text : {"", "soon", "2004-02-30T00:00:00Z", "2004-05-01T25:00:00Z",
                           "2004-05-01T00:05:00Zx", "2004-05-01T00:05:00 CET", "01/05/2004 00:05", "-5",
                           "2004-05-01T02+0:000", "2025-03-01T003-01T00:12:00Z", "2004-05-01T00:05:00+2400",
                           "1e9", "nan", "1969-12-31T00:00:00Z", "1083369900000000000"}) {
    EXPECT_EQ(parse_time(text), std::nullopt) << text;
  }
}

TEST(Time, RefusesATimeThatIsCutShort) {
  for (const char* text : {"2004-05-01T", "2004-05-01T00", "2004-05-01T00:", "2004-05-01T00:1",
                           "2004-05-01T00:15:3", "2004-05-01T00:15:30+0", "2004-05-01T00:15:30+05:3"}) {
    EXPECT_EQ(parse_time(text), std::nullopt) << text;
  }
}

TEST(Time, FollowsTheCalendarToItsEnds) {
  EXPECT_EQ(parse_time("2000-02-29"), Timestamp(951782400s));
  EXPECT_EQ(parse_time("2100-02-29"), std::nullopt);
  EXPECT_EQ(parse_time("2016-12-31T23:59:60Z"), parse_time("2017-01-01"));
  EXPECT_EQ(parse_time("1970-01-01T00:00:00+01:00"), std::nullopt);
  EXPECT_EQ(parse_time("9999-12-31T23:59:59.9999Z"), end_of_time - 1ms);
  EXPECT_EQ(parse_time("9999-12-31T23:59:59-01:00"), std::nullopt);
  EXPECT_EQ(format_time(end_of_time - 1ms), "9999-12-31T23:59:59Z");
}

TEST(Time, WritesRfc3339) {
  EXPECT_EQ(format_time(may_day + 999ms), "2004-05-01T00:05:00Z");
}

TEST(Duration, ReadsAndWritesUnits) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5 h"), 90min);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1w"), 168h);
  EXPECT_EQ(format_duration(90min), "90m");
  EXPECT_EQ(format_duration(168h), "7d");
  for (const char* text : {"", "5", "m", "-5m", "5x", "5m3", "99999999999999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(BinGrid, NamesABinByItsStart) {
  const BinGrid grid{.width = 5min, .phase = 30s};
  const BinIndex bin = grid.bin_of(may_day);
  EXPECT_EQ(grid.start_of(bin), may_day - 270s);
  EXPECT_EQ(grid.bin_of(grid.end_of(bin)), bin + 1);
  EXPECT_EQ(grid.bin_of(Timestamp()), BinIndex{-1});
}

}  // namespace
}  // namespace lacuna
