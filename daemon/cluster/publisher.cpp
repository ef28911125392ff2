#include "daemon/cluster/publisher.hpp"

#include <spdlog/spdlog.h>

#include "daemon/cluster/broker.hpp"
#include "daemon/metrics/state_metrics.hpp"
#include "pipeline/cluster/message.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::daemon {
namespace {

constexpr const char* last_bin_record = "cluster/last_bin";

}  // namespace

Publisher::Publisher(const Options& options)
    : cluster_(options.cluster),
      grid_(options.timing().grid),
      lateness_(options.lateness),
      retention_(options.model.window),
      mapping_(options.mapping_fingerprint()),
      store_(options.state, grid_) {
  store_.recovering([this] {
    spool_ = store_.part_sizes(pipeline::spool_part);
    if (const auto last = store_.record(last_bin_record)) last_bin_ = BinIndex{std::stoll(*last)};
  });
  spool_bins_ = spool_.size();
  for (const auto& [bin, bytes] : spool_) spool_bytes_ += bytes;
}

void Publisher::start(const OpenPrimer& open_primer) {
  if (open_primer) throw Error("an edge has no model to prime; prime the analysers");
  thread_ = std::jthread([this](const std::stop_token& stop) {
    keep_connected(cluster_, retention_, stop, connected_,
                   [&](Broker& broker) { publish_spool(broker, stop); });
  });
}

void Publisher::stop() {
  thread_ = {};
  if (!store_.commit({})) throw Error("the spool could not be saved");
}

bool Publisher::add(BinBatch batch) {
  const std::scoped_lock lock(mutex_);
  pipeline::Changes& changes = batch.changes;
  for (const ClosedBin& bin : batch.closed) {
    const std::string packed = pipeline::pack(bin);
    if (bin.index <= last_bin_ || packed.size() > pipeline::most_packed_bin_bytes) {
      ++dropped_;
      continue;
    }
    std::string& message = changes.parts[{bin.index, pipeline::spool_part}] =
        pipeline::encode({cluster_.name, mapping_, grid_.width, lateness_, bin.index, 0,
                          static_cast<std::uint32_t>(packed.size()), packed});
    spool_bytes_ += spool_[bin.index] = message.size();
    last_bin_ = bin.index;
    changes.records[last_bin_record] = std::to_string(static_cast<std::int64_t>(bin.index));
  }
  while (spool_bytes_ > cluster_.spool_bytes && spool_.size() > 1) {
    if (dropped_++ == 0)
      spdlog::error("the spool has reached cluster.spool_mib, so its oldest bins are being dropped");
    changes.oldest_spooled = spool_.begin()->first + 1;
    remove_through(spool_.begin()->first);
  }
  spool_bins_ = spool_.size();
  const bool saved = store_.commit(std::move(changes));
  changed_.notify_one();
  return saved;
}

void Publisher::remove_through(BinIndex bin) {
  for (; !spool_.empty() && spool_.begin()->first <= bin; spool_.erase(spool_.begin()))
    spool_bytes_ -= spool_.begin()->second;
  spool_bins_ = spool_.size();
}

void Publisher::publish_spool(Broker& broker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !spool_.empty(); }) && !stop.stop_requested()) {
    const BinIndex bin = spool_.begin()->first;
    lock.unlock();
    std::string stored;
    store_.recovering([&] { stored = store_.parts(bin)[pipeline::spool_part]; });
    if (stored.empty()) {
      ++dropped_;  // by a disk that refused it, or damaged it
    } else {
      const pipeline::EdgeMessage whole = pipeline::decode_message(stored);
      for (const pipeline::EdgeMessage& part : pipeline::split(whole, broker.message_limit())) {
        const std::string id =
            fmt::format("{}/{}/{:x}/{}+{}", part.edge, grid_.start_of(bin).time_since_epoch().count(),
                        part.mapping, part.offset, part.bytes.size());
        broker.publish(part.edge, id, pipeline::encode(part));
      }
      ++published_;
    }
    lock.lock();
    remove_through(bin);
    store_.commit({.oldest_spooled = bin + 1});
  }
}

void Publisher::expose(Exposition& metrics, Timestamp /*now*/) const {
  expose_build(metrics);
  expose_connection(metrics, connected_);
  metrics.gauge("cluster_spool_bins", "Closed bins that the stream does not have yet.").add(spool_bins_);
  metrics.gauge("cluster_spool_bytes", "The size of those bins.").add(spool_bytes_);
  metrics.counter("cluster_published_bins_total", "Closed bins that the stream has taken.").add(published_);
  metrics.counter("bins_dropped_total", "Closed bins that left the spool unpublished.").add(dropped_);
  expose_state(metrics, store_.health());
}

}  // namespace lacuna::daemon
