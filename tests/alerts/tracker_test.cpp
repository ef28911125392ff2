#include "alerts/incidents/tracker.hpp"

#include <gtest/gtest.h>

#include "tests/alerts/frames.hpp"

namespace lacuna::alerts {
namespace {

using test::between;
using test::Frames;
using test::times;
using Changes = std::vector<IncidentEvent::Change>;
using enum IncidentEvent::Change;

class TrackerTest : public testing::Test, protected Frames {
 protected:
  static constexpr Pair b_to_c = between(1, 2);

  // Passes a bin in which a scope carries `ratio` times its forecast. Returns what the tracker made of it.
  Changes pass(float ratio, Pair scope, bool is_found = false) {
    next(times(ratio, scope));
    const BinContext context{.bin = frame.bin,
                             .measure = frame.measure,
                             .names = names,
                             .source = &source,
                             .threshold = default_threshold,
                             .typical_rate = rate,
                             .find_root_cause = [](std::span<const Member>) { return RootCause{}; }};
    if (is_found) tracker.raise(finding_of(scope, ratio > 1 ? 1 : -1), context);
    tracker.follow(frame, std::vector<SeriesScore>(frame.pairs.size()), context);
    Changes changes;
    for (const auto& [change, incident] : tracker.take_events()) {
      changes.push_back(change);
      last = incident;
    }
    return changes;
  }

  Changes find(float ratio, Pair scope) { return pass(ratio, scope, true); }

  Finding finding_of(Pair scope, int direction) const {
    Finding finding{.scope = scope,
                    .kind = direction > 0 ? IncidentKind::surge : IncidentKind::drop,
                    .score = default_threshold,
                    .claims = {{scope, direction}}};
    frame.for_each_pair(scope, [&](const PairForecast& view) {
      finding.members.push_back({view.pair, direction, rate, view.baseline, view.observed()});
    });
    return finding;
  }

  ClosedBin source{.nodes = names};
  Tracker tracker{grid, scales};
  Incident last;
};

TEST_F(TrackerTest, AnIncidentOpensEscalatesAndResolvesOnce) {
  EXPECT_EQ(find(3, b_to_c), Changes{opened});
  EXPECT_EQ(last.severity, Severity::warning);
  EXPECT_EQ(find(3, b_to_c), Changes{continued});
  EXPECT_EQ(pass(10, b_to_c), Changes{escalated});
  const Timestamp end = grid.end_of(frame.bin);
  EXPECT_EQ(pass(1, b_to_c), Changes{continued});
  EXPECT_EQ(pass(1, b_to_c), Changes{continued});
  EXPECT_EQ(pass(1, b_to_c), Changes{resolved});
  EXPECT_EQ(pass(1, b_to_c), Changes{});
  EXPECT_EQ(std::tie(last.id, last.origin, last.destination, last.end), std::tuple(1U, "b", "c", end));
  EXPECT_EQ(last.observed, 10 * rate) << "at its worst";
  EXPECT_EQ(last.expected, rate);
  EXPECT_EQ(last.excess, (2 + 2 + 9) * rate * 300);
}

TEST_F(TrackerTest, MissingBinsNeitherCalmNorEndIt) {
  find(3, b_to_c);
  for (int bin = 0; bin < 12; ++bin) EXPECT_EQ(pass(-1, b_to_c), Changes{continued});
}

TEST_F(TrackerTest, ADropBecomesABlackHole) {
  find(0.3F, b_to_c);
  pass(0, b_to_c);
  EXPECT_EQ(last.kind, IncidentKind::black_hole);
}

TEST_F(TrackerTest, OnlyAWarningBecomesTheNewNormal) {
  for (const float ratio : {3.F, 10.F}) {
    tracker = Tracker(grid, scales);
    find(ratio, b_to_c);
    for (int bin = 0; bin < 7 * 12; ++bin) pass(ratio, b_to_c);
    EXPECT_EQ(last.end.has_value(), ratio == 3);
  }
}

TEST_F(TrackerTest, AReturnToTheOldLevelIsNoNewsButAFallBelowItIs) {
  find(5, b_to_c);
  EXPECT_EQ(find(0.9F, b_to_c), Changes{continued});
  EXPECT_EQ(find(0.2F, b_to_c), (Changes{continued, opened}));
}

TEST_F(TrackerTest, OnlyAYoungIncidentGrowsToItsNode) {
  find(3, b_to_c);
  EXPECT_EQ(find(3, into(b_to_c)), Changes{continued});
  EXPECT_EQ(last.pair_count, node_count);

  tracker = Tracker(grid, scales);
  find(3, b_to_c);
  for (int bin = 0; bin < 12; ++bin) pass(3, b_to_c);
  EXPECT_EQ(find(3, into(b_to_c)), (Changes{continued, opened}));
}

TEST_F(TrackerTest, OnlyMeasuresOfOneFamilyShareAnIncident) {
  static constexpr MeasureSpec delay{.name = "delay", .code = 100, .family = "delay", .totals = Totals::mean};
  frame.measure = Measure::bytes;
  find(3, into(b_to_c));
  EXPECT_EQ(last.observed, 3 * rate * node_count);
  frame.measure = Measure::packets;
  EXPECT_EQ(find(3, into(b_to_c)), Changes{continued});
  frame.measure = Measure(delay);
  EXPECT_EQ(find(3, into(b_to_c)), (Changes{continued, opened}));
  EXPECT_EQ(last.observed, 3 * rate) << "its totals are means";
}

TEST_F(TrackerTest, AResumedIncidentIsNotOpenedAgain) {
  find(3, b_to_c);
  const TrackedIncidents before = tracker.incidents();
  tracker = Tracker(grid, scales);
  tracker.resume(before);
  EXPECT_EQ(find(3, b_to_c), Changes{continued});
  EXPECT_EQ(find(3, between(4, 5)), (Changes{continued, opened}));
  EXPECT_EQ(last.id, 2);
}

}  // namespace
}  // namespace lacuna::alerts
