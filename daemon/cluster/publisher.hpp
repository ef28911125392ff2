#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "daemon/bin_consumer.hpp"

namespace lacuna::daemon {

class Broker;

// Takes an edge's closed bins. Each bin goes to a spool on the disk, and leaves it, oldest first,
// only once the stream has it. Past the spool's limit the oldest are dropped.
class Publisher : public BinConsumer {
 public:
  explicit Publisher(const Options& options);

  void start(const OpenPrimer& open_primer) override;
  void stop() override;
  bool add(BinBatch batch) override;
  void reconfigure(const Options& options) override { mapping_ = options.mapping_fingerprint(); }
  std::optional<BinIndex> last_bin() const override { return last_bin_; }
  pipeline::Store& store() override { return store_; }
  void expose(Exposition& metrics, Timestamp now) const override;

 private:
  void publish_spool(Broker& broker, const std::stop_token& stop);
  void remove_through(BinIndex bin);

  ClusterOptions cluster_;
  BinGrid grid_;
  Duration lateness_;
  Duration retention_;
  std::atomic<std::uint64_t> mapping_;
  pipeline::Store store_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<BinIndex, std::size_t> spool_;  // each bin's bytes
  std::optional<BinIndex> last_bin_;

  std::atomic<std::uint64_t> spool_bins_ = 0;
  std::atomic<std::uint64_t> spool_bytes_ = 0;
  std::atomic<std::uint64_t> published_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<bool> connected_ = false;
  std::jthread thread_;
};

}  // namespace lacuna::daemon
