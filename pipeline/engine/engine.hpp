// The pipeline after the closed bin: each bin is forecast, scored, and only then learnt.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/maintenance.hpp"
#include "alerts/options.hpp"
#include "completion/options.hpp"
#include "core/bin.hpp"
#include "core/incident.hpp"
#include "pipeline/report.hpp"

namespace lacuna::pipeline {

struct EngineOptions {
  BinGrid grid;
  completion::Options model;
  alerts::Options alerts;
};

class Engine {
 public:
  explicit Engine(const EngineOptions& options);
  ~Engine();

  // Bins come in ascending order. Any that are skipped were wholly missing, and cost no time or memory
  // beyond the window's length.
  BinReport add(const ClosedBin& bin);

  // Looks for floods in a bin that is still open. Call it about every 10 s for each such bin, with values
  // that are what has been counted up to `now` over the whole bin's width. Returns the incidents that it
  // raised; the bin, once closed, continues them.
  std::vector<IncidentEvent> scan_open_bin(const ClosedBin& so_far, Timestamp now);

  // Replaces a bin that was added before, for refits to come. Its scores and incidents stand.
  void revise(const ClosedBin& bin);

  void reconfigure(const alerts::Options& options);

  // Replaces the list of maintenance windows. One that reaches into the past takes its bins out of the model
  // and ends the incidents that it covers. What is still wrong after a window fires.
  void set_maintenance(std::vector<alerts::Maintenance> windows);

  // Ends an open incident, and takes its traffic as normal from now on. False if there is no such incident.
  bool accept(std::uint64_t incident_id);

  // What has happened since the last call or report, with an event for every open incident.
  std::vector<IncidentEvent> take_events();

  // Later incidents get this id or a higher one.
  void number_incidents_from(std::uint64_t id);

  // Waits for the refit that is running, if any, for as long as the options allow.
  void wait_for_refit();

  // All that has been learnt, but for the window's bins. It waits for a running refit.
  std::string save();

  // Goes on from a saved state. `next_bin` gives the bins that the window then held, in any order, and then
  // nothing; absent ones count as missing, and those outside that window are ignored. Returns the last bin
  // that had been added. Throws Error, and changes nothing, if the state is damaged, has another format, or
  // was saved with another grid, window, rank or solver.
  std::optional<BinIndex> restore(std::string_view saved,
                                  const std::function<std::optional<ClosedBin>()>& next_bin);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::pipeline
