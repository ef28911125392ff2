#include "pipeline/analyser.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace lacuna::pipeline {
namespace {

// While more bins follow, results wait to be saved together, up to this many readings.
constexpr std::size_t most_unsaved_readings = 100'000;
// Saved in the background, fewer are enough, and leave less to wait for.
constexpr std::size_t most_unsaved_in_background = 10'000;
// A checkpoint is due after this part of the window, however long it takes. That bounds what a restart
// replays.
constexpr std::int64_t checkpoints_per_window = 8;

}  // namespace

Analyser::Analyser(const EngineOptions& options, Store* store, Listener listener)
    : options_(options),
      store_(store),
      listener_(std::move(listener)),
      engine_(std::make_unique<Engine>(options)) {}

void Analyser::prime(ingest::BinSource& source, Timestamp now) {
  while (auto bin = source.next()) {
    bin->index = options_.grid.bin_of(source.grid().start_of(bin->index));
    if (options_.grid.end_of(bin->index) > now) break;
    if (bin->index <= engine_->last_bin()) continue;
    engine_->add(*bin, /*with_readings=*/false);
    ++bins_since_checkpoint_;
    unsaved_.bins.push_back(std::make_shared<const ClosedBin>(std::move(*bin)));
    if (unsaved_.bins.size() < batch_bins) continue;
    commit();
    checkpoint_if_due();
  }
  std::vector<IncidentEvent> still_open = engine_->take_events();
  for (IncidentEvent& event : still_open) event.change = IncidentEvent::Change::opened;
  publish(still_open);
  flush();
}

std::shared_ptr<const BinReport> Analyser::add(const ClosedBin& bin, bool more_follow, bool with_readings) {
  const auto began = Clock::now();
  auto report = std::make_shared<const BinReport>(engine_->add(bin, with_readings));
  const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
  ++bins_since_checkpoint_;
  for (const MeasureReport& measure : report->measures) {
    const std::string& error = measure.model.device_error;
    if (!error.empty() && !std::exchange(told_of_device_error_, true))
      spdlog::error("the GPU failed ({}), so the model is fitted on the CPU until a restart", error);
    if (measure.model.ignored_cells > 0 && report->memory.shed_pairs == 0 &&
        !std::exchange(told_of_ignored_cells_, true)) {
      spdlog::warn(
          "some traffic has been left out of the model, which takes {} nodes and {} pairs (model.max_pairs)",
          completion::max_nodes, options_.model.max_pairs);
    }
  }

  note(report->events);
  unsaved_.reports.push_back(report);
  for (const MeasureReport& measure : report->measures) unsaved_readings_ += measure.readings.size();
  const bool saves =
      !more_follow || std::ranges::any_of(report->events, &IncidentEvent::is_news) ||
      ++unsaved_readings_ > (saves_in_background_ ? most_unsaved_in_background : most_unsaved_readings);
  if (saves) commit();
  results_.update(report, seconds);
  if (listener_) listener_(report->events);
  if (saves) checkpoint_if_due();
  return report;
}

void Analyser::revise(const ClosedBin& bin) {
  engine_->revise(bin);
  if (!unsaved_.reports.empty()) commit();
  std::optional<BinReport> report = store_->readings(bin.index);
  if (!report) return;
  replace_estimates(*report, bin);
  unsaved_.reports.push_back(std::make_shared<const BinReport>(std::move(*report)));
  commit();
}

void Analyser::scan_open_bin(const ClosedBin& so_far, Timestamp now) {
  publish(engine_->scan_open_bin(so_far, now));
}

void Analyser::reconfigure(const alerts::Options& options) {
  options_.alerts = options;
  engine_->reconfigure(options);
  publish(engine_->take_events());  // their labels may have changed
}

void Analyser::apply_plan() {
  unsaved_.records[plan_record] = to_json(plan_);
  engine_->set_maintenance(spans_of(plan_));
  publish(engine_->take_events());
  commit();
  results_.update(std::make_shared<const MaintenancePlan>(plan_));
}

void Analyser::flush() {
  commit();
  if (saving_.valid()) saving_.get();
  begin_checkpoint();
  if (checkpoints_) checkpoints_->wait();
}

void Analyser::publish(std::span<const IncidentEvent> events) {
  if (events.empty()) return;
  note(events);
  commit();
  results_.update(events);
  if (listener_) listener_(events);
}

void Analyser::note(std::span<const IncidentEvent> events) {
  for (const IncidentEvent& event : events) unsaved_.incidents.push_back(event.incident);
}

void Analyser::commit() {
  Changes changes = std::exchange(unsaved_, {});
  unsaved_readings_ = 0;
  if (checkpoints_) changes.records[tracking_record] = engine_->tracking_record();
  if (store_ == nullptr) return;
  auto save = [store = store_, own = std::move(changes)]() mutable { store->commit(std::move(own)); };
  if (!saves_in_background_) return save();
  if (saving_.valid()) saving_.get();
  saving_ = saver_.run(std::move(save));
}

void Analyser::checkpoint_if_due() {
  if (!checkpoints_ || checkpoints_->is_busy()) return;
  if (checkpoints_->is_rested() || bins_since_checkpoint_ > window_bins() / checkpoints_per_window)
    begin_checkpoint();
}

// Only straight after a commit, so that a checkpoint is never ahead of the incidents.
void Analyser::begin_checkpoint() {
  if (!checkpoints_) return;
  const std::optional<BinIndex> last_bin = engine_->last_bin();
  checkpoints_->begin(engine_->checkpoint(),
                      last_bin ? std::optional(*last_bin - window_bins()) : std::nullopt);
  bins_since_checkpoint_ = 0;
}

}  // namespace lacuna::pipeline
