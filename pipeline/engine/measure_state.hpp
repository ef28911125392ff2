// All that the engine keeps of one measure, and that measure's way through a bin.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "alerts/detector.hpp"
#include "alerts/measured_totals.hpp"
#include "alerts/mesh/mesh_detector.hpp"
#include "alerts/silences.hpp"
#include "completion/live/model.hpp"
#include "pipeline/engine/engine.hpp"

namespace lacuna::pipeline {

// A bin's cells of one measure, between node slots.
struct AdmittedCells {
  std::vector<Cell> cells;
  std::vector<Cell> totals;
  std::vector<Cell> muted;  // by maintenance, or for being rescaled
};

struct MeasureState {
  MeasureState(Measure measure, const EngineOptions& options);

  const ForecastFrame& frame() const { return model.frame(); }
  bool is_mesh() const { return frame().measure->kind != MeasureKind::traffic; }

  // A pair, or a measured total.
  PairForecast at(Pair series) const { return (series.is_total() ? totals : model).frame().at(series); }

  // A bin is scored, and then learnt. `first_seen` tells when each node was first measured.
  void score(BinIndex bin, const AdmittedCells& admitted, std::span<const BinIndex> first_seen,
             const alerts::Policies& policies);
  void learn(const AdmittedCells& admitted);

  completion::Status status() const;

  // In the bin that was last scored.
  std::span<const alerts::SeriesScore> pair_scores() const;  // by slot
  float total_score(std::size_t index) const;

  // The next two ignore a series that is not known. The first has it judged afresh against its long-term
  // level.
  void forget_recent(Pair series);
  // Takes this rate, or else its last measurement, as its normal from now on.
  void rebase(Pair series, std::optional<float> rate);

  // Of a mesh, as of the last hour or so.
  std::shared_ptr<const completion::UnmeasuredPairs> unmeasured_pairs(const NodeNames& nodes,
                                                                      const EngineOptions& options);

  completion::Model model;
  // Traffic has the first detector, and a mesh the second.
  alerts::Detector detector;
  alerts::MeshDetector mesh_detector;
  // Measured totals are series of their own, without a tensor.
  completion::Model totals;
  alerts::MeasuredTotalDetector total_detector;
  alerts::SilenceDetector silence_detector;
  std::uint64_t root_cause_gpu_failures = 0;

 private:
  void begin_afresh_after_gap(BinIndex bin, std::span<const Cell> cells);

  TimeScales scales_;
  std::shared_ptr<const completion::UnmeasuredPairs> unmeasured_;
  BinIndex unmeasured_until_{};
  std::size_t unmeasured_until_pairs_ = 0;
};

}  // namespace lacuna::pipeline
