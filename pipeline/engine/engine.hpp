// The computation after the closed bin: each bin is forecast, scored, and only then learnt. It has no clock,
// no disk and no threads but those of the refits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/options.hpp"
#include "completion/options.hpp"
#include "core/bin.hpp"
#include "core/verdict.hpp"
#include "pipeline/engine/maintenance_span.hpp"
#include "pipeline/engine/node_changes.hpp"
#include "pipeline/report.hpp"

namespace lacuna::pipeline {

struct EngineOptions {
  BinGrid grid;
  completion::Options model;
  alerts::Options alerts;
  NodeChanges nodes;
};

class Engine {
 public:
  explicit Engine(const EngineOptions& options);
  ~Engine();

  // Bins come in ascending order. Any that are skipped were wholly missing, and cost no time or memory
  // beyond the window's length.
  BinReport add(const ClosedBin& bin, bool with_readings = true);

  // The same for a bin whose incidents are known already: it teaches the model, and touches no incident.
  void relearn(const ClosedBin& bin);

  // Looks for floods in a bin that is still open. Call it about every 10 s for each such bin, with values
  // that are what has been counted up to `now` over the whole bin's width. Returns what is news; the bin,
  // once closed, continues those incidents.
  std::vector<IncidentEvent> scan_open_bin(const ClosedBin& so_far, Timestamp now);

  // Replaces a bin that was added before, for refits to come. Its scores and incidents stand.
  void revise(const ClosedBin& bin);

  // What has happened since the last call or report, with an event for every open incident.
  std::vector<IncidentEvent> take_events();

  std::optional<BinIndex> last_bin() const;

  // Waits for the refit that is running, if any, for as long as the options allow.
  void wait_for_refit();

  // What an operator can change.

  void reconfigure(const alerts::Options& options);

  // A retired node's incidents end with the next bin.
  void change_nodes(NodeChanges changes);

  // Replaces the list of maintenance windows. One that reaches into the past takes its bins out of the model
  // and ends the incidents that it covers. What is still wrong after a window fires.
  void set_maintenance(std::vector<MaintenanceSpan> windows);

  // Ends an open incident, and takes its traffic as normal from now on. False if there is no such incident.
  bool accept(std::uint64_t incident_id) { return judge(incident_id, {VerdictKind::accept}); }

  // Writes a verdict on an open incident, which a false alarm also ends. False if there is no such incident.
  bool judge(std::uint64_t incident_id, const Verdict& verdict);

  // Replaces the list of incidents whose like is hidden.
  void set_false_alarms(std::vector<Incident> false_alarms);

  // The checkpoint: all that has been learnt, but for the window's bins and the incidents.

  // Copies it at once. The function that is returned may run on any thread: it waits for a refit that was
  // running, and encodes the copy.
  std::function<std::string()> checkpoint() const;

  // Goes on from a checkpoint. `next_bin` gives the bins that the window then held, in any order, and then
  // nothing; absent ones count as missing, and those outside that window are ignored. Throws Error, and
  // changes nothing, if it is damaged, has another version, or was made with another grid, window, rank or
  // solver. A checkpoint of the first version brings its incidents with it.
  void restore(std::string_view checkpoint, const std::function<std::optional<ClosedBin>()>& next_bin);

  // The tracking record: how the open and recent incidents are being followed. It names its nodes, and holds
  // with any model that has learnt the same bins.

  std::string tracking_record();

  // The last bin that had been added when a record was made. These two throw Error, and change nothing, if it
  // is damaged, has another version, or was made with another grid.
  std::optional<BinIndex> last_bin_of(std::string_view tracking_record) const;

  // Takes up a record's incidents, once the model has learnt up to its last bin.
  void resume(std::string_view tracking_record);

  // Takes up an open incident of which no record is left, from its own figures and the last bin's readings.
  // False if nothing of it can be followed; true also if it is being followed already.
  bool adopt(const Incident& incident, const std::optional<BinReport>& last_readings);

  // Later incidents get a higher id than this.
  void number_incidents_after(std::uint64_t id);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::pipeline
