#include "daemon/api/read_api.hpp"

#include <algorithm>

#include "completion/levels/unmeasured_pairs.hpp"
#include "core/measure_registry.hpp"
#include "daemon/api/incident_filter.hpp"
#include "daemon/api/parameters.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_writer.hpp"
#include "pipeline/format/series_json.hpp"
#include "pipeline/unmeasured.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::BinReport;
using pipeline::JsonWriter;
using pipeline::LiveResults;
using pipeline::MeasureReport;
using pipeline::Reading;
using pipeline::Store;
constexpr std::uint64_t default_probes = 100;
constexpr std::size_t most_series_bins = 50'000;  // in one answer

Response status(const LiveResults& results, Store& store, bool can_accept) {
  const pipeline::LiveView view = results.view();
  const BinReport nothing;
  const BinReport& report = view.report ? *view.report : nothing;
  const BinGrid grid = store.grid();
  const auto kept = store.reading_range();
  JsonWriter json;
  json.begin_object()
      .member("version", std::string_view(LACUNA_VERSION))
      .member("bin_seconds", to_seconds(grid.width))
      .member("first", kept ? std::optional(grid.start_of(kept->first)) : std::nullopt)
      .member("last", kept ? std::optional(grid.start_of(kept->last)) : std::nullopt)
      .member("threshold", view.report ? std::optional(report.threshold) : std::nullopt)
      .member("can_accept", can_accept)
      .member("incidents_active", view.open_incidents.size());
  json.list("measures", report.measures, [&](const MeasureReport& measure) {
    json.begin_object()
        .member("measure", name_of(measure.measure))
        .member("kind", name_of(measure.measure->kind))
        .member("unit", measure.measure->value_unit)
        .member("warming_up", measure.model.warming_up)
        .member("pairs", measure.model.pairs)
        .member("rank", measure.model.rank)
        .member("error", measure.model.error)
        .member("naive_error", measure.model.naive_error)
        .end_object();
  });
  return json_response(json.end_object().take());
}

Response incidents(const LiveResults& /*results*/, Store& store, const Parameters& parameters) {
  const auto found = store.incidents(incident_filter(parameters));
  JsonWriter json;
  json.begin_object().list("incidents", found,
                           [&](const Incident& each) { json.literal(pipeline::to_json(each)); });
  return json_response(json.end_object().take());
}

Incident named_incident(Store& store, const Parameters& parameters) {
  auto found = store.incident(id_parameter(parameters));
  if (!found) throw HttpError(HttpStatus::not_found, "there is no such incident");
  return std::move(*found);
}

Response incident(const LiveResults& /*results*/, Store& store, const Parameters& parameters) {
  return json_response(pipeline::to_json(named_incident(store, parameters)));
}

Response incident_series(const LiveResults& /*results*/, Store& store, const Parameters& parameters) {
  return json_response(store.evidence(named_incident(store, parameters)));
}

// The store has late corrections, but only the live results have the newest bin while the disk is full.
std::shared_ptr<const BinReport> report_at(const LiveResults& results, Store& store,
                                           std::optional<Timestamp> time) {
  auto newest = results.view().report;
  const auto kept = store.reading_range();
  if (!newest && !kept) throw HttpError(HttpStatus::not_found, "no bin has closed yet");
  const BinIndex last = newest ? newest->bin : kept.value_or(pipeline::BinRange()).last;
  const BinIndex bin = time ? store.grid().bin_of(*time) : last;
  if (auto report = store.readings(bin)) return std::make_shared<const BinReport>(std::move(*report));
  if (!newest || newest->bin != bin)
    throw HttpError(HttpStatus::not_found, "no closed bin is kept for that time");
  return newest;
}

Measure chosen_measure(const Parameters& parameters, const BinReport& report) {
  return measure_parameter(parameters)
      .value_or(report.measures.empty() ? Measure::value : report.measures.front().measure);
}

void write_cell(JsonWriter& json, const NodeNames& nodes, const Reading& reading) {
  json.begin_object()
      .member("origin", name_of(nodes, reading.pair.origin))
      .member("destination", name_of(nodes, reading.pair.destination))
      .member("observed", reading.observed)
      .member("estimated", reading.estimated_share)
      .member("expected", reading.expected)
      .member("low", reading.low)
      .member("high", reading.high)
      .member("score", reading.score)
      .end_object();
}

