// One measure's way from a forecast frame to findings.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "alerts/findings/correlation.hpp"
#include "alerts/findings/finding.hpp"
#include "alerts/floods/open_bins.hpp"
#include "alerts/policies.hpp"
#include "alerts/scoring/habits.hpp"
#include "alerts/scoring/pair_scorer.hpp"
#include "alerts/scoring/recent_alarms.hpp"
#include "alerts/scoring/scored_bin.hpp"
#include "alerts/scoring/total_scorer.hpp"

namespace lacuna::alerts {

// What it takes to be a finding.
struct Thresholds {
  float threshold = default_threshold;
  double min_rate = 0;  // of the departure from the forecast, unless a policy has another
  const Policies* policies = nullptr;
  Measure measure;

  Treatment treatment_of(Pair scope) const { return policies != nullptr ? policies->of(scope) : Treatment(); }
  double min_rate_of(Pair scope) const { return treatment_of(scope).min_rate_of(measure).value_or(min_rate); }
};

class Detector {
 public:
  Detector(BinGrid grid, const TimeScales& scales)
      : scales_(scales),
        pair_scorer_(scales),
        total_scorer_(scales),
        habits_(scales),
        recent_alarms_(scales),
        open_bins_(grid) {}

  // Scores a closed bin. `first_seen` tells when each node was first measured.
  void score(const ForecastFrame& frame, std::span<const BinIndex> first_seen, const Workers& workers = {},
             const Policies& policies = {});

  // In these, `frame` is the one that was last scored.
  std::vector<Finding> findings(const ForecastFrame& frame, Thresholds thresholds, GroupMerger& merger,
                                std::size_t* left_out = nullptr, const Workers& workers = {}) const;
  // The number of series that would be in alarm but for a habit.
  std::size_t habitual_alarms(float threshold) const;
  ScoredBin scored(const ForecastFrame& frame) const {
    return {frame, scales_, pair_scorer_, pairs_, totals_.size()};
  }
  float total_score(std::size_t index) const { return totals_[index].score; }

  // The floods in a later bin that is still open.
  std::vector<Finding> scan_open_bin(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                                     const ForecastFrame& frame, std::span<const BinIndex> first_seen,
                                     Thresholds thresholds);

  void forget_recent(std::uint32_t slot) { pair_scorer_.forget_recent(slot); }

  // Before another node gets its slot.
  void forget(NodeId node) {
    total_scorer_.forget(node);
    habits_.forget(node);
  }

  // What a checkpoint of the first version lacks.
  struct Additions {
    Detector& detector;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(detector.recent_alarms_);
      detector.habits_.serialize_sizes(archive);
    }
  };

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pair_scorer_, total_scorer_, habits_);
  }

 private:
  std::vector<Anomaly> anomalies(const ScoredBin& scored, float least_score) const;

  TimeScales scales_;
  PairScorer pair_scorer_;
  TotalScorer total_scorer_;
  Habits habits_;
  RecentAlarms recent_alarms_;
  OpenBinRates open_bins_;
  std::vector<PairSlot> striking_;   // the pairs with a notable score or a high rate
  std::vector<SeriesScore> pairs_;   // by slot
  std::vector<SeriesScore> totals_;  // by total_index
  struct Discount {
    float before = 0;
    float after = 0;
  };
  std::vector<Discount> discounts_;  // of the scores that habits have lowered
};

}  // namespace lacuna::alerts
