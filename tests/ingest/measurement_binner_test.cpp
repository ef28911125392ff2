#include "ingest/measurement_binner.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.hpp"
#include "ingest/bin_clock.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Timestamp today = std::chrono::sys_days(std::chrono::year(2025) / 3 / 1);
constexpr Timestamp long_ago = std::chrono::sys_days(std::chrono::year(2004) / 5 / 1);
constexpr Duration years = 10 * 365 * 24h;

class Binner : public testing::Test {
 protected:
  Receipt post(std::initializer_list<Timestamp> times, double value = 1) {
    std::string body = "time,origin,destination,value\n";
    for (const Timestamp time : times) body += fmt::format("{},a,b,{}\n", format_time(time), value);
    test::seed_fuzzer("measurements", posted += body + '\f');
    return binner.add(body, now);
  }

  // Each bin as its minutes after `zero` and its first value, or "-".
  static std::vector<std::string> describe(const std::vector<ClosedBin>& bins, Timestamp zero) {
    std::vector<std::string> lines;
    lines.reserve(bins.size());
    for (const ClosedBin& bin : bins) {
      lines.push_back(
          fmt::format("{}:{}", bin.index - BinGrid().bin_of(zero),
                      bin.matrices.empty() ? "-" : fmt::format("{}", bin.matrices[0].cells[0].value)));
    }
    return lines;
  }

  std::vector<std::string> wait(Duration time, Timestamp zero = today) {
    return describe(clock.advance(now += time), zero);
  }

  Timing timing{{1min}, 2min};
  MeasurementBinner binner{timing};
  BinClock clock{timing, {&binner}};
  Timestamp now = today;
  std::string posted;
};

TEST_F(Binner, LiveBinsCloseByTheClockAndSilentOnesEmpty) {
  EXPECT_THAT(wait(0s), IsEmpty());
  EXPECT_EQ(post({today}), (Receipt{.accepted = 1}));
  EXPECT_THAT(wait(179s), IsEmpty());
  EXPECT_THAT(wait(1s), ElementsAre("0:1"));
  EXPECT_THAT(wait(2min), ElementsAre("1:-", "2:-"));
  EXPECT_EQ(post({today + 2min, today + 3min}), (Receipt{.accepted = 1, .late = 1}));
}

TEST_F(Binner, BackfillClosesByItsOwnTimeAndMayPause) {
  post({long_ago, long_ago + 1min, long_ago + 3min});
  EXPECT_THAT(wait(1s, long_ago), ElementsAre("0:1"));
  EXPECT_THAT(wait(2min, long_ago), ElementsAre("1:1", "3:1"));
  EXPECT_THAT(wait(5h, long_ago), IsEmpty());
  EXPECT_EQ(post({long_ago + 4min}, 7), (Receipt{.accepted = 1}));
  EXPECT_THAT(wait(2min, long_ago), ElementsAre("4:7"));
}

TEST_F(Binner, GoesFromBackfillToLiveWithoutTheYearsBetween) {
  post({long_ago, long_ago + 1min});
  EXPECT_EQ(post({today}), (Receipt{.accepted = 1}));
  EXPECT_THAT(wait(1s, long_ago), ElementsAre("0:1", "1:1"));
  EXPECT_THAT(wait(4min), ElementsAre("0:1", "1:-"));
}

TEST_F(Binner, StraysCloseNothing) {
  EXPECT_EQ(post({long_ago, long_ago + 1min, long_ago - years, long_ago + years, today, today + 1h}),
            (Receipt{.accepted = 2, .stray = 4}));
  EXPECT_EQ(post({long_ago + years}), (Receipt{.stray = 1}));
  EXPECT_THAT(wait(1s), IsEmpty());
  EXPECT_EQ(post({long_ago + 2min}), (Receipt{.accepted = 1}));
  EXPECT_THAT(wait(5min, long_ago), ElementsAre("0:1", "1:1", "2:1"));
}

