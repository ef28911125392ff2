// The inside of Engine, shared by the files that implement it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "alerts/detector.hpp"
#include "alerts/incidents/tracker.hpp"
#include "alerts/root_cause/ranker.hpp"
#include "completion/live/model.hpp"
#include "pipeline/engine/engine.hpp"

namespace lacuna::pipeline {

// All that belongs to one measure.
struct MeasureState {
  MeasureState(Measure measure, const EngineOptions& options)
      : model(measure, options.grid, options.model),
        detector(options.grid, {options.grid, options.model.window}) {}

  const ForecastFrame& frame() const { return model.frame(); }

  // Has a pair judged afresh against its long-term level.
  void forget_recent(std::uint32_t slot) {
    model.forget_recent(slot);
    detector.forget_recent(slot);
  }

  // Takes this rate, or else the pair's last measurement, as its normal from now on.
  void rebase(std::uint32_t slot, std::optional<float> rate) {
    model.rebase(slot, rate);
    detector.forget_recent(slot);
  }

  completion::Model model;
  alerts::Detector detector;
  std::uint64_t root_cause_gpu_failures = 0;
};

// What a checkpoint holds.
struct LearntState {
  std::optional<BinIndex> last_bin;
  completion::NodeSlots nodes;
  std::vector<MaintenanceSpan> maintenance;
  std::map<Measure, MeasureState> measures;
};

// A bin's cells of one measure, between node slots.
struct AdmittedCells {
  std::vector<Cell> cells;
  std::vector<Cell> muted;  // by maintenance, or for being rescaled
};

struct Engine::State : LearntState {
  explicit State(const EngineOptions& settings)
      : options(settings), scales(settings.grid, settings.model.window), tracker(settings.grid, scales) {}

  MeasureState& state_of(Measure measure) {
    return measures.try_emplace(measure, measure, options).first->second;
  }

  void begin_bin(const ClosedBin& bin);
  AdmittedCells admit(const ClosedBin& bin, const MeasureState& own);
  AdmittedCells score(const ClosedBin& bin, MeasureState& own);
  void detect(const ClosedBin& bin, MeasureState& own);
  void revise(const ClosedBin& bin);
  alerts::Thresholds thresholds(Measure measure) const;
  alerts::BinContext context(const ClosedBin& bin, const MeasureState& own);

  // Mutes the cells that were rescaled, and those that a maintenance window covers in this bin.
  void mute(AdmittedCells& admitted, BinIndex bin) const;

  // Ends the incidents that a window covers, and has their pairs judged afresh.
  void silence(const MaintenanceSpan& window);

  EngineOptions options;
  TimeScales scales;
  alerts::Tracker tracker;
  alerts::GroupMerger merger{options.model.backend};
  alerts::CauseRanker ranker{options.alerts.links, options.model.backend};
};

// Every known pair and every total, in the bin that was last scored.
std::vector<Reading> readings_of(const MeasureState& own, std::span<const Cell> muted,
                                 const alerts::TrackedIncidents& incidents, std::size_t node_count);

}  // namespace lacuna::pipeline
