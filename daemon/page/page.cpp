#include "daemon/page/page.hpp"

#include "daemon/api/parameters.hpp"
#include "daemon/api/read_api.hpp"
#include "daemon/page/assets.hpp"
#include "daemon/page/excerpt.hpp"
#include "daemon/page/thinning.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/unmeasured.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::JsonWriter;
using pipeline::LiveResults;
using pipeline::Store;

// Only our own script and style apply, and no string can become markup: were a node's name ever to be
// mistaken for HTML, it could still run nothing and load nothing.
std::string security_policy(std::string_view may_connect_to) {
  return "default-src 'none'; script-src 'sha256-" + page::base64(page::assets::script_sha256) +
         "'; style-src 'sha256-" + page::base64(page::assets::style_sha256) +
         "'; img-src data:; connect-src " + std::string(may_connect_to) +
         "; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";
}

// Fills the markup's slots in their order. What is filled in is never searched for a slot.
std::string document(std::string_view policy, std::string_view report) {
  using Slot = std::pair<std::string_view, std::string_view>;
  std::string text;
  std::string_view rest = page::assets::markup;
  for (const auto& [slot, content] : {Slot{"{{policy}}", policy}, Slot{"{{style}}", page::assets::style},
                                      Slot{"{{report}}", report}, Slot{"{{script}}", page::assets::script}}) {
    const std::size_t at = rest.find(slot);
    text.append(rest.substr(0, at)).append(content);
    rest = rest.substr(at + slot.size());
  }
  return text.append(rest);
}

Response live_page() {
  const std::string policy = security_policy("'self'");
  return {.content_type = "text/html; charset=utf-8",
          .body = document(policy, "null"),
          .headers = {{"Content-Security-Policy", policy + "; frame-ancestors 'none'"},
                      {"Cache-Control", "no-cache"},
                      {"Referrer-Policy", "no-referrer"}}};
}

// One measure of one bin, far smaller than /api/v1/matrix gives it. Empty if it is not kept.
Response compact_matrix(const LiveResults& results, Store& store, const Parameters& parameters) {
  const auto time = time_parameter(parameters, "time");
  const auto wanted = measure_parameter(parameters);
  if (!time || !wanted) throw Error("the parameters 'time' and 'measure' are needed");
  const BinIndex bin = store.grid().bin_of(*time);
  const auto newest = results.view().report;
  auto report = newest;
  if (!report || report->bin != bin) {
    auto saved = store.readings(bin);
    report = saved ? std::make_shared<const pipeline::BinReport>(std::move(*saved)) : nullptr;
  }
  page::Excerpt excerpt(store.grid());
  if (report) {
    excerpt.begin_bin(*report);
    for (const pipeline::MeasureReport& stored : report->measures) {
      if (stored.measure != *wanted) continue;
      pipeline::MeasureReport measure = stored;
      pipeline::add_unmeasured(measure, report->nodes, newest.get());
      for (const pipeline::Reading& reading : measure.readings) excerpt.add(measure.measure, reading);
    }
  }
  JsonWriter json;
  excerpt.write(json);
  return json_response(json.take());
}

// From the API itself, so that a report and the live page cannot come to differ.
std::string status_json(const LiveResults& results, Store& store) {
  Routes api;
  add_read_api(api, results, store);
  Response response = api.handle({.method = "GET", .target = "/api/v1/status"});
  if (response.status != HttpStatus::ok) throw Error("cannot write the report: " + response.body);
  return std::move(response.body);
}

}  // namespace

void add_page(Routes& routes, const LiveResults& results, Store& store) {
  routes.add_open("/", [](const Request&, const Parameters&) { return live_page(); });
  routes.add("GET", "/page/matrix", [&results, &store](const Request&, const Parameters& parameters) {
    try {
      return compact_matrix(results, store, parameters);
    } catch (const pipeline::StorageError& error) {
      return error_response(HttpStatus::internal_error,
                            std::string("cannot read the state: ") + error.what());
    }
  });
}

std::string render_report(const LiveResults& results, Store& store) {
  page::Selection selection = page::select_for_report(store, results.view().report.get());
  JsonWriter json;
  json.begin_object().key("status").literal(status_json(results, store));
  json.list("incidents", selection.incidents,
            [&](const Incident& each) { json.literal(pipeline::to_json(each)); })
      .member("incident_count", selection.incident_count)
      .list("matrices", selection.matrices, [&](BinIndex bin) { json.value(store.grid().start_of(bin)); })
      .member("bin_count", selection.bin_count)
      .member("stride", selection.stride)
      .member("quiet_pairs_dropped", selection.quiet_pairs_dropped);
  selection.readings.write(json.key("readings"));
  return document(security_policy("'none'"), json.end_object().take());
}

}  // namespace lacuna::daemon
