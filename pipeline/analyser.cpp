#include "pipeline/analyser.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace lacuna::pipeline {
namespace {

constexpr std::size_t most_unsaved_readings = 100'000;
// Routine snapshots take no more than one part in this many of the time.
constexpr int snapshot_time_share = 200;
// Stored bins are replayed this many at a time, so that a long backlog need not fit in memory.
constexpr std::size_t replay_batch_bins = 64;

constexpr const char* snapshot_record = "analyser";
constexpr const char* plan_record = "maintenance";

// A range of stored bins, read in batches.
class StoredBins {
 public:
  StoredBins(Store& store, BinRange range) : store_(store), range_(range) {}

  std::optional<ClosedBin> next() {
    if (batch_.empty()) {
      batch_ = store_.bins(range_, replay_batch_bins);
      if (batch_.empty()) return std::nullopt;
      range_.first = batch_.back().index + 1;
      std::ranges::reverse(batch_);
    }
    ClosedBin bin = std::move(batch_.back());
    batch_.pop_back();
    return bin;
  }

 private:
  Store& store_;
  BinRange range_;
  std::vector<ClosedBin> batch_;
};

std::vector<alerts::Maintenance> spans_of(const MaintenancePlan& plan) {
  std::vector<alerts::Maintenance> spans;
  for (const MaintenanceWindow& window : plan.windows) {
    if (window.node == any_node_name) {
      spans.push_back({{}, window.from, window.until});
    } else if (!window.node.empty()) {
      spans.push_back({{window.node}, window.from, window.until});
    } else if (!window.fed_nodes.empty()) {
      spans.push_back({window.fed_nodes, window.from, window.until});
    }
  }
  return spans;
}

}  // namespace

Analyser::Analyser(const EngineOptions& options, Store* store, Listener listener)
    : options_(options),
      store_(store),
      listener_(std::move(listener)),
      engine_(std::make_unique<Engine>(options)) {}

void Analyser::restore(std::optional<BinRange> stored) {
  keeps_snapshots_ = true;
  store_->recovering([&] { recover(std::exchange(stored, std::nullopt)); });
}

void Analyser::recover(std::optional<BinRange> stored) {
  last_bin_.reset();
  if (const auto plan = store_->record(plan_record)) plan_ = plan_from_json(*plan);
  if (!stored || !load_snapshot(*stored)) rebuild(stored);
  reconcile();
  apply_plan();
  if (!stored) return;
  StoredBins rest(*store_, {last_bin_ ? *last_bin_ + 1 : stored->first, stored->last});
  while (const auto bin = rest.next()) add(*bin, true);
  commit(true);
  spdlog::info("restored the window up to {}", format_time(options_.grid.start_of(stored->last)));
}

bool Analyser::load_snapshot(BinRange stored) {
  const auto snapshot = store_->record(snapshot_record);
  if (!snapshot) return false;
  StoredBins window(*store_, stored);
  try {
    last_bin_ = engine_->restore(*snapshot, [&] { return window.next(); });
    return true;
  } catch (const StorageError&) {
    throw;
  } catch (const Error& error) {
    spdlog::warn("the saved model does not fit ({}), so it is learnt again from the stored window",
                 error.what());
    return false;
  }
}

// Bins that have readings were reported before, so their incidents are in the store already.
void Analyser::rebuild(std::optional<BinRange> stored) {
  engine_ = std::make_unique<Engine>(options_);
  const std::vector<Incident> newest = store_->incidents({.limit = 1});
  engine_->number_incidents_from(newest.empty() ? 1 : newest.front().id + 1);
  engine_->set_maintenance(spans_of(plan_));
  const auto reported = store_->reading_range();
  if (!stored || !reported) return;
  StoredBins known(*store_, {stored->first, reported->last});
  while (const auto bin = known.next()) learn_quietly(*bin);
}

void Analyser::learn_quietly(const ClosedBin& bin) {
  engine_->add(bin);
  last_bin_ = bin.index;
}

// Makes the store and the board agree with the analyser on what is open.
void Analyser::reconcile() {
  std::vector<IncidentEvent> events = engine_->take_events();
  for (Incident& stored : store_->incidents({.only_open = true})) {
    if (std::ranges::any_of(events, [&](const auto& event) { return event.incident.id == stored.id; }))
      continue;
    stored.end = last_bin_ ? std::max(stored.fired, options_.grid.end_of(*last_bin_)) : stored.fired;
    events.push_back({IncidentEvent::Change::resolved, std::move(stored)});
  }
  publish(events);
}

void Analyser::prime(ingest::BinSource& source, Timestamp now) {
  while (auto bin = source.next()) {
    bin->index = options_.grid.bin_of(source.grid().start_of(bin->index));
    if (options_.grid.end_of(bin->index) > now) break;
    if (last_bin_ && bin->index <= *last_bin_) continue;
    learn_quietly(*bin);
    unsaved_.bins.push_back(std::make_shared<const ClosedBin>(std::move(*bin)));
    if (unsaved_.bins.size() == replay_batch_bins) commit(true);
  }
  std::vector<IncidentEvent> still_open = engine_->take_events();
  for (IncidentEvent& event : still_open) event.change = IncidentEvent::Change::opened;
  publish(still_open);
  commit(true);
}

