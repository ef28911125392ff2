#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "daemon/inputs/prometheus/answer.hpp"

namespace lacuna::daemon {
namespace {

std::optional<RangeAnswer> answer_with(std::string_view series) {
  return read_range_answer(
      fmt::format(R"({{"status":"success","data":{{"resultType":"matrix","result":[{}]}}}} )", series));
}

TEST(RangeAnswer, KeepsEachSeriesWithItsOwnPoints) {
  const RangeAnswer answer =
      answer_with(
          R"({"values": [[60, "1.5"], [120.25, "\u002bInf"]], "metric": {"values": "a\"b", "n\u00e4me": ""}},
                     {"metric": {}, "histograms": [[60, {"count": "1"}]]},
                     {"metric": {}, "values": [[1.8e2, "NaN"]]})")
          .value_or(RangeAnswer{});
  ASSERT_EQ(answer.series.size(), 3U);
  const RangeSeries& first = answer.series[0];
  EXPECT_THAT(first.labels, testing::ElementsAre(testing::Pair("näme", ""), testing::Pair("values", "a\"b")));
  ASSERT_EQ(first.points.size(), 2U);
  EXPECT_EQ(first.points[0].value, 1.5);
  EXPECT_EQ(first.points[1].time, Timestamp(Duration(120'250)));
  EXPECT_FALSE(std::isfinite(first.points[1].value));
  EXPECT_TRUE(answer.series[1].has_histograms && answer.series[1].points.empty());
  ASSERT_EQ(answer.series[2].points.size(), 1U);
  EXPECT_EQ(answer.series[2].points[0].time, Timestamp(Duration(180'000)));
}

TEST(RangeAnswer, RefusesPointsOfAnyOtherShape) {
  ASSERT_TRUE(answer_with(R"({"metric": {}, "values": [[60, "1"]]})"));
  for (const char* values :
       {"0", "null", "{}", "[60]", R"(["1"])", "[[]]", "[[60]]", "[[60, 1]]", R"([["60", "1"]])",
        R"([["1", 60]])", R"([[60, "1", 2]])", R"([[60, "one"]])", R"([[1e300, "1"]])", R"([[[60, "1"]]])",
        "[[60, null]]", R"([{"values": []}])", R"([[60, "1"])"}) {
    EXPECT_FALSE(answer_with(fmt::format(R"({{"metric": {{}}, "values": {}}})", values))) << values;
  }
}

}  // namespace
}  // namespace lacuna::daemon
