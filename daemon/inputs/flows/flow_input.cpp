#include "daemon/inputs/flows/flow_input.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "daemon/inputs/flows/flow_metrics.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/inputs/prometheus/interface_names.hpp"
#include "daemon/sleep.hpp"
#include "ingest/flows/decoded.hpp"
#include "ingest/flows/saved.hpp"
#include "ingest/wire/decoder.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::JsonWriter;

// Sockets wait while posted flows are counted, so those are taken a few at a time.
constexpr std::size_t flows_per_lock = 256;
// A feed's first few records may all be of one odd kind.
constexpr std::uint64_t records_before_warning = 20;

// These names are part of the state's format.
constexpr const char* templates_record = "intake/templates";
constexpr const char* mapping_record = "intake/mapping";
constexpr const char* coverage_record = "intake/feeders";
constexpr const char* interfaces_record = "intake/interfaces";

constexpr Duration interface_poll_interval = std::chrono::minutes(10);
constexpr Duration interface_retry_interval = std::chrono::minutes(1);

void write_interfaces(JsonWriter& json, const mapping::InterfaceDirectory& directory,
                      wire::Address exporter) {
  const auto& entries = directory.entries();
  json.list(
      "interfaces",
      std::ranges::subrange(entries.lower_bound({exporter, 0}), entries.upper_bound({exporter, UINT32_MAX})),
      [&](const auto& entry) {
        const wire::InterfaceName& own = entry.second;
        json.begin_object()
            .member("index", own.index)
            .member("name", own.name)
            .member("description", own.description)
            .end_object();
      });
}

void write_feed(JsonWriter& json, const wire::FeedHealth& feed) {
  json.begin_object()
      .member("protocol", name_of(feed.feed.protocol))
      .member("domain", feed.feed.domain)
      .member("last_seen", feed.last_seen)
      .member("records", feed.records)
      .member("lost_records", feed.lost_records)
      .member("malformed", feed.malformed)
      .member("missing_templates", feed.missing_templates.size())
      .member("restarts", feed.restarts)
      .member("sampling_rate", feed.sampling_rate)
      .member("clock_skew_seconds", to_seconds(feed.skew))
      .member("export_delay_seconds", to_seconds(feed.export_delay))
      .end_object();
}

Response list_exporters(const flows::Health& health) {
  JsonWriter json;
  json.begin_object().list("exporters", health.exporters, [&](const flows::ExporterHealth& exporter) {
    json.begin_object()
        .member("name", exporter.name)
        .member("address", to_string(exporter.address))
        .member("configured", exporter.configured)
        .member("last_seen", exporter.last_seen)
        .member("heard", exporter.heard)
        .member("bytes", exporter.bytes)
        .member("late_bytes", exporter.late_bytes)
        .list("feeds", exporter.feeds, [&](const wire::FeedHealth& feed) { write_feed(json, feed); });
    write_interfaces(json, *health.interfaces, exporter.address);
    json.end_object();
  });
  return json_response(json.end_object().take());
}

}  // namespace

template <class Use>
auto FlowInput::with_collector(Use use) {
  const flows::Collector::Lock lock = collector_.lock();
  return use(collector_);
}

FlowInput::FlowInput(const Options& options, Inputs& inputs)
    : inputs_(inputs),
      bin_width_(options.timing().grid.width),
      collector_(options.timing(), options.flows),
      coverage_(options.timing().grid, options.flows.limits),
      warnings_(records_before_warning),
      health_(std::make_shared<const flows::Health>(collector_.health())),
      interface_sources_(options.interface_sources),
      exporters_(options.flows.exporters),
      receiver_(options.receiver, std::bind_front(&FlowInput::receive, this)) {
  restore(inputs.consumer().store());
}

void FlowInput::restore(pipeline::Store& store) {
  const auto read = [&](std::string_view record, const auto& take) {
    try {
      if (const auto bytes = store.record(std::string(record))) take(*bytes);
    } catch (const Error& error) {
      spdlog::warn("the saved {} cannot be used, and will be learnt again: {}",
                   record.substr(record.find('/') + 1), error.what());
    }
  };
  read(templates_record, [this](const std::string& bytes) { collector_.decoder().restore(bytes); });
  saved_templates_ = collector_.decoder().revision();
  read(mapping_record, [this](const std::string& bytes) {
    const mapping::Choice choice = flows::read_choice(bytes);
    collector_.restore(choice);
    saved_nodes_ = choice.nodes.size();
  });
  read(interfaces_record,
       [this](const std::string& bytes) { collector_.name_interfaces(flows::read_interface_names(bytes)); });
  saved_interfaces_ = collector_.health().interfaces;
  read(coverage_record, [this](const std::string& bytes) { coverage_.restore(flows::read_coverage(bytes)); });
}

void FlowInput::save(pipeline::Changes& changes) {
  const std::scoped_lock lock(coverage_mutex_);
  if (std::exchange(saved_coverage_, coverage_.revision()) != coverage_.revision()) {
    changes.records[coverage_record] = flows::save(coverage_.history());
  }
  if (const auto interfaces = health()->interfaces;
      std::exchange(saved_interfaces_, interfaces) != interfaces && !interfaces->entries().empty())
    changes.records[interfaces_record] = flows::save(*interfaces);
  with_collector([&](flows::Collector& collector) {
    const wire::Decoder& decoder = collector.decoder();
    if (std::exchange(saved_templates_, decoder.revision()) != decoder.revision()) {
      changes.records[templates_record] = decoder.save();
    }
    const mapping::Choice* choice = collector.choice();
    if (choice != nullptr && std::exchange(saved_nodes_, choice->nodes.size()) != choice->nodes.size()) {
      changes.records[mapping_record] = flows::save(*choice);
    }
  });
}

