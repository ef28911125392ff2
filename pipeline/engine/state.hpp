// The inside of Engine, shared by the files that implement it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "alerts/detector.hpp"
#include "alerts/suspects.hpp"
#include "alerts/tracker.hpp"
#include "completion/model.hpp"
#include "pipeline/engine/engine.hpp"

namespace lacuna::pipeline {

// All that belongs to one measure.
struct Track {
  explicit Track(const EngineOptions& options)
      : model(options.grid, options.model), detector(options.grid, model.pace()) {}

  completion::Model model;
  alerts::Detector detector;
  std::uint64_t root_cause_gpu_failures = 0;
};

// A bin's cells of one measure, between node slots.
struct Intake {
  std::vector<Cell> cells;
  std::vector<Cell> muted;  // by maintenance, or for being rescaled
};

struct Engine::State {
  explicit State(const EngineOptions& settings)
      : options(settings), pace(settings.grid, settings.model.window), tracker(settings.grid, pace) {}

  Intake admit(const ClosedBin& bin, Measure measure);
  alerts::Bar bar(Measure measure) const;
  alerts::Occasion occasion(const ClosedBin& bin, Measure measure, const Track& track);
  MeasureReport analyse(const ClosedBin& bin, Measure measure, Track& track);
  void revise(const ClosedBin& bin);

  // Ends the incidents that a window covers, and has their pairs judged afresh against their norms.
  void silence(const alerts::Maintenance& window);

  EngineOptions options;
  completion::Pace pace;
  completion::NodeSlots nodes;
  std::map<Measure, Track> tracks;
  alerts::Tracker tracker;
  alerts::Joiner joiner{options.model.backend};
  alerts::Investigator investigator{options.alerts.links, options.model.backend};
  std::vector<alerts::Maintenance> maintenance;
  std::optional<BinIndex> last_bin;
};

// Every known pair and every total, in the bin that a track has just analysed.
std::vector<Reading> readings_of(const Track& track, std::span<const Cell> muted,
                                 const alerts::Tracker& tracker, Measure measure, std::size_t node_count);

}  // namespace lacuna::pipeline
