#include "daemon/inputs/cluster/cluster_input.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>

#include "daemon/cluster/broker.hpp"
#include "daemon/inputs/inputs.hpp"

namespace lacuna::daemon {
namespace {

// While the analyser is behind, the stream keeps the backlog, and the analyser is asked again this often.
constexpr Duration backlog_pause = std::chrono::milliseconds(100);

}  // namespace

ClusterInput::ClusterInput(const Options& options, Inputs& inputs)
    : inputs_(inputs),
      cluster_(options.cluster),
      merger_options_{.grid = options.timing().grid,
                      .patience = cluster_.patience,
                      .revisable = std::min(cluster_.revisable, options.model.window),
                      .memory = options.model.window,
                      .retired_edges = cluster_.retired_edges},
      mapping_(options.mapping_fingerprint()) {
  if (!inputs.consumer().last_bin()) history_until_ = inputs.now();
}

ingest::Watermark ClusterInput::watermark(Timestamp /*now*/) {
  if (complete_.empty()) return ingest::Idle{};
  return ingest::Complete{complete_.back().index};
}

std::vector<ClosedBin> ClusterInput::close_through(BinIndex last) {
  const auto end = std::ranges::upper_bound(complete_, last, {}, &ClosedBin::index);
  std::vector<ClosedBin> closed(std::make_move_iterator(complete_.begin()), std::make_move_iterator(end));
  complete_.erase(complete_.begin(), end);
  return closed;
}

void ClusterInput::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      pipeline::Merger merger(merger_options_, inputs_.consumer().store());
      keep_connected(cluster_, merger_options_.memory, stop, connected_,
                     [&](Broker& broker) { read(merger, broker, stop); });
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void ClusterInput::check() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void ClusterInput::read(pipeline::Merger& merger, Broker& broker, const std::stop_token& stop) {
  deliver(merger, false);  // what a fetch that failed half-way had taken
  merger.follow(broker.stream_created());
  broker.subscribe(merger.position(), merger.last_stamp());
  while (!stop.stop_requested()) {
    publish_commands(broker);
    if (inputs_.consumer().is_backlogged()) {
      std::this_thread::sleep_for(backlog_pause);
      continue;
    }
    std::optional<Timestamp> newest;
    pending_ = broker.fetch([&](std::uint64_t position, Timestamp stamp, std::string_view bytes) {
      merger.expect_mapping(mapping_);
      if (CommandOutbox::is_command(bytes)) {
        take_command(merger, position, stamp, bytes);
      } else {
        merger.take(position, stamp, bytes);
      }
      newest = stamp;
    });
    if (newest && deliver(merger, newest < history_until_)) broker.acknowledge();
  }
}

// The bins before it are analysed first, so that the incident that it speaks of is there.
void ClusterInput::take_command(pipeline::Merger& merger, std::uint64_t position, Timestamp stamp,
                                std::string_view message) {
  if (merger.has_passed(position, stamp)) return;
  if (const auto command = inputs_.consumer().outbox()->of_another(message)) {
    deliver(merger, stamp < history_until_);
    inputs_.consumer().obey(*command);
  }
  merger.pass(position, stamp);
}

// An analyser that may not publish must still read.
void ClusterInput::publish_commands(Broker& broker) {
  CommandOutbox& outbox = *inputs_.consumer().outbox();
  try {
    for (; const std::optional<std::string> message = outbox.oldest(); outbox.remove_oldest())
      broker.publish(command_subject, "", *message);
    told_of_unshared_ = false;
  } catch (const BrokerError& error) {
    if (!std::exchange(told_of_unshared_, true))
      spdlog::warn("verdicts and maintenance windows do not reach the other analysers ({}); will keep trying",
                   error.what());
  }
}

bool ClusterInput::deliver(pipeline::Merger& merger, bool is_history) {
  pipeline::Merged merged = merger.take_merged();
  const bool saved = inputs_.deliver([&](BinBatch& batch) {
    std::ranges::move(merged.closed, std::back_inserter(complete_));
    batch = {
        .revised = std::move(merged.revised), .changes = std::move(merged.changes), .is_history = is_history};
  });
  const std::scoped_lock lock(mutex_);
  counts_ = merger.counts();
  edges_.clear();
  for (const auto& [name, edge] : merger.edges())
    edges_.push_back({name, edge.last_bin, !edge.refusal.empty(), edge.awaited});
  return saved;
}

void ClusterInput::expose(Exposition& metrics) const {
  expose_connection(metrics, connected_);
  metrics.gauge("cluster_pending_messages", "Messages in the stream that have yet to be read.").add(pending_);
  metrics
      .gauge("cluster_unshared_commands",
             "Verdicts and maintenance windows that the stream does not have yet.")
      .add(inputs_.consumer().outbox()->size());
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
    last.add(edge.last_bin ? unix_seconds(merger_options_.grid.start_of(*edge.last_bin)) : 0, labels);
    behind.add(edge.awaited ? 0 : 1, labels);
    refused.add(edge.refused ? 1 : 0, labels);
  }
}

}  // namespace lacuna::daemon
