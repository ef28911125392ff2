// One measure's way from a compared bin to findings.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/correlation.hpp"
#include "alerts/flood_watch.hpp"
#include "alerts/habits.hpp"
#include "alerts/pair_scorer.hpp"
#include "alerts/scene.hpp"
#include "alerts/total_scorer.hpp"

namespace lacuna::alerts {

// What it takes to be a finding.
struct Bar {
  float threshold = default_threshold;
  double min_rate = 0;  // of the departure from the forecast
};

class Detector {
 public:
  Detector(BinGrid grid, const completion::Pace& pace)
      : pair_scorer_(pace), total_scorer_(pace), habits_(pace), watch_(grid) {}

  // Scores the bin that the model has just compared.
  void score(const completion::Model& model, const completion::NodeSlots& nodes);

  // Of the bin last scored.
  std::vector<Finding> findings(const completion::Model& model, Bar bar, Joiner& joiner) const;
  Scene scene(const completion::Model& model) const { return {model, pair_scorer_, pairs_}; }
  float total_score(std::size_t index) const { return totals_[index].score; }

  // The floods in a bin that is still open.
  std::vector<Finding> glimpse(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                               const completion::Model& model, const completion::NodeSlots& nodes, Bar bar);

  void forget_recent(std::uint32_t slot) { pair_scorer_.forget_recent(slot); }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pair_scorer_, total_scorer_, habits_);
  }

 private:
  std::vector<Anomaly> anomalies(const Scene& scene, float least_score) const;

  PairScorer pair_scorer_;
  TotalScorer total_scorer_;
  Habits habits_;
  FloodWatch watch_;
  std::vector<Verdict> pairs_;   // by slot
  std::vector<Verdict> totals_;  // by total_index
};

}  // namespace lacuna::alerts
