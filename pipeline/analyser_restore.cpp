// How an analyser takes up where its store left off.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "pipeline/analyser.hpp"

namespace lacuna::pipeline {
namespace {

// A range of stored bins, read one at a time, since each may be large.
class StoredBins {
 public:
  StoredBins(Store& store, BinRange range) : store_(store), range_(range) {}

  std::optional<ClosedBin> next() {
    std::vector<ClosedBin> first = store_.bins(range_, 1);
    if (first.empty()) return std::nullopt;
    range_.first = first.front().index + 1;
    return std::move(first.front());
  }

 private:
  Store& store_;
  BinRange range_;
};

// Those of the stored bins that the engine has not had, up to `last`.
StoredBins bins_after(const Engine& engine, Store& store, BinRange stored, BinIndex last) {
  const std::optional<BinIndex> had = engine.last_bin();
  return {store, {had ? *had + 1 : stored.first, last}};
}

// Runs `read`. What it reads can be made again, so a failure is only a warning, which ends with `remedy`.
bool attempt(std::string_view what, std::string_view remedy, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    spdlog::warn("{} does not fit ({}), so {}", what, error.what(), remedy);
    return false;
  }
}

}  // namespace

void Analyser::restore(std::optional<BinRange> stored) {
  checkpoints_.emplace(*store_);
  store_->recovering([&] { recover(stored); });
}

void Analyser::recover(std::optional<BinRange> stored) {
  engine_ = std::make_unique<Engine>(options_);
  if (const auto plan = store_->record(plan_record)) plan_ = plan_from_json(*plan);
  bool is_first_version = false;
  const bool has_model = attempt("the saved model", "it is learnt again from the stored window", [&] {
    std::optional<std::string> checkpoint = store_->record(first_checkpoint_record);
    is_first_version = checkpoint && !checkpoint->empty();
    if (!is_first_version) checkpoint = read_checkpoint(*store_);
    if (!stored || !checkpoint) return;
    StoredBins window(*store_, *stored);
    engine_->restore(*checkpoint, [&] { return window.next(); });
  });
  engine_->set_maintenance(spans_of(plan_));
  load_false_alarms();
  // Beside a checkpoint of the first version, a tracking record is stale: that release does not write one.
  if (stored && !(is_first_version && has_model)) catch_up(*stored, !is_first_version);
  adopt_open_incidents();
  apply_plan();
  if (is_first_version) flush();
  if (!stored) return;
  StoredBins rest = bins_after(*engine_, *store_, *stored, stored->last);
  while (const auto bin = rest.next()) add(*bin, true);
  commit();
  spdlog::info("restored the window up to {}", format_time(options_.grid.start_of(stored->last)));
}

// The bins that were analysed before the restart have had their incidents, so they only teach the model.
void Analyser::catch_up(BinRange stored, bool trust_tracking) {
  const auto read_tracking = [](const std::function<void()>& read) {
    return attempt("the record of how incidents were followed", "they are taken up from their own figures",
                   read);
  };
  std::optional<std::string> tracking;
  std::optional<BinIndex> analysed;
  if (const auto reported = store_->reading_range()) analysed = reported->last;
  const bool has_tracking = trust_tracking && read_tracking([&] {
                              tracking = store_->record(tracking_record);
                              if (tracking) analysed = std::max(analysed, engine_->last_bin_of(*tracking));
                            });
  if (analysed) {
    StoredBins known = bins_after(*engine_, *store_, stored, *analysed);
    while (const auto bin = known.next()) engine_->relearn(*bin);
  }
  if (has_tracking && tracking) read_tracking([&] { engine_->resume(*tracking); });
}

// The store's rows say what is open. An incident ends here only if none of its traffic is left in the window.
void Analyser::adopt_open_incidents() {
  for (const Incident& newest : store_->incidents({.limit = 1})) engine_->number_incidents_after(newest.id);
  const std::optional<BinIndex> last_bin = engine_->last_bin();
  const std::vector<Incident> open = store_->incidents({.only_open = true});
  const std::optional<BinReport> readings =
      last_bin && !open.empty() ? store_->readings(*last_bin) : std::nullopt;
  std::vector<IncidentEvent> ended;
  for (Incident incident : open) {
    if (engine_->adopt(incident, readings)) continue;
    incident.end = last_bin ? std::max(incident.fired, options_.grid.end_of(*last_bin)) : incident.fired;
    ended.push_back({IncidentEvent::Change::resolved, std::move(incident)});
  }
  publish(ended);
}

}  // namespace lacuna::pipeline
