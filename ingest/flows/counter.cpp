#include "ingest/flows/counter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ingest/mapping/mapping.hpp"
#include "ingest/text/input.hpp"

namespace lacuna::flows {
namespace {

// Less than this share of an exporter's traffic being late, or of the watched flows repeated, is not worth a
// word.
constexpr double notable_share = 0.05;
constexpr std::uint64_t least_repeats = 3;
constexpr std::size_t nodes_named = 10;

double scaled_bytes(const wire::Flow& flow) {
  return static_cast<double>(flow.bytes) * flow.sampling_rate;
}

std::string default_name(wire::Address address) {
  return address == wire::Address() ? "unknown" : to_string(address);
}

std::optional<std::uint64_t> fingerprint_of(const Options& options) {
  return options.mapping ? std::optional(options.mapping->fingerprint()) : std::nullopt;
}

}  // namespace

Counter::Counter(const Timing& timing, const Options& options, Notify notify)
    : timing_(timing), notify_(std::move(notify)), bins_(timing, options.limits.open_entries, bytes_) {
  configure(options);
}

bool Counter::configure(const Options& options) {
  const bool remapped = fingerprint_of(options) != fingerprint_of(options_);
  const NodeNames old_nodes = nodes();
  options_ = options;
  if (remapped) {
    NodeTable table;
    const NodeNames new_nodes = nodes();
    for (const std::string& name : *new_nodes) table.intern(name);
    std::vector<NodeId> renumbered;
    for (const std::string& name : *old_nodes)
      renumbered.push_back(table.find(name).value_or(mapping::other_node));
    bins_.renumber(renumbered);
  }

  std::map<wire::Address, std::unordered_map<std::uint32_t, Timestamp>> old_edges;
  for (auto& [address, exporter] : exporters_) {
    exporter.health.name = default_name(address);
    exporter.health.configured = false;
    if (exporter.edges) old_edges[address] = std::move(*exporter.edges);
    exporter.edges.reset();
  }
  for (const ExporterOptions& configured : options.exporters) {
    Exporter& exporter = exporter_at(configured.address);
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

Counter::Exporter& Counter::exporter_at(wire::Address address) {
  const auto [entry, is_new] = exporters_.try_emplace(address);
  if (is_new) entry->second.health = {address, default_name(address)};
  return entry->second;
}

std::string Counter::name_of(wire::Address exporter) const {
  const auto found = exporters_.find(exporter);
  return found == exporters_.end() ? default_name(exporter) : found->second.health.name;
}

void Counter::forget(wire::Address exporter) {
  if (!exporter_at(exporter).health.configured) exporters_.erase(exporter);
}

void Counter::count(const wire::Batch& batch, BinIndex first_open) {
  auto& last_seen = exporter_at(batch.feed.exporter).health.last_seen;
  last_seen = std::max(last_seen.value_or(batch.arrival), batch.arrival);
  if (batch.first_rate > 0) rescale(batch.feed, batch.first_rate);
  if (batch.flows.empty()) return;
  if (options_.mapping || automatic_) {
    enter(batch.feed, batch.flows, batch.arrival, first_open);
  } else {
    hold(batch, first_open);
  }
}

void Counter::count_stray(const wire::Flow& flow) {
  bytes_.received += scaled_bytes(flow);
  bytes_.stray += scaled_bytes(flow);
}

void Counter::hold(const wire::Batch& batch, BinIndex first_open) {
  survey_.insert(survey_.end(), batch.flows.begin(), batch.flows.end());
  survey_batches_.push_back({batch.feed, batch.arrival, first_open, batch.flows.size()});
  if (survey_.size() >= options_.limits.survey_flows) end_survey();
}

std::optional<Timestamp> Counter::surveying_since() const {
  return survey_batches_.empty() ? std::nullopt : std::optional(survey_batches_.front().arrival);
}

void Counter::end_survey() {
  if (survey_.empty()) return;
  const std::vector<wire::Flow> survey = std::exchange(survey_, {});
  if (!options_.mapping && !automatic_) {
    const mapping::Choice choice =
        mapping::choose_nodes(survey, options_.automatic_nodes, survey_batches_.back().arrival);
    automatic_.emplace(choice, options_.automatic_nodes);
    const auto named = std::span(choice.nodes).first(std::min(choice.nodes.size(), nodes_named));
    notify_(fmt::format(
        "no nodes are configured, so the {} busiest AS numbers and prefixes were picked: {}{}. The rest is "
        "'other'. Name your own with [[node]]",
        choice.nodes.size(), fmt::join(named, ", "), named.size() < choice.nodes.size() ? " and more" : ""));
  }
  std::span rest(survey);
  for (const HeldBatch& batch : std::exchange(survey_batches_, {})) {
    enter(batch.feed, rest.first(batch.flows), batch.arrival, batch.first_open);
    rest = rest.subspan(batch.flows);
  }
}

void Counter::restore(const mapping::Choice& choice) {
  if (automatic_) return;
  automatic_.emplace(choice, options_.automatic_nodes);
  end_survey();
}

void Counter::rescale(const wire::FeedKey& feed, double rate) {
  const double added = bins_.rescale(feed, rate);
  bytes_.received += added;
  exporter_at(feed.exporter).health.bytes += added;
  std::span rest(survey_);
  for (const HeldBatch& batch : survey_batches_) {
    for (wire::Flow& flow : rest.first(batch.feed == feed ? batch.flows : 0)) {
      if (flow.rate_source >= wire::RateSource::announced) continue;
      flow.sampling_rate = rate;
      flow.rate_source = wire::RateSource::announced;
    }
    rest = rest.subspan(batch.flows);
  }
}

void Counter::enter(const wire::FeedKey& feed, std::span<const wire::Flow> flows, Timestamp arrival,
                    BinIndex first_open) {
  pairs_.resize(flows.size());
  if (options_.mapping) {
    options_.mapping->map(feed.exporter, flows, pairs_);
  } else if (automatic_) {
    automatic_->map(flows, pairs_, arrival);
  }

  Exporter& exporter = exporter_at(feed.exporter);
  double received = 0;
  entries_.clear();
  for (std::size_t index = 0; index < flows.size(); ++index) {
    Entry entry{&flows[index], pairs_[index]};
    const double bytes = scaled_bytes(*entry.flow);
    received += bytes;
    if (entry.flow->dropped) {
      bytes_.dropped += bytes;
      exporter.health.dropped_bytes += bytes;
    } else if (!enters_here(exporter, entry)) {
      bytes_.counted_elsewhere += bytes;
    } else if (entry.pair == mapping::unmapped) {
      bytes_.unmapped += bytes;
    } else if (bytes > 0 || entry.flow->packets > 0) {
      if (entry.unconfirmed_input == 0) watch(exporter, feed, *entry.flow, arrival);
      entries_.push_back(entry);
    }
  }
  bytes_.received += received;
  exporter.health.bytes += received;

  const double late_before = bytes_.late;
  const std::size_t late_flows = bins_.add(feed, entries_, arrival, first_open);
  if (late_flows == 0) return;
  exporter.health.late_records += late_flows;
  exporter.health.late_bytes += bytes_.late - late_before;
  tell_late(exporter, arrival);
}

// Traffic counts where it enters the network. A flow that does not name its input cannot be ruled out.
bool Counter::enters_here(Exporter& exporter, Entry& entry) const {
  const wire::Flow& flow = *entry.flow;
  if (!exporter.edges) return true;
  if (flow.input_interface == 0) return !exporter.edges->empty();
  const auto edge = exporter.edges->find(flow.input_interface);
  if (edge == exporter.edges->end()) return false;
  if (flow.direction != wire::Direction::egress) {
    edge->second = std::max(edge->second, flow.last);
    return true;
  }
  entry.unconfirmed_input = flow.input_interface;
  return !is_recent(edge->second, flow.last);
}

bool Counter::is_recent(Timestamp ingress, Timestamp time) const {
  return ingress >= time - timing_.lateness - timing_.grid.width;
}

ReportsIngress Counter::ingress_for(BinIndex bin) const {
  return [this, start = timing_.grid.start_of(bin)](wire::Address address, std::uint32_t interface) {
    const auto exporter = exporters_.find(address);
    if (exporter == exporters_.end()) return false;
    const auto& edges = exporter->second.edges;
    return edges && edges->contains(interface) && edges->at(interface) >= start;
  };
}

void Counter::watch(Exporter& exporter, const wire::FeedKey& feed, const wire::Flow& flow,
                    Timestamp arrival) {
  const RepeatWatch::Sighting sighting = repeats_.see(feed, flow, arrival);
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

void Counter::tell_late(Exporter& exporter, Timestamp arrival) {
  if (exporter.told_late || exporter.health.late_bytes < notable_share * exporter.health.bytes) return;
  const Duration delay = arrival - std::ranges::min(entries_, {}, [](const Entry& entry) {
                                     return entry.flow->first;
                                   }).flow->first;
  if (delay <= timing_.lateness) return;
  exporter.told_late = true;
  notify_(fmt::format(
      "the exporter {} reports traffic {} after it flowed, but bins wait only {}. Lower its active timeout, "
      "or "
      "raise window.lateness",
      text::quote(exporter.health.name), format_duration(std::chrono::ceil<std::chrono::seconds>(delay)),
      format_duration(timing_.lateness)));
}

SealedBin Counter::peek(BinIndex bin) {
  SealedBin sealed = bins_.peek(bin, ingress_for(bin));
  sealed.bin.nodes = nodes();
  return sealed;
}

SealedBin Counter::close(BinIndex bin) {
  SealedBin sealed = bins_.close(bin, ingress_for(bin));
  sealed.bin.nodes = nodes();
  return sealed;
}

ByteCounts Counter::bytes() const {
  ByteCounts bytes = bytes_;
  bytes.open = bins_.bytes();
  return bytes;
}

NodeNames Counter::nodes() {
  if (options_.mapping) return options_.mapping->nodes();
  return automatic_ ? automatic_->nodes() : mapping::Rules().nodes.names();
}

std::vector<ExporterHealth> Counter::exporters() const {
  std::vector<ExporterHealth> all;
  all.reserve(exporters_.size());
  for (const auto& [address, exporter] : exporters_) all.push_back(exporter.health);
  return all;
}

}  // namespace lacuna::flows
