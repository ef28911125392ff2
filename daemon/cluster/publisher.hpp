#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "daemon/bin_consumer.hpp"
#include "daemon/cluster/spool.hpp"

namespace lacuna::daemon {

class Broker;

// Takes an edge's closed bins. Each bin goes to the spool, and from there to the stream, oldest first.
class Publisher : public BinConsumer {
 public:
  explicit Publisher(const Options& options);

  void start(const OpenPrimer& open_primer) override;
  void stop() override;
  bool add(BinBatch batch) override;
  void reconfigure(const Options& options) override { mapping_ = options.mapping_fingerprint(); }
  std::optional<BinIndex> last_bin() const override { return spool_.last_bin(); }
  pipeline::Store& store() override { return store_; }
  void expose(Exposition& metrics, Timestamp now) const override;

 private:
  void rewind_to_stream(Broker& broker);
  void publish_spool(Broker& broker, const std::stop_token& stop);
  bool publish(Broker& broker, BinIndex bin);
  void show_spool();

  ClusterOptions cluster_;
  BinGrid grid_;
  Duration lateness_;
  Duration retention_;
  std::atomic<std::uint64_t> mapping_;
  pipeline::Store store_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Spool spool_;

  // A scrape reads these without the mutex, which is held while the disk is written.
  std::atomic<Timestamp> oldest_due_;  // when the oldest waiting bin was due to close
  std::atomic<std::uint64_t> spool_bins_ = 0;
  std::atomic<std::uint64_t> spool_bytes_ = 0;
  std::atomic<std::uint64_t> published_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<bool> connected_ = false;
  std::jthread thread_;
};

}  // namespace lacuna::daemon