TEST_F(Binner, AStrayThatComesFirstGivesWay) {
  post({long_ago + years});
  post({long_ago, long_ago + 1min});
  EXPECT_THAT(wait(5min, long_ago), ElementsAre("0:1", "1:1"));
}

TEST_F(Binner, TheBinAfterALongGapCountsOnceAnotherFollows) {
  post({long_ago, long_ago + 1min});
  EXPECT_EQ(post({long_ago + 1000h}, 2), (Receipt{.stray = 1}));
  post({long_ago + 1000h + 1min}, 3);
  EXPECT_THAT(describe(clock.flush(), long_ago), ElementsAre("0:1", "1:1", "60000:2", "60001:3"));
}

TEST_F(Binner, ARetryReplacesAndOtherTimesAverage) {
  post({today}, 100);
  post({today}, 2);
  post({today + 30s}, 4);
  EXPECT_THAT(describe(binner.open_bins(), today), ElementsAre("0:3"));
  EXPECT_THAT(wait(3min), ElementsAre("0:3"));
  EXPECT_THAT(binner.open_bins(), IsEmpty());
}

TEST_F(Binner, TheFeedGoesOnWhileTheClockIsWrong) {
  for (const Duration jump : {Duration(1h), Duration(-1h), years, -years}) {
    SCOPED_TRACE(format_duration(std::chrono::abs(jump)));
    const Timestamp begin = now;
    std::size_t measured = 0;
    for (int minute = 0; minute < 30; ++minute) {
      if (minute == 10) now += jump;
      if (minute == 20) now -= jump;
      EXPECT_EQ(post({begin + minute * 1min}), (Receipt{.accepted = 1})) << minute;
      for (const std::string& bin : wait(1min)) measured += bin.ends_with(":1");
    }
    EXPECT_EQ(measured + clock.flush().size(), 30U);
  }
}

TEST_F(Binner, TakesABodyWholeOrNotAtAll) {
  const std::string body = fmt::format(R"({{"time":"{0}","origin":"a","destination":"b","value":1}}
{{"time":"{0}","origin":"a","destination":"c","value":-1}})",
                                       format_time(today));
  EXPECT_THAT(
      [&] { binner.add(body, now); },
      testing::ThrowsMessage<InputError>(testing::StartsWith("body:2: the value \"-1\" is negative")));
  EXPECT_THAT(binner.open_bins(), IsEmpty());
}

TEST_F(Binner, ResumesAfterARestart) {
  clock.close_through(BinGrid().bin_of(today - 1min));
  EXPECT_EQ(post({today - 1min, today}), (Receipt{.accepted = 1, .late = 1}));
}

TEST_F(Binner, ForgetsNodesThatHaveGone) {
  std::size_t most_names = 0;
  for (int minute = 0; minute < 1500; ++minute) {
    binner.add(fmt::format("{},from{},to{},1", format_time(now), minute, minute), now);
    for (const ClosedBin& bin : clock.advance(now += 1min)) {
      most_names = std::max(most_names, bin.nodes->size());
      ASSERT_EQ(name_of(bin.nodes, bin.matrices.at(0).cells.at(0).pair.origin),
                fmt::format("from{}", minute - 2));
    }
  }
  EXPECT_LT(most_names, 1100U);
}

TEST(BinnerLimit, RefusesMoreThanItMayHoldUntilBinsClose) {
  const Timing timing{{1min}, 0s};
  MeasurementBinner binner(timing, {.open_values = 2});
  const BinClock clock(timing, {&binner});
  binner.add("2004-05-01,a,b,1\n2004-05-01,a,c,1", today);
  EXPECT_THROW(binner.add("2004-05-01 00:01,a,b,1", today), InputError);
  EXPECT_EQ(clock.advance(today + 1s).size(), 1U);
  EXPECT_EQ(binner.add("2004-05-01 00:01,a,b,1", today + 1s).accepted, 1U);
}

}  // namespace
}  // namespace lacuna::ingest
