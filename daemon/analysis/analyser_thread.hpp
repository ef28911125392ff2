#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/analysis/task_queue.hpp"
#include "daemon/bin_consumer.hpp"
#include "daemon/metrics/exposition.hpp"
#include "daemon/notify/notifier.hpp"
#include "pipeline/analyser.hpp"

namespace lacuna::daemon {

// Runs the analyser on a thread of its own, behind a bounded queue, so that receiving never waits for
// solving. It stores each bin before it is queued, and passes the analyser's incident events to the log and
// the notifier.
class AnalyserThread final : public BinConsumer {
 public:
  // Opens the store, or throws Error. `page` is the daemon's address, for links in notifications.
  AnalyserThread(const Options& options, const std::string& page);

  // Restores in the background.
  void start(const OpenPrimer& open_primer) override;
  void stop() override;
  bool add(BinBatch batch) override;
  std::optional<BinIndex> last_bin() const override { return last_bin_; }
  // Does nothing while closed bins wait.
  void scan_open_bins(const std::function<std::vector<ClosedBin>()>& open_bins, Timestamp now) override;
  void reconfigure(const Options& options) override;
  CommandOutbox* outbox() override { return outbox_ ? &*outbox_ : nullptr; }
  void obey(std::string_view text) override;
  void check() override;
  bool await_ready(Duration timeout) const override {
    return ready_.wait_for(timeout) == std::future_status::ready;
  }
  bool is_stuck() const override;
  bool is_backlogged() const override;
  pipeline::Store& store() override { return store_; }
  void expose(Exposition& metrics, Timestamp now) const override;

  // Runs `command` between bins, and waits for it. Throws what it throws, or HttpError if the wait is long.
  void command(std::function<void(pipeline::Analyser&)> command);

  // In a cluster, the edges' exporters are known only from their bins.
  bool has_heard_of(const std::string& exporter) const;

  const pipeline::LiveResults& results() const { return analyser_.results(); }

 private:
  void announce(std::span<const IncidentEvent> events);

  pipeline::EngineOptions options_;
  bool has_unusable_gpu_;
  std::atomic<MetricsOptions> metrics_options_;
  pipeline::Store store_;
  std::unique_ptr<Notifier> notifier_;
  std::optional<CommandOutbox> outbox_;
  mutable std::mutex exporters_mutex_;
  std::set<std::string> exporters_;  // that closed bins have named since the start
  pipeline::Analyser analyser_;
  bool in_history_ = false;                   // belongs to the analysis thread
  std::optional<pipeline::BinRange> stored_;  // when the store was opened
  std::optional<BinIndex> last_bin_;
  std::promise<void> restored_;
  std::shared_future<void> ready_ = restored_.get_future();
  std::atomic<std::uint64_t> bins_dropped_ = 0;
  TaskQueue queue_;  // last, so that it stops before what its tasks use
};

}  // namespace lacuna::daemon
