// The way from a frame of latency or loss to incidents. Open incidents explain the pairs in their reach, and
// what evidence is left may raise new ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "alerts/incidents/tracker.hpp"
#include "alerts/mesh/evidence.hpp"
#include "alerts/mesh/faults.hpp"

namespace lacuna::alerts {

class MeshDetector {
 public:
  MeshDetector(BinGrid grid, const TimeScales& scales) : grid_(grid), scales_(scales), evidence_(scales) {}

  // Scores a closed bin. `first_seen` has an entry for each node.
  void score(const ForecastFrame& frame, std::span<const BinIndex> first_seen);

  // Follows this measure's incidents through the frame that was last scored, and raises new ones.
  void detect(const ForecastFrame& frame, const BinContext& context, Tracker& tracker);

  std::span<const SeriesScore> scores() const { return scores_; }  // by slot
  float total_score(std::size_t index) const { return total_scores_[index]; }

  // Drops a pair's evidence, or all that is known of it, so that its next probes become its normal.
  void forget_recent(std::uint32_t slot) { evidence_.pairs.at(slot).explain(); }
  void rebase(std::uint32_t slot) { evidence_.pairs.at(slot) = {}; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(evidence_, lone_faults_);
  }

 private:
  std::optional<Fault> wide_fault(const ForecastFrame& frame, float needed, const BinContext& context) const;
  std::optional<Fault> path_fault(const ForecastFrame& frame, float needed, const BinContext& context) const;
  std::int64_t age_of(const Fault& fault, const ForecastFrame& frame) const;
  bool follow(TrackedIncident& tracked, const ForecastFrame& frame, const BinContext& context);
  void widen(Reach& reach, const TrackedIncident& tracked, const ForecastFrame& frame) const;
  void restate(TrackedIncident& tracked, const Reach& reach, const ForecastFrame& frame,
               const BinContext& context);
  void explain(const TrackedIncident& tracked, const Reach& reach, const ForecastFrame& frame);

  BinGrid grid_;
  TimeScales scales_;
  MeshEvidence evidence_;
  Lanes lone_faults_{};  // by size: a fading count of the bins in which some path went bad on its own
  std::size_t nodes_ = 0;
  std::vector<SeriesScore> scores_;
  std::vector<float> total_scores_;  // by total_index
};

}  // namespace lacuna::alerts
