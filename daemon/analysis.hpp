// The daemon's half after the closed bin: the store, the monitor on a thread of its own, and notifications.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/exposition.hpp"
#include "daemon/notify/notifier.hpp"
#include "daemon/options.hpp"
#include "daemon/worker.hpp"
#include "pipeline/monitor.hpp"

namespace lacuna::daemon {

// Any thread may call it.
class Analysis {
 public:
  // Opens the store, or throws Error. `page` is the daemon's address, for links in notifications.
  Analysis(const Options& options, const std::string& page);

  // Restores in the background; or, if the store has no bins and `open_primer` is set, learns that recording.
  void start(const std::function<std::unique_ptr<ingest::BinSource>()>& open_primer);

  // Finishes the bins that are queued, and saves.
  void stop();

  // Stores the bins that `close` returns, then queues them. Callers take turns from `close` on, which keeps
  // their bins in order; one that is still not the newest is counted and dropped.
  void add(const std::function<std::vector<ClosedBin>()>& close);

  // Passed over while closed bins wait.
  void glimpse(std::vector<ClosedBin> open_bins, Timestamp now);

  void reconfigure(const Options& options);

  // Runs `command` between bins, and waits for it. Throws what it throws, or HttpError if the wait is long.
  void command(std::function<void(pipeline::Monitor&)> command);

  // About once a second: saves what notifications have gone out, and retries a disk that refused. Rethrows a
  // failure of the analysis thread.
  void tend();

  // Whether the state has been restored, after waiting this long at most.
  bool await_ready(Duration patience) const { return ready_.wait_for(patience) == std::future_status::ready; }
  bool is_ready() const { return await_ready(Duration::zero()); }
  bool is_stuck() const;
  bool has_room_for_uploads() const;

  std::optional<BinIndex> last_bin() const;
  BinGrid grid() const { return options_.grid; }
  pipeline::Store& store() { return store_; }
  const pipeline::Board& board() const { return monitor_.board(); }

  void expose(Exposition& metrics, Timestamp now) const;

 private:
  void announce(std::span<const Incident> incidents);

  pipeline::AnalyserOptions options_;
  std::atomic<MetricsOptions> metrics_options_;
  pipeline::Store store_;
  std::unique_ptr<Notifier> notifier_;
  pipeline::Monitor monitor_;
  std::map<std::uint64_t, Severity> logged_;  // the open incidents
  std::optional<pipeline::BinRange> stored_;  // when the store was opened
  mutable std::mutex order_mutex_;
  std::optional<BinIndex> last_bin_;
  std::promise<void> restored_;
  std::shared_future<void> ready_ = restored_.get_future();
  std::atomic<std::uint64_t> bins_dropped_ = 0;
  Worker worker_;  // last, so that it stops before what its tasks use
};

}  // namespace lacuna::daemon
