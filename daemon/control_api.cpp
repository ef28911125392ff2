#include "daemon/control_api.hpp"

#include <algorithm>

#include "daemon/clock.hpp"
#include "daemon/query.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::Analyser;
using pipeline::JsonWriter;
using pipeline::MaintenanceWindow;

constexpr std::size_t most_window_bytes = 8192;

Response post_measurements(const Request& request, Intake& intake, Sink& sink) {
  if (!sink.has_room_for_uploads()) {
    throw HttpError(Status::unavailable, "earlier measurements are still being analysed; send these again");
  }
  const ingest::Receipt receipt = intake.post(request.body, wall_clock());
  // The bins that this body closed are on the disk before it is acknowledged.
  sink.add([&] { return intake.advance(wall_clock()); });
  JsonWriter json;
  json.begin_object()
      .member("accepted", receipt.accepted)
      .member("late", receipt.late)
      .member("stray", receipt.stray);
  return json_response(json.end_object().take());
}

Timestamp end_of(const pipeline::JsonObject& json, Timestamp from) {
  if (json.has("until") == json.has("duration")) throw Error("give either 'until' or 'duration'");
  if (json.has("until")) return json.time("until");
  const auto duration = parse_duration(json.text("duration"));
  if (!duration) throw Error("'duration' must be a duration, such as 90m");
  return from + *duration;
}

MaintenanceWindow read_window(std::string_view body, const Intake& intake) {
  if (body.size() > most_window_bytes)
    throw HttpError(Status::payload_too_large, "a window's description is over 8 KiB");
  const pipeline::JsonObject json(body);
  json.allow_only({"node", "exporter", "from", "until", "duration", "comment"});
  const auto text = [&](const char* name) { return json.has(name) ? json.text(name) : ""; };
  MaintenanceWindow window{.node = text("node"), .exporter = text("exporter"), .comment = text("comment")};
  if (window.node.empty() == window.exporter.empty()) throw Error("give either 'node' or 'exporter'");
  window.from = std::chrono::floor<std::chrono::seconds>(json.has("from") ? json.time("from") : wall_clock());
  window.until = std::chrono::ceil<std::chrono::seconds>(end_of(json, window.from));
  if (window.until <= window.from) throw Error("the window must end after it begins");
  if (!parse_time(format_time(window.until))) throw Error("the window must end before the year 10000");
  if (window.exporter.empty()) return window;

  const auto health = intake.health();
  const auto exporter = std::ranges::find_if(health->exporters, [&](const flows::ExporterHealth& each) {
    return each.name == window.exporter || each.address == wire::parse_address(window.exporter);
  });
  if (exporter == health->exporters.end()) throw Error("no such exporter is configured or has been heard");
  window.exporter = exporter->name;
  window.fed_nodes = intake.nodes_fed_by(window.exporter).value_or(std::vector<std::string>());
  return window;
}

Response schedule(MaintenanceWindow window, Analysis& analysis) {
  analysis.command([&](Analyser& analyser) { window = analyser.schedule(window); });
  return json_response(to_json(window), Status::created);
}

Response cancel(std::uint64_t id, Analysis& analysis) {
  bool found = false;
  const Timestamp now = std::chrono::floor<std::chrono::seconds>(wall_clock());
  analysis.command([&](Analyser& analyser) { found = analyser.cancel(id, now); });
  if (!found) throw HttpError(Status::not_found, "there is no such maintenance window");
  return json_response(to_json(*analysis.board().view().maintenance));
}

Response accept(std::uint64_t id, Analysis& analysis) {
  std::optional<Incident> closed;
  analysis.command([&](Analyser& analyser) { closed = analyser.accept(id); });
  if (closed) return json_response(pipeline::to_json(*closed));
  if (analysis.store().incident(id)) throw HttpError(Status::conflict, "that incident has ended already");
  throw HttpError(Status::not_found, "there is no such incident");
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

Response exporters(const flows::Health& health) {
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
        .list("feeds", exporter.feeds, [&](const wire::FeedHealth& feed) { write_feed(json, feed); })
        .end_object();
  });
  return json_response(json.end_object().take());
}

Response verdict(bool is_well, const char* otherwise) {
  return is_well ? json_response(R"({"status":"ok"})") : error_response(Status::unavailable, otherwise);
}

}  // namespace

void add_intake_api(Router& router, Intake& intake, Sink& sink, Role role) {
  router.add("POST", "/api/v1/measurements", [&, role](const Request& request, const Parameters&) {
    if (role == Role::analyser)
      throw HttpError(Status::conflict, "an analyser reads only its stream; post to an edge");
    return post_measurements(request, intake, sink);
  });
  router.add("GET", "/api/v1/exporters",
             [&](const Request&, const Parameters&) { return exporters(*intake.health()); });
  router.add_open("/healthz", [&](const Request&, const Parameters&) {
    return verdict(!sink.is_stuck(), "the analysis is stuck");
  });
  router.add_open("/readyz", [&](const Request&, const Parameters&) {
    return verdict(sink.is_ready(), "the state is being restored");
  });
}

void add_control_api(Router& router, const Intake& intake, Analysis& analysis) {
  router.add("POST", "/api/v1/incidents/{id}/accept", [&](const Request&, const Parameters& parameters) {
    return accept(id_parameter(parameters), analysis);
  });
  router.add("GET", "/api/v1/maintenance", [&](const Request&, const Parameters&) {
    return json_response(to_json(*analysis.board().view().maintenance));
  });
  router.add("POST", "/api/v1/maintenance", [&](const Request& request, const Parameters&) {
    return schedule(read_window(request.body, intake), analysis);
  });
  router.add("DELETE", "/api/v1/maintenance/{id}", [&](const Request&, const Parameters& parameters) {
    return cancel(id_parameter(parameters), analysis);
  });
}

}  // namespace lacuna::daemon