void FlowInput::start() {
  if (!interface_sources_.empty())
    interface_poller_ = std::jthread([this](const std::stop_token& stop) { poll_interfaces(stop); });
  receiver_.start();
  for (const SocketHealth& socket : receiver_.sockets()) {
    if (socket.number == 0) spdlog::info("receiving flows on udp://{}", socket.address.text());
  }
}

void FlowInput::stop() {
  interface_poller_ = {};
  receiver_.stop();
  publish_health();
}

void FlowInput::reconfigure(const Options& options) {
  with_collector([&](flows::Collector& collector) { collector.configure(options.flows); });
  const std::scoped_lock lock(health_mutex_);
  exporters_ = options.flows.exporters;
}

void FlowInput::poll_interfaces(const std::stop_token& stop) {
  std::vector<std::string> last_causes(interface_sources_.size());
  while (!stop.stop_requested()) {
    std::unique_lock health_lock(health_mutex_);
    const std::vector<flows::ExporterOptions> exporters = exporters_;
    health_lock.unlock();
    Duration pause = interface_poll_interval;
    for (std::size_t index = 0; index < interface_sources_.size(); ++index) {
      try {
        const std::vector<wire::InterfaceName> names =
            fetch_interface_names(interface_sources_[index], exporters, stop);
        with_collector([&](flows::Collector& collector) { collector.name_interfaces(names); });
        last_causes[index].clear();
      } catch (const Error& error) {
        if (std::exchange(last_causes[index], error.what()) != error.what() && !stop.stop_requested())
          spdlog::warn("{}; will keep trying", error.what());
        pause = interface_retry_interval;
      }
    }
    sleep_unless_stopped(pause, stop);
  }
}

void FlowInput::receive(std::span<const wire::Datagram> datagrams, std::uint64_t drops) {
  thread_local flows::Decoded decoded;
  collector_.receive_shared(datagrams, drops, [this] { return inputs_.now(); }, decoded);
}

ingest::Receipt FlowInput::post(std::span<const wire::LoggedFlow> logged, Timestamp now) {
  ingest::Receipt receipt;
  for (std::size_t next = 0; next < logged.size();) {
    const std::size_t end = std::min(next + flows_per_lock, logged.size());
    with_collector([&](flows::Collector& collector) {
      for (; next < end; ++next) receipt += collector.post(logged[next], now);
    });
  }
  return receipt;
}

ingest::Watermark FlowInput::watermark(Timestamp now) {
  const auto mark = with_collector([&](flows::Collector& collector) { return collector.watermark(now); });
  publish_health();
  return mark;
}

std::optional<BinIndex> FlowInput::last_held_before(BinIndex limit) {
  return with_collector([&](flows::Collector& collector) { return collector.last_held_before(limit); });
}

std::vector<ClosedBin> FlowInput::close_through(BinIndex last) {
  auto sealed = with_collector([&](flows::Collector& collector) { return collector.close_through(last); });
  publish_health();
  std::vector<ClosedBin> closed;
  closed.reserve(sealed.size());
  const std::scoped_lock lock(coverage_mutex_);
  for (flows::SealedBin& bin : sealed) {
    closed.push_back(coverage_.resolve(with_talkers(std::move(bin), bin_width_)));
  }
  return closed;
}

std::vector<ClosedBin> FlowInput::open_bins() {
  std::vector<ClosedBin> bins;
  for (flows::SealedBin& bin : with_collector(std::mem_fn(&flows::Collector::open_bins))) {
    bins.push_back(totals_so_far(with_talkers(std::move(bin), bin_width_), bin_width_));
  }
  return bins;
}

void FlowInput::publish_health() {
  auto [fresh, notices] = with_collector(
      [](flows::Collector& collector) { return std::pair(collector.health(), collector.take_notices()); });
  for (const std::string& notice : notices) spdlog::warn("{}", notice);
  const std::scoped_lock lock(health_mutex_);
  for (const std::string& warning : warnings_.review(fresh)) spdlog::warn("{}", warning);
  health_ = std::make_shared<const flows::Health>(std::move(fresh));
}

std::shared_ptr<const flows::Health> FlowInput::health() const {
  const std::scoped_lock lock(health_mutex_);
  return health_;
}

std::optional<FlowInput::Exporter> FlowInput::find_exporter(std::string_view exporter) const {
  const auto known = health();
  const auto address = wire::parse_address(exporter);
  const auto found = std::ranges::find_if(known->exporters, [&](const flows::ExporterHealth& candidate) {
    return candidate.name == exporter || candidate.address == address;
  });
  if (found == known->exporters.end()) return std::nullopt;
  const std::scoped_lock lock(coverage_mutex_);
  return Exporter{found->name, coverage_.nodes_fed_by(found->address)};
}

void FlowInput::add_routes(Routes& routes) {
  routes.add("GET", "/api/v1/exporters",
             [this](const Request&, const Parameters&) { return list_exporters(*health()); });
}

void FlowInput::expose(Exposition& metrics) const {
  expose_flows(metrics, *health());
  expose_sockets(metrics, receiver_.sockets());
}

}  // namespace lacuna::daemon
