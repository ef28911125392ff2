#include "daemon/cluster/subscriber.hpp"

#include "daemon/clock.hpp"
#include "daemon/cluster/broker.hpp"
#include "daemon/cluster/publisher.hpp"
#include "daemon/state_metrics.hpp"

namespace lacuna::daemon {

Subscriber::Subscriber(const Options& options, const std::string& page)
    : Analysis(options, page),
      cluster_(options.cluster),
      merger_options_{.grid = grid(),
                      .patience = cluster_.patience,
                      .revisable = std::min(cluster_.revisable, options.model.window),
                      .memory = options.model.window,
                      .retired_edges = cluster_.retired_edges},
      mapping_(mapping_fingerprint(options)) {
  if (!last_bin()) history_until_ = wall_clock();
}

void Subscriber::start(const OpenPrimer& open_primer) {
  Analysis::start(open_primer);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      pipeline::Merger merger(merger_options_, store());
      keep_connected(cluster_, merger_options_.memory, stop, connected_,
                     [&](Broker& broker) { read(merger, broker, stop); });
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void Subscriber::stop() {
  thread_ = {};
  Analysis::stop();
}

void Subscriber::reconfigure(const Options& options) {
  mapping_ = mapping_fingerprint(options);
  Analysis::reconfigure(options);
}

void Subscriber::tend() {
  Analysis::tend();
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Subscriber::read(pipeline::Merger& merger, Broker& broker, const std::stop_token& stop) {
  hand_over(merger, false);  // what a fetch that failed half-way had taken
  merger.follow(broker.stream_created());
  broker.subscribe(merger.position());
  while (!stop.stop_requested()) {
    if (!has_room_for_uploads()) {  // the stream holds a backlog better than memory does
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      continue;
    }
    std::optional<Timestamp> newest;
    pending_ = broker.fetch([&](std::uint64_t position, Timestamp stamp, std::string_view bytes) {
      merger.expect_mapping(mapping_);
      merger.take(position, stamp, bytes);
      newest = stamp;
    });
    if (newest && hand_over(merger, newest < history_until_)) broker.acknowledge();
  }
}

bool Subscriber::hand_over(pipeline::Merger& merger, bool is_history) {
  pipeline::Merged merged = merger.harvest();
  const bool saved =
      add_merged(std::move(merged.changes), std::move(merged.closed), std::move(merged.revised), is_history);
  const std::scoped_lock lock(mutex_);
  counts_ = merger.counts();
  edges_.clear();
  for (const auto& [name, edge] : merger.edges())
    edges_.push_back({name, edge.last_bin, !edge.refusal.empty(), edge.awaited});
  return saved;
}

void Subscriber::expose(Exposition& metrics, Timestamp now) const {
  Analysis::expose(metrics, now);
  expose_connection(metrics, connected_);
  metrics.gauge("cluster_pending_messages", "Messages in the stream that have yet to be read.").add(pending_);
  const std::scoped_lock lock(mutex_);
  const auto messages = metrics.counter("cluster_messages_total", "Messages read, by what became of them.");
  messages.add(counts_.taken, {{"outcome", "taken"}});
  messages.add(counts_.repeated, {{"outcome", "repeated"}});
  messages.add(counts_.refused, {{"outcome", "refused"}});
  metrics.counter("cluster_too_late_bins_total", "Edges' bins that came after cluster.revisable.")
      .add(counts_.too_late);
  const auto last = metrics.gauge("edge_last_bin_timestamp_seconds", "Start of the edge's newest bin, or 0.");
  const auto behind = metrics.gauge("edge_behind", "1 while bins close without the edge.");
  const auto refused =
      metrics.gauge("edge_refused", "1 if the edge's last message was refused; the log says why.");
  for (const EdgeView& edge : edges_) {
    const Exposition::Labels labels{{"edge", edge.name}};
    last.add(edge.last_bin ? unix_seconds(grid().start_of(*edge.last_bin)) : 0, labels);
    behind.add(edge.awaited ? 0 : 1, labels);
    refused.add(edge.refused ? 1 : 0, labels);
  }
}

}  // namespace lacuna::daemon
