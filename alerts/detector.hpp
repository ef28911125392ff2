// One measure's way from a compared bin to findings.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/scene.hpp"
#include "alerts/scorer.hpp"

namespace lacuna::alerts {

class Detector {
 public:
  explicit Detector(const completion::Pace& pace) : scorer_(pace) {}

  // Scores the bin that the model has just compared.
  void score(const completion::Model& model, const completion::NodeSlots& nodes);

  // The findings of the bin last scored. Those that depart by less than `min_rate` are left out.
  std::vector<Finding> findings(const completion::Model& model, float threshold, double min_rate) const;

  float pair_score(std::uint32_t slot) const { return pairs_[slot].score; }
  float total_score(std::size_t index) const { return totals_[index].score; }
  const Scorer& scorer() const { return scorer_; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(scorer_);
  }

 private:
  std::vector<Anomaly> anomalies(const Scene& scene, float least_score) const;

  Scorer scorer_;
  std::vector<Verdict> pairs_;   // by slot
  std::vector<Verdict> totals_;  // by total_index
};

}  // namespace lacuna::alerts
