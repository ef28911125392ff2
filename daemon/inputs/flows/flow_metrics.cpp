#include "daemon/inputs/flows/flow_metrics.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {
namespace {

using flows::ExporterHealth;
using wire::FeedHealth;

// Writes one family at a time for a list of things, each of which has its labels.
template <class Thing>
class LabelledSeries {
 public:
  explicit LabelledSeries(Exposition& metrics) : metrics_(metrics) {}

  void add(const Thing& thing, Exposition::Labels labels) { rows_.push_back({&thing, std::move(labels)}); }
  std::size_t size() const { return rows_.size(); }

  using Reader = std::function<double(const Thing&)>;
  void gauge(std::string_view name, std::string_view help, const Reader& read) const {
    fill(metrics_.gauge(name, help), read);
  }
  void counter(std::string_view name, std::string_view help, const Reader& read) const {
    fill(metrics_.counter(name, help), read);
  }

 private:
  void fill(const Exposition::Family& family, const Reader& read) const {
    for (const auto& [thing, labels] : rows_) family.add(read(*thing), labels);
  }

  Exposition& metrics_;
  std::vector<std::pair<const Thing*, Exposition::Labels>> rows_;
};

void expose_totals(Exposition& metrics, const flows::Health& health) {
  metrics.counter("flow_records_total", "Flow records and sFlow samples decoded.").add(health.records);
  const wire::DecoderHealth& datagrams = health.datagrams;
  metrics.counter("flow_datagrams_total", "Datagrams received.").add(datagrams.datagrams);
  const auto refused =
      metrics.counter("flow_datagrams_refused_total", "Datagrams that were skipped, by reason.");
  refused.add(datagrams.not_allowed, {{"reason", "not_allowed"}});
  refused.add(datagrams.unrecognised, {{"reason", "unrecognised"}});
  refused.add(datagrams.malformed, {{"reason", "malformed"}});
  refused.add(datagrams.over_feed_limit, {{"reason", "over_limit"}});
  metrics
      .counter("flow_forgotten_connections_total",
               "Connections past the limit, whose running totals may count twice.")
      .add(datagrams.forgotten_connections);

  const flows::ByteCounts& bytes = health.bytes;
  const auto outcomes = metrics.counter(
      "flow_bytes_total", "IP bytes in flows, times the sampling rate, by what became of them.");
  outcomes.add(bytes.binned, {{"outcome", "binned"}});
  outcomes.add(bytes.unmapped, {{"outcome", "unmapped"}});
  outcomes.add(bytes.late, {{"outcome", "late"}});
  outcomes.add(bytes.dropped, {{"outcome", "not_forwarded"}});
  outcomes.add(bytes.counted_elsewhere, {{"outcome", "counted_elsewhere"}});
  outcomes.add(bytes.over_limit, {{"outcome", "over_limit"}});
  outcomes.add(bytes.stray, {{"outcome", "stray"}});
  metrics.counter("flow_unmatched_bytes_total", "Bytes in flows that the rules of the nodes do not fit.")
      .add(health.matches.unmatched);
  metrics.gauge("flow_open_bytes", "Bytes in bins that have not closed yet.").add(bytes.open);
  metrics.gauge("flow_named_interfaces", "Interfaces whose name or description is known.")
      .add(health.interfaces->entries().size());
  metrics.gauge("flow_nodes", "Nodes that flows are mapped to, with 'other'.").add(health.nodes);
  metrics.gauge("flow_lateness_seconds", "How long a bin waits for late records: window.lateness.")
      .add(to_seconds(health.lateness));
  metrics.gauge("flow_clock_lead_seconds", "How far bins are dated ahead of a wall clock that was set back.")
      .add(to_seconds(health.clock_lead));
  metrics.gauge("exporters", "Exporters that are configured or have been heard.")
      .add(health.exporters.size());
}

void expose_exporters(const LabelledSeries<ExporterHealth>& exporters) {
  exporters.gauge(
      "exporter_last_seen_timestamp_seconds", "When the exporter was last heard; 0 if never.",
      [](const ExporterHealth& exporter) { return unix_seconds(exporter.last_seen.value_or(Timestamp())); });
  exporters.gauge("exporter_heard_ratio", "The share of its records that arrived for the last closed bin.",
                  &ExporterHealth::heard);
  exporters.counter("exporter_bytes_total", "IP bytes in its flows, times the sampling rate.",
                    &ExporterHealth::bytes);
  exporters.counter("exporter_late_bytes_total",
                    "Bytes whose bins had closed. Lower its active timeout, or raise window.lateness.",
                    &ExporterHealth::late_bytes);
  exporters.counter("exporter_late_records_total", "Flows that came too late, wholly or in part.",
                    &ExporterHealth::late_records);
  exporters.counter("exporter_not_forwarded_bytes_total", "Bytes that it reported as dropped or denied.",
                    &ExporterHealth::dropped_bytes);
  exporters.counter("exporter_watched_flows_total", "Flows of its that were watched for being counted twice.",
                    &ExporterHealth::watched_flows);
  exporters.counter("exporter_repeated_flows_total",
                    "Watched flows that it reported a second time. Set edge_interfaces.",
                    &ExporterHealth::repeated_flows);
}

void expose_feeds(const LabelledSeries<FeedHealth>& feeds) {
  feeds.gauge("feed_last_seen_timestamp_seconds", "When the feed was last heard.",
              [](const FeedHealth& feed) { return unix_seconds(feed.last_seen); });
  feeds.counter("feed_records_total", "Flow records decoded.", &FeedHealth::records);
  feeds.counter("feed_lost_records_total", "Records that sequence numbers show were lost.",
                &FeedHealth::lost_records);
  feeds.counter("feed_sampler_drops_total", "Samples that an sFlow agent had no room for.",
                &FeedHealth::sampler_drops);
  feeds.counter("feed_malformed_datagrams_total", "Datagrams that broke their protocol.",
                &FeedHealth::malformed);
  feeds.counter("feed_duplicate_datagrams_total", "Datagrams that came again.", &FeedHealth::duplicates);
  feeds.counter("feed_restarts_total", "Restarts of the exporting process.", &FeedHealth::restarts);
  feeds.gauge("feed_missing_templates", "Templates that data is waiting for.",
              [](const FeedHealth& feed) { return feed.missing_templates.size(); });
  feeds.counter("feed_undecoded_sets_total", "Data sets given up for want of a template.",
                &FeedHealth::sets_dropped);
  feeds.counter("feed_refused_announcements_total", "Templates and sampling rates past a limit.",
                [](const FeedHealth& feed) { return feed.templates_refused + feed.rates_refused; });
  feeds.gauge("feed_sampling_rate", "The sampling rate in use: one packet in this many.",
              &FeedHealth::sampling_rate);
  feeds.counter("feed_unrated_records_total", "Records that name a sampler whose rate is not known.",
                &FeedHealth::unrated_records);
  feeds.counter("feed_implausible_rates_total", "Announced rates that were ignored. Set sampling_rate.",
                &FeedHealth::implausible_rates);
  feeds.gauge("feed_clock_skew_seconds", "How far the exporter's clock is ahead.",
              [](const FeedHealth& feed) { return to_seconds(feed.skew); });
  feeds.gauge("feed_export_delay_seconds",
              "From a flow's first packet to its record's arrival: the longest of late.",
              [](const FeedHealth& feed) { return to_seconds(feed.export_delay); });
  feeds.counter("feed_untimed_records_total", "Records with no usable times, placed at their arrival.",
                &FeedHealth::untimed_records);
  feeds.counter("feed_records_without_addresses_total", "Records with no IP addresses that can be read.",
                &FeedHealth::records_without_addresses);
  feeds.counter("feed_records_without_bytes_total", "Records that count no bytes.",
                &FeedHealth::records_without_bytes);
  feeds.counter("feed_impossible_records_total", "Records left out for counts that no traffic could give.",
                &FeedHealth::impossible_records);
}

}  // namespace

