// The inside of Engine, shared by the files that implement it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "alerts/floods/address_floods.hpp"
#include "alerts/incidents/tracker.hpp"
#include "alerts/root_cause/ranker.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/measure_state.hpp"
#include "pipeline/engine/memory_budget.hpp"

namespace lacuna::pipeline {

// What a checkpoint holds.
struct LearntState {
  alerts::AddressFloods address_floods;
  std::optional<BinIndex> last_bin;
  completion::NodeSlots nodes;
  std::vector<MaintenanceSpan> maintenance;
  std::map<Measure, MeasureState> measures;
};

struct Engine::State : LearntState {
  explicit State(const EngineOptions& settings)
      : LearntState{{settings.grid, settings.model.scales(settings.grid)}},
        options(settings),
        scales(settings.model.scales(settings.grid)),
        tracker(settings.grid, scales) {
    apply_policies();
  }

  MeasureState& state_of(Measure measure) {
    return measures.try_emplace(measure, measure, options).first->second;
  }

  void begin_bin(const ClosedBin& bin);
  void end_bin(const ClosedBin& bin);
  AdmittedCells admit(const ClosedBin& bin, const MeasureState& own);
  AdmittedCells score(const ClosedBin& bin, MeasureState& own);
  // Returns the pairs that are back from a new normal.
  std::vector<Pair> detect(const ClosedBin& bin, MeasureState& own);
  // Returns the pairs whose sampling rate was corrected in the bin.
  std::map<Measure, std::vector<Pair>> revise(const ClosedBin& bin);
  alerts::AddressFloods::FindTarget flood_targets(const ClosedBin& bin);
  void apply_policies();
  // Takes the last measurements of these pairs as normal, in all measures of a family.
  void rebase(std::span<const Pair> pairs, std::string_view family);
  alerts::Thresholds thresholds(Measure measure) const;
  alerts::BinContext context(const ClosedBin& bin, const MeasureState& own);

  // Tells the scopes that a maintenance window covers in this bin. It is empty if none is covered.
  std::function<bool(Pair)> muted_in(BinIndex bin) const;

  // Mutes the cells that were rescaled, and those that a maintenance window covers in this bin.
  void mute(AdmittedCells& admitted, BinIndex bin) const;

  // Ends the incidents that a window covers, and has their pairs judged afresh.
  void silence(const MaintenanceSpan& window);

  // Renames and retires the nodes that have slots, as the options say.
  void change_nodes();
  // The cells between node slots, under the nodes' present names and without those that were retired since.
  std::vector<Cell> admit_nodes(const ClosedBin& bin, std::span<const Cell> given, const Workers& workers);
  // Whether a finding is only traffic that has gone to a node that was just added, or come from one that was
  // just retired.
  bool is_from_node_change(const alerts::Finding& finding, const MeasureState& own) const;

  ModelSize size() const;
  void shed_pairs(std::vector<Cell>& cells, MeasureState& own);
  void shed_bins();
  void warn_of_shedding(std::string_view remedy);

  EngineOptions options;
  TimeScales scales;
  MemoryBudget budget{options.grid, options.model};
  MemoryReport memory;
  std::map<std::string_view, std::optional<BinIndex>> next_warnings;  // by remedy
  struct RetiredPair {
    Measure measure;
    Pair pair;
    float expected = 0;
    std::optional<BinIndex> bin;
  };
  std::vector<RetiredPair> retired_pairs;  // lately
  std::vector<Cell> spare_cells;           // the last bin's, whose room the next one takes
  alerts::Policies policies;
  alerts::Tracker tracker;
  alerts::GroupMerger merger{options.model.backend};
  alerts::CauseRanker ranker{options.alerts.links, options.model.backend};
};

// Every known pair and every total, in the bin that was last learnt.
std::vector<Reading> readings_of(const MeasureState& own, std::span<const Cell> muted,
                                 const alerts::TrackedIncidents& incidents, std::size_t node_count,
                                 const TimeScales& scales);

}  // namespace lacuna::pipeline
