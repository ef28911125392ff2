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
#include "pipeline/engine/memory_budget.hpp"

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
  void end_bin(const ClosedBin& bin);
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

  // Renames and retires the nodes that have slots, as the options say.
  void change_nodes();
  // The cells between node slots, under the nodes' present names and without those that were retired since.
  std::vector<Cell> admit_nodes(const ClosedBin& bin, std::vector<Cell> cells);

  ModelSize size() const;
  void shed_pairs(std::vector<Cell>& cells, MeasureState& own);
  void shed_bins();
  void warn_of_shedding(std::string_view remedy);

  EngineOptions options;
  TimeScales scales;
  MemoryBudget budget{options.grid, options.model};
  MemoryReport memory;
  std::map<std::string_view, std::optional<BinIndex>> next_warnings;  // by remedy
  alerts::Tracker tracker;
  alerts::GroupMerger merger{options.model.backend};
  alerts::CauseRanker ranker{options.alerts.links, options.model.backend};
};

// Every known pair and every total, in the bin that was last learnt.
std::vector<Reading> readings_of(const MeasureState& own, std::span<const Cell> muted,
                                 const alerts::TrackedIncidents& incidents, std::size_t node_count,
                                 const TimeScales& scales);

}  // namespace lacuna::pipeline