std::shared_ptr<const BinReport> Analyser::add(const ClosedBin& bin, bool more_follow) {
  const auto began = Clock::now();
  auto report = std::make_shared<const BinReport>(engine_->add(bin));
  const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
  last_bin_ = bin.index;
  ++bins_since_snapshot_;
  for (const MeasureReport& measure : report->measures) {
    const std::string& error = measure.model.device_error;
    if (!error.empty() && !std::exchange(told_of_device_error_, true))
      spdlog::error("the GPU failed ({}), so the model is fitted on the CPU until a restart", error);
    if (measure.model.ignored_cells > 0 && !std::exchange(told_of_ignored_cells_, true)) {
      spdlog::warn(
          "some traffic has been left out of the model, which takes {} nodes and {} pairs (model.max_pairs)",
          completion::max_nodes, options_.model.max_pairs);
    }
  }

  const bool is_news = note(report->events);
  unsaved_.reports.push_back(report);
  for (const MeasureReport& measure : report->measures) unsaved_readings_ += measure.readings.size();
  if (is_news || !more_follow || ++unsaved_readings_ > most_unsaved_readings)
    commit(is_news || snapshot_is_due());
  board_.post(report, seconds);
  if (listener_) listener_(report->events);
  return report;
}

void Analyser::revise(const ClosedBin& bin) {
  engine_->revise(bin);
  if (!unsaved_.reports.empty()) commit(false);
  std::optional<BinReport> report;
  store_->recovering([&] { report = store_->readings(bin.index); });
  if (!report) return;
  replace_estimates(*report, bin);
  unsaved_.reports.push_back(std::make_shared<const BinReport>(std::move(*report)));
  commit(false);
}

void Analyser::scan_open_bin(const ClosedBin& so_far, Timestamp now) {
  if (last_bin_ && so_far.index <= *last_bin_) return;
  publish(engine_->scan_open_bin(so_far, now));
}

void Analyser::reconfigure(const alerts::Options& options) {
  options_.alerts = options;
  engine_->reconfigure(options);
  commit(true);
}

std::optional<Incident> Analyser::accept(std::uint64_t id) {
  if (!engine_->accept(id)) return std::nullopt;
  const std::vector<IncidentEvent> events = engine_->take_events();
  publish(events);
  return std::ranges::find(events, id, [](const IncidentEvent& event) { return event.incident.id; })
      ->incident;
}

MaintenanceWindow Analyser::schedule(MaintenanceWindow window) {
  std::erase_if(plan_.windows, [this](const MaintenanceWindow& old) {
    return last_bin_ && old.until < options_.grid.start_of(*last_bin_ - window_bins());
  });
  if (plan_.windows.size() >= MaintenancePlan::most_windows) {
    throw Error("there are already " + std::to_string(MaintenancePlan::most_windows) +
                " maintenance windows");
  }
  window.id = plan_.next_id++;
  plan_.windows.push_back(window);
  apply_plan();
  return window;
}

bool Analyser::cancel(std::uint64_t id, Timestamp now) {
  const auto window = std::ranges::find(plan_.windows, id, &MaintenanceWindow::id);
  if (window == plan_.windows.end()) return false;
  window->until = std::min(window->until, now);
  if (window->until <= window->from) plan_.windows.erase(window);
  apply_plan();
  return true;
}

void Analyser::apply_plan() {
  unsaved_.records[plan_record] = to_json(plan_);
  engine_->set_maintenance(spans_of(plan_));
  publish(engine_->take_events());
  commit(true);
  board_.post(std::make_shared<const MaintenancePlan>(plan_));
}

void Analyser::flush() {
  commit(true);
}

void Analyser::publish(std::span<const IncidentEvent> events) {
  if (events.empty()) return;
  commit(note(events));
  board_.post(events);
  if (listener_) listener_(events);
}

// Queues the incidents to be saved. True if any has opened, escalated or resolved.
bool Analyser::note(std::span<const IncidentEvent> events) {
  bool is_news = false;
  for (const auto& [change, incident] : events) {
    is_news |= change != IncidentEvent::Change::continued;
    unsaved_.incidents.push_back(incident);
  }
  return is_news;
}

bool Analyser::snapshot_is_due() const {
  return Clock::now() >= next_snapshot_ || bins_since_snapshot_ > window_bins() / 8;
}

void Analyser::commit(bool with_snapshot) {
  Changes changes = std::exchange(unsaved_, {});
  unsaved_readings_ = 0;
  if (store_ == nullptr) return;
  const auto began = Clock::now();
  with_snapshot = with_snapshot && keeps_snapshots_;
  if (with_snapshot) {
    changes.records[snapshot_record] = engine_->save();
    if (last_bin_) changes.oldest_needed = *last_bin_ - window_bins();
  }
  store_->commit(std::move(changes));
  if (!with_snapshot) return;
  bins_since_snapshot_ = 0;
  next_snapshot_ = began + (Clock::now() - began) * snapshot_time_share;
}

}  // namespace lacuna::pipeline