void expose_flows(Exposition& metrics, const flows::Health& health) {
  expose_totals(metrics, health);
  LabelledSeries<ExporterHealth> exporters(metrics);
  LabelledSeries<FeedHealth> feeds(metrics);
  for (const bool configured : {true, false}) {
    for (const ExporterHealth& exporter : health.exporters) {
      if (exporter.configured != configured || exporters.size() == most_feeds_exposed) continue;
      exporters.add(exporter, {{"exporter", exporter.name}});
      for (const FeedHealth& feed : exporter.feeds) {
        if (feeds.size() == most_feeds_exposed) break;
        feeds.add(feed, {{"exporter", exporter.name},
                         {"protocol", std::string(name_of(feed.feed.protocol))},
                         {"domain", std::to_string(feed.feed.domain)}});
      }
    }
  }
  if (exporters.size() > 0) expose_exporters(exporters);
  if (feeds.size() > 0) expose_feeds(feeds);
}

void expose_sockets(Exposition& metrics, std::span<const SocketHealth> sockets) {
  if (sockets.empty()) return;
  LabelledSeries<SocketHealth> table(metrics);
  for (const SocketHealth& socket : sockets) {
    table.add(socket, {{"listener", socket.address.text()}, {"socket", std::to_string(socket.number)}});
  }
  table.counter("socket_datagrams_total", "Datagrams taken off the socket.", &SocketHealth::datagrams);
  table.counter("socket_drops_total", "Datagrams that the kernel dropped. Raise flows.receive_buffer_mib.",
                &SocketHealth::drops);
  table.gauge("socket_buffer_bytes", "The receive buffer that the system granted.",
              &SocketHealth::buffer_bytes);
}

}  // namespace lacuna::daemon
