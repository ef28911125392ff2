#include "daemon/api/control_api.hpp"

#include <algorithm>
#include <array>

#include "daemon/analysis/analyser_thread.hpp"
#include "daemon/api/parameters.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/wall_clock.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_object.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::Analyser;
using pipeline::MaintenanceWindow;

pipeline::JsonObject short_object(std::string_view body) {
  constexpr std::size_t most_bytes = 8192;
  if (body.size() > most_bytes) throw HttpError(HttpStatus::payload_too_large, "the body is over 8 KiB");
  return pipeline::JsonObject(body);
}

Timestamp whole_second() {
  return std::chrono::floor<std::chrono::seconds>(wall_clock());
}

Timestamp end_of(const pipeline::JsonObject& json, Timestamp from) {
  if (json.has("until") == json.has("duration")) throw Error("give either 'until' or 'duration'");
  if (json.has("until")) return json.time("until");
  const auto duration = parse_duration(json.text("duration"));
  if (!duration) throw Error("'duration' must be a duration, such as 90m");
  return from + *duration;
}

MaintenanceWindow read_window(std::string_view body, const FlowInput& flows, const AnalyserThread& analysis) {
  const pipeline::JsonObject json = short_object(body);
  json.allow_only({"node", "exporter", "origin", "destination", "from", "until", "duration", "comment"});
  const auto text = [&](const char* name) { return json.has(name) ? json.text(name) : ""; };
  MaintenanceWindow window{.node = text("node"), .exporter = text("exporter"), .comment = text("comment")};
  if (json.has("origin") || json.has("destination"))
    window.pair = {json.text("origin"), json.text("destination")};
  if (std::ranges::count(std::array{window.node.empty(), window.exporter.empty(), window.pair.empty()},
                         false) != 1)
    throw Error("give either 'node' or 'exporter', or else 'origin' and 'destination'");
  window.from = std::chrono::floor<std::chrono::seconds>(json.has("from") ? json.time("from") : wall_clock());
  window.until = std::chrono::ceil<std::chrono::seconds>(end_of(json, window.from));
  if (window.until <= window.from) throw Error("the window must end after it begins");
  if (!parse_time(format_time(window.until))) throw Error("the window must end before the year 10000");
  if (window.exporter.empty()) return window;

  auto exporter = flows.find_exporter(window.exporter);
  if (!exporter && analysis.has_heard_of(window.exporter)) return window;
  if (!exporter) throw Error("no such exporter is configured or has been heard");
  window.exporter = std::move(exporter->name);
  window.fed_nodes = std::move(exporter->fed_nodes);
  return window;
}

Response schedule(MaintenanceWindow window, AnalyserThread& analysis) {
  analysis.command([&](Analyser& analyser) { window = analyser.schedule(window); });
  return json_response(to_json(window), HttpStatus::created);
}

Response cancel(std::uint64_t id, AnalyserThread& analysis) {
  bool found = false;
  const Timestamp now = whole_second();
  analysis.command([&](Analyser& analyser) { found = analyser.cancel(id, now); });
  if (!found) throw HttpError(HttpStatus::not_found, "there is no such maintenance window");
  return json_response(to_json(*analysis.results().view().maintenance));
}

Response judge(std::uint64_t id, const Verdict& verdict, AnalyserThread& analysis) {
  std::optional<Incident> judged;
  analysis.command([&](Analyser& analyser) { judged = analyser.judge(id, verdict); });
  if (judged) return json_response(pipeline::to_json(*judged));
  if (analysis.store().incident(id)) throw HttpError(HttpStatus::conflict, "that incident has ended already");
  throw HttpError(HttpStatus::not_found, "there is no such incident");
}

Response health_response(bool is_well, const char* otherwise) {
  return is_well ? json_response(R"({"status":"ok"})") : error_response(HttpStatus::unavailable, otherwise);
}

}  // namespace

void add_health_api(Routes& routes, const BinConsumer& consumer) {
  routes.add_open("/healthz", [&](const Request&, const Parameters&) {
    return health_response(!consumer.is_stuck(), "the analysis is stuck");
  });
  routes.add_open("/readyz", [&](const Request&, const Parameters&) {
    return health_response(consumer.is_ready(), "the state is being restored");
  });
}

void add_control_api(Routes& routes, const FlowInput& flows, AnalyserThread& analysis) {
  const auto add_verdict = [&](const char* method, const std::string& name, VerdictKind kind) {
    routes.add(method, "/api/v1/incidents/{id}/" + name,
               [&analysis, kind](const Request& request, const Parameters& parameters) {
                 const std::string text =
                     kind == VerdictKind::note ? short_object(request.body).text("text") : "";
                 return judge(id_parameter(parameters), {kind, whole_second(), text}, analysis);
               });
  };
  add_verdict("POST", "accept", VerdictKind::accept);
  add_verdict("POST", "acknowledge", VerdictKind::acknowledge);
  add_verdict("DELETE", "acknowledge", VerdictKind::unacknowledge);
  add_verdict("POST", "false-alarm", VerdictKind::false_alarm);
  add_verdict("DELETE", "false-alarm", VerdictKind::true_alarm);
  add_verdict("POST", "notes", VerdictKind::note);
  routes.add("GET", "/api/v1/maintenance", [&](const Request&, const Parameters&) {
    return json_response(to_json(*analysis.results().view().maintenance));
  });
  routes.add("POST", "/api/v1/maintenance", [&](const Request& request, const Parameters&) {
    return schedule(read_window(request.body, flows, analysis), analysis);
  });
  routes.add("DELETE", "/api/v1/maintenance/{id}", [&](const Request&, const Parameters& parameters) {
    return cancel(id_parameter(parameters), analysis);
  });
}

}  // namespace lacuna::daemon
