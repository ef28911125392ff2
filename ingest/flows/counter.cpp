#include "ingest/flows/counter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ingest/text/file.hpp"

namespace lacuna::flows {
namespace {

// Less than this share of an exporter's traffic being late, or of the watched flows repeated, is not worth a
// word.
constexpr double notable_share = 0.05;
constexpr std::uint64_t least_repeats = 3;
constexpr std::size_t nodes_named = 10;
// Enough to share out the waits for memory, and few enough to stay in the nearest cache.
constexpr std::size_t flows_entered_together = 96;
constexpr std::size_t batches_entered_together = 32;

double scaled_bytes(const wire::Flow& flow) {
  return static_cast<double>(flow.bytes) * flow.sampling_rate;
}

Volume volume_of(const wire::Flow& flow) {
  constexpr double largest_packet_bytes = 9216;
  const double rate = flow.sampling_rate;
  const auto bytes = static_cast<double>(flow.bytes);
  const auto packets = static_cast<double>(flow.packets);
  const double packet_bytes = std::min(bytes / std::max(packets, 1.0), largest_packet_bytes);
  return {bytes * rate, packets * rate, static_cast<float>(bytes * rate * packet_bytes * rate),
          static_cast<float>(packets * rate * rate)};
}

std::string default_name(wire::Address address) {
  return address == wire::Address() ? "unknown" : to_string(address);
}

std::optional<std::uint64_t> fingerprint_of(const Options& options) {
  return options.mapping ? std::optional(options.mapping->fingerprint()) : std::nullopt;
}

}  // namespace

FlowCounter::FlowCounter(const Timing& timing, const Options& options, Notify notify)
    : timing_(timing), notify_(std::move(notify)), bins_(timing, options.limits.open_entries, own_.bytes) {
  configure(options);
}

bool FlowCounter::configure(const Options& options) {
  const bool remapped = fingerprint_of(options) != fingerprint_of(options_);
  const NodeNames old_nodes = nodes();
  options_ = options;
  bins_.protect(options.protection);
  if (remapped) {
    NodeTable table;
    const NodeNames new_nodes = nodes();
    for (const std::string& name : *new_nodes) table.intern(name);
    std::vector<NodeId> renumbered;
    for (const std::string& name : *old_nodes)
      renumbered.push_back(table.find(name).value_or(mapping::other_node));
    bins_.renumber(renumbered);
  }

  std::map<wire::Address, Edges> old_edges;
  for (auto& [address, exporter] : exporters_) {
    exporter.health.name = default_name(address);
    exporter.health.configured = false;
    if (exporter.edges) old_edges[address] = std::move(*exporter.edges);
    exporter.edges.reset();
  }
  for (const ExporterOptions& configured : options.exporters) {
    ExporterState& exporter = exporter_at(configured.address);
    exporter.health.configured = true;
    if (!configured.name.empty()) exporter.health.name = configured.name;
    if (!configured.edge_interfaces) continue;
    auto& edges = exporter.edges.emplace();
    for (const std::uint32_t edge : *configured.edge_interfaces)
      edges[edge] = old_edges[configured.address][edge];
  }
  std::erase_if(exporters_, [](const auto& entry) {
    return !entry.second.health.configured && !entry.second.health.last_seen;
  });
  if (options_.mapping) end_survey();
  return remapped;
}

FlowCounter::ExporterState& FlowCounter::exporter_at(wire::Address address) {
  const auto [entry, is_new] = exporters_.try_emplace(address);
  if (is_new) entry->second.health = {address, default_name(address)};
  return entry->second;
}

std::string FlowCounter::name_of(wire::Address exporter) const {
  const auto found = exporters_.find(exporter);
  return found == exporters_.end() ? default_name(exporter) : found->second.health.name;
}

void FlowCounter::forget(wire::Address exporter) {
  if (!exporter_at(exporter).health.configured) exporters_.erase(exporter);
}

void FlowCounter::note(const wire::Batch& batch, BinIndex first_open, Workspace& work) {
  ExporterState& exporter = exporter_at(batch.feed.exporter);
  auto& last_seen = exporter.health.last_seen;
  last_seen = std::max(last_seen.value_or(batch.arrival), batch.arrival);
  if (batch.flows.empty()) return;

  work.batches.push_back({batch.feed, batch.arrival, first_open, batch.flows.size(), &exporter});
}

void FlowCounter::count(const wire::Batch& batch, BinIndex first_open) {
  if (batch.first_rate > 0) rescale(batch.feed, batch.first_rate);
  note(batch, first_open, own_);
  held_.insert(held_.end(), batch.flows.begin(), batch.flows.end());
  if (held_.size() >= flows_entered_together) settle();
  if (held_.size() >= options_.limits.survey_flows) end_survey();
}

void FlowCounter::settle() {
  if (is_surveying() || held_.empty()) return;
  enter(held_, own_);
  held_.clear();
}

bool FlowCounter::can_share(std::span<const wire::Batch> batches) const {
  return !is_surveying() &&
         std::ranges::none_of(batches, [](const wire::Batch& batch) { return batch.first_rate > 0; });
}

void FlowCounter::count_shared(std::span<const wire::Batch> batches, std::span<const wire::Flow> flows,
                               BinIndex first_open, Workspace& work) {
  std::unique_lock lock(mutex_);
  for (const wire::Batch& batch : batches) note(batch, first_open, work);
  lock.unlock();
  enter(flows, work);
  lock.lock();
  own_.bytes += std::exchange(work.bytes, {});
  own_.matches += std::exchange(work.matches, {});
}

void FlowCounter::count_stray(const wire::Flow& flow) {
  own_.bytes.received += scaled_bytes(flow);
  own_.bytes.stray += scaled_bytes(flow);
}

std::optional<Timestamp> FlowCounter::surveying_since() const {
  return own_.batches.empty() ? std::nullopt : std::optional(own_.batches.front().arrival);
}

void FlowCounter::end_survey() {
  if (held_.empty()) return;
  if (is_surveying()) {
    const mapping::Choice choice = mapping::choose_nodes(
        held_, options_.automatic_nodes, own_.batches.back().arrival, options_.as_database.get());
    automatic_.emplace(choice, options_.automatic_nodes);
    const auto named = std::span(choice.nodes).first(std::min(choice.nodes.size(), nodes_named));
    notify_(fmt::format(
        "no nodes are configured, so the {} busiest AS numbers and prefixes were picked: {}{}. The rest is "
        "'other'. Name your own with [[node]]",
        choice.nodes.size(), fmt::join(named, ", "), named.size() < choice.nodes.size() ? " and more" : ""));
  }
  settle();
  // Nothing will need a survey's room again.
  held_.shrink_to_fit();
  own_.batches.shrink_to_fit();
}

void FlowCounter::restore(const mapping::Choice& choice) {
  if (automatic_) return;
  automatic_.emplace(choice, options_.automatic_nodes);
  end_survey();
}

void FlowCounter::rescale(const wire::FeedKey& feed, double rate) {
  const double added = bins_.rescale(feed, rate);
  own_.bytes.received += added;
  exporter_at(feed.exporter).health.bytes += added;
  std::span rest(held_);
  for (const HeldBatch& batch : own_.batches) {
    for (wire::Flow& flow : rest.first(batch.feed == feed ? batch.flows : 0)) {
      if (flow.rate_source >= wire::RateSource::announced) continue;
      flow.sampling_rate = rate;
      flow.rate_source = wire::RateSource::announced;
    }
    rest = rest.subspan(batch.flows);
  }
}

// The flows are those of the workspace's batches, in turn.
void FlowCounter::enter(std::span<const wire::Flow> flows, Workspace& work) {
  for (std::span rest(work.batches); !rest.empty();) {
    const std::size_t most = std::min(rest.size(), batches_entered_together);
    std::size_t taken = 0;
    std::size_t taken_flows = 0;
    while (taken < most && taken_flows < flows_entered_together) taken_flows += rest[taken++].flows;
    enter_together(rest.first(taken), flows.first(taken_flows), work);
    rest = rest.subspan(taken);
    flows = flows.subspan(taken_flows);
  }
  work.batches.clear();
}

void FlowCounter::enter_together(std::span<const HeldBatch> batches, std::span<const wire::Flow> flows,
                                 Workspace& work) {
  // Every thread locks the exporters in the same order, so that no two wait for each other.
  work.exporters.clear();
  for (const HeldBatch& batch : batches) work.exporters.push_back(batch.exporter);
  std::ranges::sort(work.exporters);
  std::array<std::unique_lock<std::mutex>, batches_entered_together> locks;
  const auto distinct = std::span(work.exporters.begin(), std::ranges::unique(work.exporters).begin());
  std::ranges::transform(distinct, locks.begin(),
                         [](ExporterState* exporter) { return std::unique_lock(exporter->mutex); });

  work.entries.resize(std::max(work.entries.size(), flows.size()));
  work.counted.clear();
  work.runs.clear();
  std::size_t first = 0;
  for (const HeldBatch& batch : batches) {
    work.counted.push_back(
        {batch.feed, batch.arrival, batch.first_open,
         select_counted(batch, flows.subspan(first, batch.flows), &work.entries[first], work)});
    work.runs.push_back({batch.feed.exporter, batch.flows});
    first += batch.flows;
  }
  work.pairs.resize(std::max(work.pairs.size(), flows.size()));
  const auto pairs = std::span(work.pairs).first(flows.size());
  if (options_.mapping) {
    options_.mapping->map(work.runs, flows, pairs);
  } else if (automatic_) {
    const std::scoped_lock lock(automatic_mutex_);
    automatic_->map(flows, pairs, batches.back().arrival, options_.as_database.get());
  }
  for (CountedBatch& batch : work.counted) pair_up(batch, flows.data(), work);
  work.bytes.over_limit += bins_.add(work.counted, work.cache);
  for (std::size_t index = 0; index < batches.size(); ++index)
    count_late(work.counted[index], *batches[index].exporter, work.bytes);
}

// The flows that count, as yet without their pairs. All that can be done without those is done here, while
// the mapping's tables are on their way from memory.
std::span<CountedFlow> FlowCounter::select_counted(const HeldBatch& batch, std::span<const wire::Flow> flows,
                                                   CountedFlow* room, Workspace& work) {
  ExporterState& exporter = *batch.exporter;
  if (repeats_.is_due(batch.arrival)) {
    const std::scoped_lock lock(mutex_);
    repeats_.turn(batch.arrival);
  }
  const mapping::Mapping* const mapping = options_.mapping.get();
  CountedFlow* next = room;
  double received = 0;
  for (const wire::Flow& flow : flows) {
    if (mapping != nullptr) mapping->prefetch(flow);
    CountedFlow& entry = *next;
    entry.flow = &flow;
    entry.volume = volume_of(flow);
    entry.priority = work.priorities.draw(entry.volume);
    entry.unconfirmed_input = 0;
    const double bytes = entry.volume.bytes;
    received += bytes;
    if (flow.dropped) {
      work.bytes.dropped += bytes;
      exporter.health.dropped_bytes += bytes;
    } else if (exporter.edges && !enters_here(*exporter.edges, entry)) {
      work.bytes.counted_elsewhere += bytes;
    } else if ((flow.bytes | flow.packets) != 0) {
      if (entry.unconfirmed_input == 0 && repeats_.may_watch(flow)) watch(exporter, batch.feed, flow);
      ++next;
    }
  }
  work.bytes.received += received;
  exporter.health.bytes += received;
  return {room, next};
}

// Gives the entries their pairs, and leaves out those that have none.
void FlowCounter::pair_up(CountedBatch& batch, const wire::Flow* first_flow, Workspace& work) const {
  const auto is_unmapped = [](const CountedFlow& entry) { return entry.pair == mapping::unmapped; };
  const std::span entries = batch.entries;
  bool any_unmapped = false;
  double bytes = 0;
  for (CountedFlow& entry : entries) {
    entry.pair = work.pairs[entry.flow - first_flow];
    bytes += entry.volume.bytes;
    if (is_unmapped(entry)) {
      any_unmapped = true;
      work.bytes.unmapped += entry.volume.bytes;
    } else if (entry.pair.origin != mapping::other_node && entry.pair.destination != mapping::other_node) {
      continue;
    }
    if (options_.mapping) count_unmatched(batch.feed.exporter, entry, work.matches);
  }
  work.matches.tried += bytes;
  if (any_unmapped) batch.entries = {entries.begin(), std::ranges::remove_if(entries, is_unmapped).begin()};
}

void FlowCounter::count_unmatched(wire::Address exporter, const CountedFlow& entry,
                                  MatchCounts& matches) const {
  const auto lacking = options_.mapping->why_unmatched(exporter, *entry.flow, entry.pair);
  if (!lacking) return;
  matches.unmatched += entry.volume.bytes;
  for (std::size_t criterion = 0; criterion < lacking->size(); ++criterion) {
    if ((*lacking)[criterion]) matches.lacking[criterion] += entry.volume.bytes;
  }
}

void FlowCounter::count_late(const CountedBatch& batch, ExporterState& exporter, ByteCounts& counts) {
  if (batch.late_flows == 0) return;
  counts.late += batch.late_bytes;
  exporter.health.late_records += batch.late_flows;
  exporter.health.late_bytes += batch.late_bytes;
  const auto start_of = [](const CountedFlow& entry) { return entry.flow->first; };
  tell_late(exporter, batch.arrival - start_of(std::ranges::min(batch.entries, {}, start_of)));
}

// Traffic counts where it enters the network. A flow that does not name its input cannot be ruled out.
bool FlowCounter::enters_here(Edges& edges, CountedFlow& entry) const {
  const wire::Flow& flow = *entry.flow;
  if (flow.input_interface == 0) return !edges.empty();
  const auto edge = edges.find(flow.input_interface);
  if (edge == edges.end()) return false;
  if (flow.direction != wire::Direction::egress) {
    edge->second = std::max(edge->second, flow.last);
    return true;
  }
  entry.unconfirmed_input = flow.input_interface;
  return !is_recent(edge->second, flow.last);
}

bool FlowCounter::is_recent(Timestamp ingress, Timestamp time) const {
  return ingress >= time - timing_.lateness - timing_.grid.width;
}

ReportsIngress FlowCounter::ingress_for(BinIndex bin) const {
  return [this, start = timing_.grid.start_of(bin)](wire::Address address, std::uint32_t interface) {
    const auto exporter = exporters_.find(address);
    if (exporter == exporters_.end()) return false;
    const auto& edges = exporter->second.edges;
    return edges && edges->contains(interface) && edges->at(interface) >= start;
  };
}

void FlowCounter::watch(ExporterState& exporter, const wire::FeedKey& feed, const wire::Flow& flow) {
  const std::scoped_lock lock(mutex_);
  const RepeatWatch::Sighting sighting = repeats_.see(feed, flow);
  if (sighting == RepeatWatch::Sighting::unwatched) return;
  if (sighting == RepeatWatch::Sighting::first) {
    ++exporter.health.watched_flows;
    ++watched_flows_;
    return;
  }
  const std::uint64_t repeats = ++exporter.health.repeated_flows;
  if (repeats < least_repeats || repeats < notable_share * watched_flows_) return;
  if (std::exchange(exporter.told_repeats, true)) return;
  notify_(fmt::format(
      "traffic looks counted twice: the exporter {} reports flows that were also seen elsewhere. Set "
      "edge_interfaces in each [[exporter]], so that traffic counts only where it enters",
      text::quote(exporter.health.name)));
}

void FlowCounter::tell_late(ExporterState& exporter, Duration delay) {
  if (exporter.told_late || exporter.health.late_bytes < notable_share * exporter.health.bytes) return;
  if (delay <= timing_.lateness) return;
  exporter.told_late = true;
  notify_(fmt::format(
      "the exporter {} reports traffic {} after it flowed, but bins wait only {}. Lower its active timeout, "
      "or raise window.lateness",
      text::quote(exporter.health.name), format_duration(std::chrono::ceil<std::chrono::seconds>(delay)),
      format_duration(timing_.lateness)));
}

SealedBin FlowCounter::peek(BinIndex bin) {
  SealedBin sealed = bins_.peek(bin, ingress_for(bin));
  sealed.bin.nodes = nodes();
  return sealed;
}

SealedBin FlowCounter::close(BinIndex bin) {
  SealedBin sealed = bins_.close(bin, ingress_for(bin));
  sealed.bin.nodes = nodes();
  return sealed;
}

ByteCounts FlowCounter::bytes() const {
  ByteCounts bytes = own_.bytes;
  bytes.open = bins_.bytes();
  return bytes;
}

NodeNames FlowCounter::nodes() {
  if (options_.mapping) return options_.mapping->nodes();
  return automatic_ ? automatic_->nodes() : mapping::Rules().nodes.names();
}

std::vector<ExporterHealth> FlowCounter::exporters() const {
  std::vector<ExporterHealth> all;
  all.reserve(exporters_.size());
  for (const auto& [address, exporter] : exporters_) all.push_back(exporter.health);
  return all;
}

}  // namespace lacuna::flows
