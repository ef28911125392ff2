// Findings from measured totals, such as interface counters. A total takes the same tests as a pair, but
// raises a finding only for a change that its measured pairs and the known incidents do not explain. So a
// silent exporter, whose totals go on as usual, raises nothing, and a dead link does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "alerts/detector.hpp"
#include "alerts/incidents/tracker.hpp"

namespace lacuna::alerts {

class MeasuredTotalDetector {
 public:
  explicit MeasuredTotalDetector(const TimeScales& scales)
      : scales_(scales), scorer_(scales), habits_(scales) {}

  // The frame's series are totals.
  void score(const ForecastFrame& totals, const Policies& policies = {});

  // In these, `totals` is the frame that was last scored.
  ScoredBin scored(const ForecastFrame& totals) const { return {totals, scales_, scorer_, scores_}; }
  void detect(const ForecastFrame& totals, const ScoredBin& pairs, Thresholds thresholds,
              const BinContext& context, Tracker& tracker) const;

  void forget_recent(std::uint32_t slot) { scorer_.forget_recent(slot); }

  void forget(NodeId node) { habits_.forget(node); }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(scorer_, habits_);
    habits_.serialize_sizes(archive);
  }

 private:
  TimeScales scales_;
  PairScorer scorer_;
  Habits habits_;
  std::vector<SeriesScore> scores_;  // by slot
};

}  // namespace lacuna::alerts
