// The inside of Engine, shared by the files that implement it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "alerts/incidents/tracker.hpp"
#include "alerts/root_cause/ranker.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/measure_state.hpp"

namespace lacuna::pipeline {

// What a checkpoint holds.
struct LearntState {
  std::optional<BinIndex> last_bin;
  completion::NodeSlots nodes;
  std::vector<MaintenanceSpan> maintenance;
  std::map<Measure, MeasureState> measures;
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

// Every known pair and every total, in the bin that was last learnt.
std::vector<Reading> readings_of(const MeasureState& own, std::span<const Cell> muted,
                                 const alerts::TrackedIncidents& incidents, std::size_t node_count,
                                 const TimeScales& scales);

}  // namespace lacuna::pipeline
