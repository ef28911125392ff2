// The daemon's half after the closed bin: the store, the analyser on a thread of its own, and notifications.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/exposition.hpp"
#include "daemon/notify/notifier.hpp"
#include "daemon/sink.hpp"
#include "daemon/worker.hpp"
#include "pipeline/analyser.hpp"

namespace lacuna::daemon {

class Analysis : public Sink {
 public:
  // Opens the store, or throws Error. `page` is the daemon's address, for links in notifications.
  Analysis(const Options& options, const std::string& page);

  // Restores in the background.
  void start(const OpenPrimer& open_primer) override;
  void stop() override;
  // A bin that is not the newest is counted and dropped.
  void add(const std::function<std::vector<ClosedBin>()>& close) override;
  // Passed over while closed bins wait.
  void scan_open_bins(const std::function<std::vector<ClosedBin>()>& open_bins, Timestamp now) override;
  void reconfigure(const Options& options) override;
  void tend() override;
  bool await_ready(Duration patience) const override {
    return ready_.wait_for(patience) == std::future_status::ready;
  }
  bool is_stuck() const override;
  bool has_room_for_uploads() const override;
  std::optional<BinIndex> last_bin() const override;
  pipeline::Store& store() override { return store_; }
  void expose(Exposition& metrics, Timestamp now) const override;

  // Runs `command` between bins, and waits for it. Throws what it throws, or HttpError if the wait is long.
  void command(std::function<void(pipeline::Analyser&)> command);

  BinGrid grid() const { return options_.grid; }
  const pipeline::Board& board() const { return analyser_.board(); }

 protected:
  // Saves the changes and the bins in one transaction, and returns whether the disk took it. `revised` are
  // fuller versions of bins that were added before. Nobody is notified of incidents that are history.
  bool add_merged(pipeline::Changes changes, std::vector<ClosedBin> closed, std::vector<ClosedBin> revised,
                  bool is_history);

 private:
  bool save_and_queue(pipeline::Changes changes, std::vector<ClosedBin> closed,
                      std::vector<ClosedBin> revised, bool is_history);
  void announce(std::span<const IncidentEvent> events);

  pipeline::EngineOptions options_;
  std::atomic<MetricsOptions> metrics_options_;
  pipeline::Store store_;
  std::unique_ptr<Notifier> notifier_;
  pipeline::Analyser analyser_;
  bool in_history_ = false;                   // belongs to the analysis thread
  std::optional<pipeline::BinRange> stored_;  // when the store was opened
  mutable std::mutex order_mutex_;
  std::optional<BinIndex> last_bin_;
  std::promise<void> restored_;
  std::shared_future<void> ready_ = restored_.get_future();
  std::atomic<std::uint64_t> bins_dropped_ = 0;
  Worker worker_;  // last, so that it stops before what its tasks use
};

}  // namespace lacuna::daemon
