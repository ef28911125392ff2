#include "daemon/analysis/analyser_thread.hpp"

#include <spdlog/spdlog.h>

#include "daemon/cluster/spool.hpp"
#include "daemon/http/routes.hpp"
#include "daemon/metrics/analysis_metrics.hpp"
#include "daemon/metrics/state_metrics.hpp"
#include "daemon/wall_clock.hpp"
#include "pipeline/backend.hpp"
#include "pipeline/engine/memory_budget.hpp"
#include "pipeline/format/describe.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

// Uploads can wait and datagrams cannot, so uploads are turned away once this part of the queue is full.
constexpr std::size_t backlog_divisor = 8;
constexpr auto command_timeout = 30s;
constexpr std::size_t most_remembered_exporters = 100'000;
// A refit that is due is waited for, up to this fraction of a bin.
constexpr int refit_wait_divisor = 4;
// No bin takes this long, at any size that fits in memory.
constexpr auto stuck_after = 15min;

std::size_t bytes_of(const ClosedBin& bin) {
  std::size_t bytes = sizeof(bin);
  for (const Matrix& matrix : bin.matrices) bytes += sizeof(Matrix) + matrix.cells.size() * sizeof(Cell);
  return bytes;
}

// The queue may take a quarter as much as the model.
std::size_t queue_limit_bytes(const pipeline::EngineOptions& options) {
  constexpr std::size_t most = std::size_t{2} << 30U;
  return std::min(options.model.memory.value_or(most) / 4, most);
}

pipeline::EngineOptions live_options(const Options& options) {
  pipeline::EngineOptions live{options.timing().grid, options.model, options.alerts};
  live.model.backend = pipeline::choose_backend(options.backend);
  if (!live.model.memory) live.model.memory = pipeline::automatic_memory_budget();
  live.model.refit_patience = live.grid.width / refit_wait_divisor;
  return live;
}

}  // namespace

AnalyserThread::AnalyserThread(const Options& options, const std::string& page)
    : options_(live_options(options)),
      has_unusable_gpu_(!options.backend && options_.model.backend == kernels::Backend::cpu &&
                        pipeline::has_nvidia_card()),
      metrics_options_(options.metrics),
      store_(options.state, options_.grid),
      analyser_(options_, &store_, [this](std::span<const IncidentEvent> events) { announce(events); }),
      queue_(queue_limit_bytes(options_)) {
  if (!options.state.directory) spdlog::warn("state.directory is not set, so nothing will outlast a restart");
  store_.recovering([&] {
    notifier_ = std::make_unique<Notifier>(options.notify, page, store_);
    stored_ = store_.bin_range();
    if (const std::size_t spooled = Spool(store_, options.cluster.spool_bytes).waiting_bins()) {
      spdlog::warn(
          "the state has {} bins that an edge has not published; they are kept for when it runs again",
          spooled);
    }
  });
  if (stored_) last_bin_ = stored_->last;
  if (options.cluster.role == Role::analyser)
    analyser_.share_commands(std::bind_front(&CommandOutbox::add, &outbox_.emplace(store_)));
  analyser_.set_nodes(options.configured_nodes(), options.new_names, wall_clock());
}

void AnalyserThread::start(const OpenPrimer& open_primer) {
  if (open_primer && !stored_) {
    analyser_.restore(std::nullopt);
    spdlog::info("priming the model; nothing is served until that is done");
    analyser_.prime(*open_primer(), wall_clock());
    if (const auto primed = store_.bin_range()) last_bin_ = primed->last;
    if (last_bin_) spdlog::info("primed up to {}", format_time(options_.grid.start_of(*last_bin_)));
    restored_.set_value();
  } else {
    if (open_primer) spdlog::info("not priming, since the state has a window already");
    const auto restore = [this] {
      analyser_.restore(stored_);
      restored_.set_value();
    };
    queue_.offer(restore, 0);
  }
  notifier_->start();
  queue_.start();
}

void AnalyserThread::stop() {
  queue_.stop();
  queue_.check();
  analyser_.flush();
  notifier_->save();
  if (const std::uint64_t unsaved = store_.health().unsaved_bins) {
    throw Error(fmt::format("{} closed bins could not be saved", unsaved));
  }
}

