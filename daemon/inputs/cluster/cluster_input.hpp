#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "daemon/inputs/service_input.hpp"
#include "pipeline/cluster/merger.hpp"

namespace lacuna::daemon {

class Broker;

// An analyser's input: the bins that the edges publish, read from the stream and merged. Messages are
// acknowledged only once they, their bins and the position in the stream are on the disk together.
class ClusterInput final : public ServiceInput {
 public:
  ClusterInput(const Options& options, Inputs& inputs);

  // Only the merger knows when a bin is complete, since every analyser must decide that alike.
  ingest::Watermark watermark(Timestamp now) override;
  std::vector<ClosedBin> close_through(BinIndex last) override;

  void start() override;
  void stop() override { thread_ = {}; }
  void reconfigure(const Options& options) override { mapping_ = options.mapping_fingerprint(); }
  void check() const override;
  void expose(Exposition& metrics) const override;

 private:
  struct EdgeView {
    std::string name;
    std::optional<BinIndex> last_bin;
    bool refused = false;
    bool awaited = false;
  };

  void read(pipeline::Merger& merger, Broker& broker, const std::stop_token& stop);
  bool deliver(pipeline::Merger& merger, bool is_history);
  void take_command(pipeline::Merger& merger, std::uint64_t position, Timestamp stamp,
                    std::string_view message);
  void publish_commands(Broker& broker);

  Inputs& inputs_;
  ClusterOptions cluster_;
  pipeline::MergerOptions merger_options_;
  std::atomic<std::uint64_t> mapping_;
  std::optional<Timestamp> history_until_;  // set while a new analyser fills its window
  std::vector<ClosedBin> complete_;         // on their way from the merger to the bin clock
  bool told_of_unshared_ = false;
  std::atomic<bool> connected_ = false;
  std::atomic<std::uint64_t> pending_ = 0;

  mutable std::mutex mutex_;
  std::vector<EdgeView> edges_;
  pipeline::MergerCounts counts_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace lacuna::daemon