Response matrix(const LiveResults& results, Store& store, const Parameters& parameters) {
  const auto report = report_at(results, store, time_parameter(parameters, "time"));
  const Measure measure = chosen_measure(parameters, *report);
  const auto found = std::ranges::find(report->measures, measure, &MeasureReport::measure);
  if (found == report->measures.end())
    throw HttpError(HttpStatus::not_found, "that bin does not have this measure");
  MeasureReport shown = *found;
  pipeline::add_unmeasured(shown, report->nodes, results.view().report.get());
  JsonWriter json;
  json.begin_object().member("time", store.grid().start_of(report->bin)).member("measure", name_of(measure));
  for (const bool totals : {false, true}) {
    json.list(totals ? "totals" : "pairs", shown.readings, [&](const Reading& reading) {
      if (reading.pair.is_total() == totals) write_cell(json, report->nodes, reading);
    });
  }
  return json_response(json.end_object().take());
}

Response series(const LiveResults& results, Store& store, const Parameters& parameters) {
  const pipeline::SeriesName name{
      chosen_measure(parameters, *report_at(results, store, std::nullopt)),
      text_parameter(parameters, "origin").value_or(std::string(any_node_name)),
      text_parameter(parameters, "destination").value_or(std::string(any_node_name))};
  const BinGrid grid = store.grid();
  const auto from = time_parameter(parameters, "from");
  const auto to = time_parameter(parameters, "to");
  pipeline::BinRange range{from ? grid.bin_of(*from) : BinIndex{INT64_MIN},
                           to ? grid.bin_of(*to) : BinIndex{INT64_MAX}};
  const std::optional<BinIndex> next = store.reading_after(range, most_series_bins);
  if (next) range.last = *next - 1;
  const auto points = pipeline::whole_series(store, name, range, results.view().report.get());
  if (points.empty() && !from && !to && !next)
    throw HttpError(HttpStatus::not_found, "nothing is kept for this pair and measure");

  return json_response(pipeline::to_json(name, points, grid, next));
}

Response probes(const LiveResults& results, Store& /*store*/, const Parameters& parameters) {
  const auto newest = results.view().report;
  std::optional<Measure> measure = measure_parameter(parameters);
  for (std::size_t index = 0; !measure && newest && index < newest->measures.size(); ++index) {
    if (newest->measures[index].unmeasured) measure = newest->measures[index].measure;
  }
  const completion::UnmeasuredPairs* mesh =
      measure ? pipeline::unmeasured_pairs(newest.get(), *measure) : nullptr;
  if (!measure || mesh == nullptr)
    throw HttpError(HttpStatus::not_found,
                    "no bin with such a mesh of latency or loss has closed since the start");
  const std::uint64_t limit = std::min(count_parameter(parameters, "limit").value_or(default_probes),
                                       completion::max_suggested_probes);
  JsonWriter json;
  json.begin_object()
      .member("measure", name_of(*measure))
      .member("unmeasured_pairs", mesh->estimator().unmeasured_pairs());
  json.list("probes", mesh->estimator().suggest_probes(limit), [&](const completion::MeshEstimate& probe) {
    json.begin_object()
        .member("origin", name_of(mesh->nodes(), probe.pair.origin))
        .member("destination", name_of(mesh->nodes(), probe.pair.destination))
        .member("expected", probe.value)
        .member("low", probe.low)
        .member("high", probe.high)
        .end_object();
  });
  return json_response(json.end_object().take());
}

}  // namespace

void add_read_api(Routes& routes, const LiveResults& results, Store& store, bool can_accept) {
  const auto add = [&](const char* path, auto answer) {
    routes.add("GET", path, [&results, &store, answer](const Request&, const Parameters& parameters) {
      try {
        return answer(results, store, parameters);
      } catch (const pipeline::StorageError& error) {
        return error_response(HttpStatus::internal_error,
                              std::string("cannot read the state: ") + error.what());
      }
    });
  };
  add("/api/v1/status", [&, can_accept](const LiveResults&, Store&, const Parameters&) {
    return status(results, store, can_accept);
  });
  add("/api/v1/incidents", incidents);
  add("/api/v1/incidents/{id}", incident);
  add("/api/v1/incidents/{id}/series", incident_series);
  add("/api/v1/matrix", matrix);
  add("/api/v1/series", series);
  add("/api/v1/probes", probes);
}

}  // namespace lacuna::daemon
