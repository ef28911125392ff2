// The scorers of pairs and totals, and the detector that joins them.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "alerts/detector.hpp"
#include "tests/alerts/frames.hpp"
#include "tests/support/support.hpp"

namespace lacuna::alerts {
namespace {

using test::between;
using test::Frames;
using test::Ratio;
using test::times;

constexpr Pair b_to_c = between(1, 2);
constexpr Pair e_to_f = between(4, 5);
constexpr Pair to_c = into(b_to_c);

// A detector that has seen a day in which every pair was within 3% of its forecast, but e>f within 60%.
struct Watch : Frames {
  explicit Watch(Measure measure = {}) : Frames(measure) {
    std::mt19937_64 random(test::seed());
    std::uniform_real_distribution<float> noise(-1, 1);
    for (int bin = 0; bin < 288; ++bin) {
      std::map<Pair, float> ratios;
      for (const auto [pair, slot] : frame.pairs)
        ratios[pair] = 1 + (pair == e_to_f ? 0.6F : 0.03F) * noise(random);
      see(1, [&](Pair pair) { return ratios.at(pair); });
    }
    see(4, times(1, whole_network));
  }

  Watch& see(int bins, const Ratio& ratio) {
    for (; bins > 0; --bins) detector.score(next(ratio), first_seen);
    return *this;
  }

  SeriesScore of(Pair pair) const { return detector.scored(frame).scores[frame.slot_of(pair)]; }
  float total(Pair scope) const { return detector.total_score(total_index(scope)); }

  // Each as "kind origin>destination".
  std::vector<std::string> findings(Thresholds thresholds = {}) const {
    GroupMerger merger(kernels::Backend::cpu);
    std::vector<std::string> lines;
    for (const Finding& finding : detector.findings(frame, thresholds, merger)) {
      lines.push_back(std::string(name_of(finding.kind)) + " " +
                      std::string(name_of(names, finding.scope.origin)) + ">" +
                      std::string(name_of(names, finding.scope.destination)));
    }
    return lines;
  }

  Detector detector{grid, scales};
};

using Lines = std::vector<std::string>;

TEST(PairScorer, AStepScoresInItsDirectionAndOnlyOnItsPair) {
  for (const float ratio : {3.F, 0.3F}) {
    Watch watch;
    watch.see(2, times(ratio, b_to_c));
    EXPECT_GT(watch.of(b_to_c).score, default_threshold);
    EXPECT_EQ(watch.of(b_to_c).direction, ratio > 1 ? 1 : -1);
    EXPECT_NEAR(watch.of(b_to_c).departure, std::abs(std::log((ratio + 0.2F) / 1.2F)), 1e-3);
    EXPECT_LT(watch.of(between(2, 1)).score, 1);
  }
}

TEST(PairScorer, ASecondBinCountsForMoreThanTheFirst) {
  Watch watch;
  const float first = watch.see(1, times(1.5F, b_to_c)).of(b_to_c).score;
  EXPECT_LT(first, default_threshold);
  EXPECT_GT(watch.see(1, times(1.5F, b_to_c)).of(b_to_c).score, 1.3F * first);
}

TEST(PairScorer, ANoisyPairNeedsALargerStep) {
  Watch watch;
  watch.see(2, [](Pair pair) { return pair == b_to_c || pair == e_to_f ? 2.F : 1.F; });
  EXPECT_GT(watch.of(b_to_c).score, default_threshold);
  EXPECT_LT(watch.of(e_to_f).score, default_threshold);
}

TEST(PairScorer, MissingIsNotZero) {
  EXPECT_EQ(Watch().see(6, times(-1, b_to_c)).of(b_to_c).score, 0);
  EXPECT_EQ(Watch().see(2, times(0, b_to_c)).findings(), Lines{"black-hole b>c"});
}

TEST(PairScorer, FewSampledPacketsCannotProveAFall) {
  Watch watch;
  watch.frame.columns.quantum[watch.frame.slot_of(b_to_c)] = Frames::rate / 2;
  EXPECT_LT(watch.see(2, times(0.3F, b_to_c)).of(b_to_c).score, default_threshold / 2);
}

TEST(PairScorer, APairWithLittleHistoryIsNotScored) {
  Watch watch;
  watch.frame.measured_bins = watch.scales.warm_up() - 1;
  EXPECT_EQ(watch.see(2, times(3, b_to_c)).of(b_to_c).score, 0);
}

TEST(TotalScorer, AnswersToManySmallStepsAndNeverToOnePair) {
  Watch together;
  together.see(2, times(1.35F, to_c));
  EXPECT_LT(together.of(b_to_c).score, default_threshold);
  EXPECT_GT(together.total(to_c), default_threshold);
  EXPECT_LT(together.total(out_of(b_to_c)), default_threshold / 2);
  EXPECT_EQ(together.findings(), Lines{"fan-in *>c"});

  Watch alone;
  alone.see(2, times(4, b_to_c));
  EXPECT_LT(alone.total(to_c), default_threshold / 2);
  EXPECT_EQ(alone.findings(), Lines{"surge b>c"});
}

TEST(Detector, ThresholdsDecideFindings) {
  Watch watch;
  watch.see(2, times(3, b_to_c));
  EXPECT_EQ(watch.findings({.min_rate = 1.9 * Frames::rate}), Lines{"surge b>c"});
  EXPECT_EQ(watch.findings({.min_rate = 2.1 * Frames::rate}), Lines{});
  EXPECT_EQ(watch.findings({.threshold = watch.of(b_to_c).score + 1}), Lines{});
}

TEST(Detector, AMeasureSaysWhichWayIsBadAndWhatAZeroMeans) {
  static constexpr MeasureSpec delay{.name = "delay", .code = 100, .fall_is_bad = false};
  EXPECT_EQ(Watch(Measure(delay)).see(2, times(0.3F, b_to_c)).findings(), Lines{});
  EXPECT_EQ(Watch(Measure(delay)).see(2, times(3, b_to_c)).findings(), Lines{"surge b>c"});
  static constexpr MeasureSpec level{.name = "level", .code = 101, .zero_is_outage = false};
  EXPECT_EQ(Watch(Measure(level)).see(2, times(0, b_to_c)).findings(), Lines{"drop b>c"});
}

TEST(Detector, AMeasureSaysWhetherAnUnseenPairCanFlood) {
  static constexpr MeasureSpec probed{.name = "probed", .code = 100, .unseen_is_idle = false};
  for (const Measure measure : {Measure::bytes, Measure(probed)}) {
    Watch watch(measure);
    watch.next(times(100, b_to_c));
    watch.frame.columns.history[watch.frame.slot_of(b_to_c)] = 0;
    watch.detector.score(watch.frame, watch.first_seen);
    EXPECT_EQ(watch.findings(), measure->unseen_is_idle ? Lines{"surge b>c"} : Lines{});
  }
}

}  // namespace
}  // namespace lacuna::alerts