bool AnalyserThread::add(BinBatch batch) {
  pipeline::Changes& changes = batch.changes;
  for (ClosedBin& bin : batch.closed) {
    if (bin.index <= last_bin_) {
      ++bins_dropped_;
      continue;
    }
    last_bin_ = bin.index;
    const std::scoped_lock lock(exporters_mutex_);
    for (const ExporterDelivery& delivery : bin.exporters) {
      if (exporters_.size() < most_remembered_exporters) exporters_.insert(delivery.exporter);
    }
    changes.bins.push_back(std::make_shared<const ClosedBin>(std::move(bin)));
  }
  const std::size_t fresh = changes.bins.size();
  for (ClosedBin& bin : batch.revised)
    changes.bins.push_back(std::make_shared<const ClosedBin>(std::move(bin)));
  const auto bins = changes.bins;
  const bool saved = store_.commit(std::move(changes));
  for (std::size_t at = 0; at < bins.size(); ++at) {
    const auto analyse = [this, bin = bins[at], at, fresh, is_history = batch.is_history] {
      in_history_ = is_history;
      // The model may have had a bin that a damaged file has lost since.
      if (at < fresh && bin->index > analyser_.last_bin()) {
        analyser_.add(*bin, at + 1 < fresh);
      } else {
        analyser_.revise(*bin);
      }
      in_history_ = false;
    };
    if (!queue_.offer(analyse, bytes_of(*bins[at]))) ++bins_dropped_;
  }
  return saved;
}

void AnalyserThread::scan_open_bins(const std::function<std::vector<ClosedBin>()>& open_bins, Timestamp now) {
  if (queue_.load().tasks > 1) return;
  std::vector<ClosedBin> bins = open_bins();
  // Only totals that are still growing can be read as rates so far. A posted measurement is whole already.
  for (ClosedBin& bin : bins) {
    for (Matrix& matrix : bin.matrices)
      std::erase_if(matrix.cells, [](const Cell& cell) { return !cell.lower_bound; });
  }
  const auto scan = [this, now, bins = std::move(bins)] {
    for (const ClosedBin& bin : bins) analyser_.scan_open_bin(bin, now);
  };
  queue_.offer(scan, 0);
}

void AnalyserThread::reconfigure(const Options& options) {
  metrics_options_ = options.metrics;
  queue_.offer(
      [this, alerts = options.alerts, nodes = options.configured_nodes(), new_names = options.new_names] {
        analyser_.reconfigure(alerts);
        analyser_.set_nodes(nodes, new_names, wall_clock());
      },
      0);
}

void AnalyserThread::command(std::function<void(pipeline::Analyser&)> command) {
  // Whoever takes this first decides: the thread runs the command, or the caller withdraws it.
  const auto taken = std::make_shared<std::atomic<bool>>(false);
  const auto task = std::make_shared<std::packaged_task<void(pipeline::Analyser&)>>(std::move(command));
  std::future<void> done = task->get_future();
  queue_.offer(
      [this, taken, task] {
        if (!taken->exchange(true)) (*task)(analyser_);
      },
      0);
  if (done.wait_for(command_timeout) == std::future_status::timeout && !taken->exchange(true)) {
    throw HttpError(HttpStatus::unavailable, "the analysis is behind, and nothing was changed; try again");
  }
  done.get();
}

void AnalyserThread::obey(std::string_view text) {
  command([&](pipeline::Analyser& analyser) {
    try {
      analyser.obey(text);
    } catch (const Error& error) {
      spdlog::warn("a command from another analyser is left out: {}", error.what());
    }
  });
}

bool AnalyserThread::has_heard_of(const std::string& exporter) const {
  const std::scoped_lock lock(exporters_mutex_);
  return exporters_.contains(exporter);
}

void AnalyserThread::check() {
  queue_.check();
  notifier_->save();
}

bool AnalyserThread::is_stuck() const {
  return is_ready() && queue_.load().current_task > stuck_after;
}

bool AnalyserThread::is_backlogged() const {
  return queue_.load().bytes > queue_limit_bytes(options_) / backlog_divisor;
}

void AnalyserThread::announce(std::span<const IncidentEvent> events) {
  notifier_->follow(events, in_history_);
  if (in_history_) return;
  for (const auto& [change, incident] : events) {
    if (change == IncidentEvent::Change::resolved) {
      spdlog::info("incident {} has ended", incident.id);
    } else if (change != IncidentEvent::Change::continued) {
      spdlog::warn("incident {}: {}", incident.id, pipeline::describe(incident));
    }
  }
}

void AnalyserThread::expose(Exposition& metrics, Timestamp now) const {
  const pipeline::LiveView view = results().view();
  expose_analysis(metrics, view, options_.grid, options_.model.backend, metrics_options_);
  metrics.gauge("gpu_unusable", "1 if the CPU was chosen because the machine's NVIDIA card cannot be used.")
      .add(has_unusable_gpu_ ? 1 : 0);
  metrics.gauge("analysis_queue_length", "Closed bins and commands that wait for the analysis.")
      .add(queue_.load().tasks);
  metrics.counter("bins_dropped_total", "Closed bins that came out of order, or found the queue full.")
      .add(bins_dropped_);
  expose_state(metrics, store_.health());
  expose_maintenance(metrics, *view.maintenance, now);
  notifier_->expose(metrics);
}

}  // namespace lacuna::daemon
