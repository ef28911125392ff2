#include "daemon/cluster/publisher.hpp"

#include <spdlog/spdlog.h>

#include "daemon/cluster/broker.hpp"
#include "daemon/metrics/state_metrics.hpp"
#include "pipeline/cluster/message.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::daemon {

Publisher::Publisher(const Options& options)
    : cluster_(options.cluster),
      grid_(options.timing().grid),
      lateness_(options.lateness),
      retention_(options.model.window),
      mapping_(options.mapping_fingerprint()),
      store_(options.state, grid_),
      spool_(store_, cluster_.spool_bytes) {
  show_spool();
}

void Publisher::start(const OpenPrimer& open_primer) {
  if (open_primer) throw Error("an edge has no model to prime; prime the analysers");
  thread_ = std::jthread([this](const std::stop_token& stop) {
    keep_connected(cluster_, retention_, stop, connected_, [&](Broker& broker) {
      rewind_to_stream(broker);
      publish_spool(broker, stop);
    });
  });
}

void Publisher::stop() {
  thread_ = {};
  if (!store_.commit({})) throw Error("the spool could not be saved");
}

bool Publisher::add(BinBatch batch) {
  const std::scoped_lock lock(mutex_);
  for (const ClosedBin& bin : batch.closed) {
    const std::string packed = pipeline::pack(bin);
    if (bin.index <= spool_.last_bin() || packed.size() > pipeline::most_packed_bin_bytes) {
      ++dropped_;
      continue;
    }
    const pipeline::EdgeMessage message{cluster_.name,
                                        mapping_,
                                        grid_.width,
                                        lateness_,
                                        bin.index,
                                        0,
                                        static_cast<std::uint32_t>(packed.size()),
                                        packed};
    const std::size_t dropped = spool_.add(bin.index, pipeline::encode(message), batch.changes);
    if (dropped > 0 && dropped_.fetch_add(dropped) == 0)
      spdlog::error("the spool has reached cluster.spool_mib, so its oldest bins are being dropped");
  }
  show_spool();
  const bool saved = store_.commit(std::move(batch.changes));
  changed_.notify_one();
  return saved;
}

void Publisher::show_spool() {
  const std::optional<BinIndex> oldest = spool_.oldest_waiting();
  oldest_due_ = oldest ? grid_.end_of(*oldest) + lateness_ : Timestamp::max();
  spool_bins_ = spool_.waiting_bins();
  spool_bytes_ = spool_.waiting_bytes();
}

// A broker that has crashed may have lost what it had acknowledged. Analysers ignore a bin that comes twice.
void Publisher::rewind_to_stream(Broker& broker) {
  if (const std::scoped_lock lock(mutex_); !spool_.has_published()) return;
  std::optional<BinIndex> last_whole;
  try {
    if (const auto bytes = broker.last_message_of(cluster_.name)) {
      const pipeline::EdgeMessage last = pipeline::decode_message(*bytes);
      last_whole = last.offset + last.bytes.size() == last.total ? last.bin : last.bin - 1;
    }
  } catch (const Error& error) {
    spdlog::warn("the stream's last message under this edge's name cannot be read: {}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  if (const std::size_t bins = spool_.rewind_to(last_whole))
    spdlog::warn("the stream does not show {} bins that it had taken, so they are published again", bins);
  show_spool();
}

void Publisher::publish_spool(Broker& broker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, stop, [this] { return spool_.waiting_bins() > 0; });
    const std::optional<BinIndex> bin = spool_.oldest_waiting();
    if (!bin || stop.stop_requested()) return;
    lock.unlock();
    ++(publish(broker, *bin) ? published_ : dropped_);
    lock.lock();
    pipeline::Changes changes;
    spool_.mark_published(*bin, Spool::Clock::now(), changes);
    store_.commit(std::move(changes));
    show_spool();
  }
}

// False if the disk has refused the bin, or damaged it.
bool Publisher::publish(Broker& broker, BinIndex bin) {
  std::string stored;
  store_.recovering([&] { stored = store_.part({bin, pipeline::spool_part}).value_or(""); });
  pipeline::EdgeMessage whole;
  try {
    whole = pipeline::decode_message(stored);
  } catch (const Error&) {
    return false;
  }
  for (const pipeline::EdgeMessage& part : pipeline::split(whole, broker.message_limit())) {
    const std::string id =
        fmt::format("{}/{}/{:x}/{}+{}", part.edge, grid_.start_of(bin).time_since_epoch().count(),
                    part.mapping, part.offset, part.bytes.size());
    broker.publish(part.edge, id, pipeline::encode(part));
  }
  return true;
}

void Publisher::expose(Exposition& metrics, Timestamp now) const {
  expose_build(metrics);
  expose_connection(metrics, connected_);
  metrics.gauge("cluster_spool_bins", "Closed bins that the stream does not have yet.").add(spool_bins_);
  metrics.gauge("cluster_spool_bytes", "The size of those bins.").add(spool_bytes_);
  const Timestamp due = oldest_due_;
  metrics.gauge("cluster_spool_age_seconds", "How long ago the oldest of those bins was due to close, or 0.")
      .add(to_seconds(now - std::min(due, now)));
  metrics.counter("cluster_published_bins_total", "Closed bins that the stream has taken.").add(published_);
  metrics.counter("bins_dropped_total", "Closed bins that left the spool unpublished.").add(dropped_);
  expose_state(metrics, store_.health());
}

}  // namespace lacuna::daemon
