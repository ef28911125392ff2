// The engine with what surrounds it: the live results that others read, and the store that outlives the
// process.
//
// Nobody hears of an incident before it is stored. Its row goes into one small transaction with the engine's
// tracking record, and waits for nothing else. The model is saved apart from them, now and then and in the
// background. That checkpoint only saves time: the model can always be learnt again from the stored bins.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/background_thread.hpp"
#include "ingest/source.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/live_results.hpp"
#include "pipeline/maintenance.hpp"
#include "pipeline/state/checkpoint_writer.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

// For one thread at a time; the live results are for any.
class Analyser {
 public:
  using Listener = std::function<void(std::span<const IncidentEvent>)>;

  // Primed bins are saved this many at a time.
  static constexpr std::size_t batch_bins = 64;

  // With no store, nothing is kept. The listener hears every event, once it is stored.
  Analyser(const EngineOptions& options, Store* store, Listener listener = {});

  // Takes up where the store left off, and keeps its state from here on. Call it first, or not at all.
  // `stored` are the bins that the store had when it was opened; later ones are on their way to add().
  void restore(std::optional<BinRange> stored);

  // From here on, results are saved on another thread, and are sure to be in the store only after flush().
  // This is for replaying a recording, which needs no other calls than that and add().
  void save_in_background() { saves_in_background_ = true; }

  // Learns from the bins of a recording that ended before `now`. Its incidents are not news.
  void prime(ingest::BinSource& source, Timestamp now);

  // The caller stores the bin itself, as soon as it closes. With `more_follow`, results may wait to be saved
  // with later ones, which is much cheaper. Readings are worth leaving out if nobody will see them.
  std::shared_ptr<const BinReport> add(const ClosedBin& bin, bool more_follow = false,
                                       bool with_readings = true);

  // Takes a fuller version of a bin that was added before. The caller stores it.
  void revise(const ClosedBin& bin);

  // Looks for floods in a bin that is still open.
  void scan_open_bin(const ClosedBin& so_far, Timestamp now);

  void reconfigure(const alerts::Options& options);

  // Takes the nodes of the configuration, and the present names of renamed ones by their former names. Nodes
  // that it had the last time, also before a restart, and now lacks are retired. It needs a store, and may
  // come before restore().
  void set_nodes(const NodeNames& configured, std::map<std::string, std::string> new_names, Timestamp now);

  // Returns the incident with the verdict on it. Empty if there is no such, or if it is to be accepted and
  // has ended. Throws Error for a note past the limits. It needs a store.
  std::optional<Incident> judge(std::uint64_t id, const Verdict& verdict);

  // Gives the window its id. Throws Error if there are too many.
  MaintenanceWindow schedule(MaintenanceWindow window);

  // Ends a window now or, if it has not begun, removes it. False if there is no such.
  bool cancel(std::uint64_t id, Timestamp now);

  // In a cluster, the three above are passed on as JSON, and the other analysers obey them. To obey one twice
  // changes nothing. Throws Error for what is no command.
  void share_commands(std::function<void(std::string)> send) { share_ = std::move(send); }
  void obey(std::string_view command);

  // Saves all that has been waiting, and a checkpoint.
  void flush();

  std::optional<BinIndex> last_bin() const { return engine_->last_bin(); }
  const LiveResults& results() const { return results_; }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr const char* plan_record = "maintenance";
  static constexpr const char* tracking_record = "tracking";
  static constexpr const char* nodes_record = "nodes";

  void recover(std::optional<BinRange> stored);
  void catch_up(BinRange stored, bool trust_tracking);
  void adopt_open_incidents();
  void apply_plan();
  std::optional<Incident> apply_verdict(std::uint64_t id, const Verdict& verdict);
  MaintenanceWindow add_window(MaintenanceWindow window);
  void end_window(std::vector<MaintenanceWindow>::iterator window, Timestamp now);
  void load_false_alarms();
  void publish(std::span<const IncidentEvent> events);
  void note(std::span<const IncidentEvent> events);
  void commit();
  void checkpoint_if_due();
  void begin_checkpoint();
  std::int64_t window_bins() const { return options_.model.window / options_.grid.width + 1; }

  EngineOptions options_;
  Store* store_;
  Listener listener_;
  std::function<void(std::string)> share_;
  std::unique_ptr<Engine> engine_;
  LiveResults results_;
  MaintenancePlan plan_;
  Changes unsaved_;
  std::size_t unsaved_readings_ = 0;
  bool saves_in_background_ = false;
  std::future<void> saving_;
  BackgroundThread saver_;
  bool told_of_device_error_ = false;
  bool told_of_ignored_cells_ = false;
  std::int64_t bins_since_checkpoint_ = 0;
  std::optional<CheckpointWriter> checkpoints_;  // once restore() has been called
};

}  // namespace lacuna::pipeline
