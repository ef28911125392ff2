#include "daemon/metrics/analysis_metrics.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/measure_registry.hpp"
#include "daemon/metrics/state_metrics.hpp"
#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {
namespace {

using pipeline::BinReport;
using pipeline::MeasureReport;
using pipeline::Reading;

struct TrafficMetric {
  const char* name;
  const char* help;
  float Reading::* value;
};

constexpr std::array traffic_metrics{
    TrafficMetric{"traffic_observed", "Traffic in the last closed bin, with gaps filled in.",
                  &Reading::observed},
    TrafficMetric{"traffic_expected", "The forecast for the last closed bin.", &Reading::expected},
    TrafficMetric{"traffic_low", "Lower end of the forecast's 90% interval.", &Reading::low},
    TrafficMetric{"traffic_high", "Upper end of the forecast's 90% interval.", &Reading::high},
    TrafficMetric{"traffic_score", "How anomalous the last closed bin was.", &Reading::score},
    TrafficMetric{"traffic_estimated_ratio", "Share of the observed traffic that was filled in.",
                  &Reading::estimated_share}};

// Of `room` readings, up to a quarter go to anomalous series, then up to half of the rest to the largest
// totals, and all that is left to the busiest of any kind.
std::vector<Reading> worth_showing(std::vector<Reading> readings, std::size_t room, double threshold) {
  if (readings.size() <= room) return readings;
  auto rest = readings.begin();
  const auto choose = [&](std::size_t most, auto eligible, float Reading::* merit) {
    const auto end = std::partition(rest, readings.end(), eligible);
    const auto last = rest + std::min<std::ptrdiff_t>(most, end - rest);
    std::ranges::nth_element(rest, last, end, std::greater(), merit);
    room -= last - rest;
    rest = last;
  };
  choose((room + 3) / 4, [&](const Reading& reading) { return reading.score >= threshold / 2; },
         &Reading::score);
  choose(room / 2, [](const Reading& reading) { return reading.pair.is_total(); }, &Reading::expected);
  choose(room, [](const Reading&) { return true; }, &Reading::expected);
  readings.erase(rest, readings.end());
  return readings;
}

void expose_traffic(Exposition& metrics, const BinReport& report, const MetricsOptions& options) {
  std::vector<Exposition::Family> families;
  families.reserve(traffic_metrics.size());
  for (const TrafficMetric& metric : traffic_metrics)
    families.push_back(metrics.gauge(metric.name, metric.help));
  std::size_t omitted = 0;
  for (const MeasureReport& measure : report.measures) {
    const std::size_t room = options.max_series / traffic_metrics.size() / report.measures.size();
    std::vector<Reading> shown = worth_showing(measure.readings, room, report.threshold);
    std::ranges::sort(shown, {}, &Reading::pair);
    omitted += (measure.readings.size() - shown.size()) * traffic_metrics.size();
    for (const Reading& reading : shown) {
      const Exposition::Labels labels{
          {"measure", std::string(name_of(measure.measure))},
          {"origin", std::string(name_of(report.nodes, reading.pair.origin))},
          {"destination", std::string(name_of(report.nodes, reading.pair.destination))}};
      for (std::size_t at = 0; at < families.size(); ++at)
        families[at].add(reading.*traffic_metrics.at(at).value, labels);
    }
  }
  metrics.gauge("omitted_series", "Traffic series left out because of metrics.max_series.").add(omitted);
  metrics.gauge("score_threshold", "The score at which an incident opens.").add(report.threshold);
}

double estimated_cell_share(const MeasureReport& measure) {
  double pairs = 0;
  double estimated = 0;
  for (const Reading& reading : measure.readings) {
    if (reading.pair.is_total()) continue;
    ++pairs;
    estimated += reading.estimated_share;
  }
  return estimated / std::max(pairs, 1.0);
}

void expose_models(Exposition& metrics, const BinReport& report, BinGrid grid) {
  using completion::Status;
  const auto each = [&](Exposition::Family family, auto value) {
    for (const MeasureReport& measure : report.measures) {
      const Exposition::Labels labels{{"measure", std::string(name_of(measure.measure))}};
      if constexpr (std::is_invocable_v<decltype(value), const Status&>) {
        family.add(std::invoke(value, measure.model), labels);
      } else {
        family.add(value(measure), labels);
      }
    }
  };
  const auto info =
      metrics.gauge("measure_info", "Always 1; names a measure's kind, and the unit of its values.");
  for (const MeasureReport& own : report.measures) {
    info.add(1, {{"measure", std::string(name_of(own.measure))},
                 {"kind", std::string(name_of(own.measure->kind))},
                 {"unit", std::string(own.measure->value_unit)}});
  }
  each(metrics.gauge("cells_estimated_ratio", "Share of the last bin's pairs that were filled in."),
       estimated_cell_share);
  each(metrics.gauge("window_bins", "Bins in the sliding window."), &Status::window_bins);
  each(metrics.gauge("window_entries", "Measured cells in the sliding window."), &Status::window_entries);
  each(metrics.gauge("pairs", "Pairs that the model knows."), &Status::pairs);
  each(metrics.gauge("model_warming_up", "1 while only floods can be detected."), &Status::warming_up);
  each(metrics.gauge("model_rank", "Rank of the tensor model."), &Status::rank);
  each(metrics.gauge("model_error_ratio",
                     "Recent absolute error over volume, on cells the model had not seen."),
       &Status::error);
  each(metrics.gauge("model_naive_error_ratio", "The same error for a forecast that repeats the last value."),
       &Status::naive_error);
  each(metrics.counter("cells_ignored_total",
                       "Cells that were unusable, or past the limits on nodes and pairs."),
       &Status::ignored_cells);
  each(metrics.counter("refits_total", "Refits that took effect."), &Status::refits);
  each(metrics.counter("refits_late_total", "Refits that were not done when they were due."),
       &Status::late_refits);
  each(metrics.counter("refits_rejected_total", "Refits that diverged and were not used."),
       &Status::rejected_refits);
  each(metrics.counter("gpu_failures_total", "GPU errors, after which the CPU took over."),
       &Status::device_failures);
  each(metrics.gauge("refit_duration_seconds", "Solver time of the last refit."), &Status::refit_seconds);
  each(metrics.gauge("solver_imbalance_ratio", "The hottest part's cost over the mean, in the last refit."),
       &Status::imbalance);
  each(metrics.gauge("last_refit_timestamp_seconds",
                     "Start of the bin at which the fit in use took effect, or 0."),
       [&](const Status& model) {
         return model.last_refit ? unix_seconds(grid.start_of(*model.last_refit)) : 0;
       });
}

void expose_memory(Exposition& metrics, const pipeline::MemoryReport& memory) {
  metrics.gauge("memory_budget_bytes", "The model's memory budget.").add(memory.budget_bytes);
  metrics.gauge("memory_needed_bytes", "The peak memory that the model needs at its present size.")
      .add(memory.peak_bytes);
  const auto shed =
      metrics.counter("memory_shed_total", "What was left out to stay within the memory budget.");
  shed.add(memory.shed_pairs, {{"what", "pairs"}});
  shed.add(memory.shed_bins, {{"what", "bins"}});
}

void expose_incidents(Exposition& metrics, const pipeline::LiveView& view) {
  metrics.gauge("incidents_active", "Traffic incidents that are open.").add(view.open_incidents.size());
  const auto raised = metrics.counter("incidents_total", "Traffic incidents raised, by their kind at first.");
  for (const IncidentKind kind : incident_kinds) {
    raised.add(view.incidents_raised.at(static_cast<std::size_t>(kind)),
               {{"kind", std::string(name_of(kind))}});
  }
  const auto score = metrics.gauge("incident_score", "An open incident's score at its worst bin.");
  const auto observed = metrics.gauge("incident_observed", "An open incident's traffic at its worst bin.");
  const auto expected = metrics.gauge("incident_expected", "The forecast for an open incident's worst bin.");
  const auto start = metrics.gauge("incident_start_timestamp_seconds", "When an open incident began.");
  const auto acknowledged =
      metrics.gauge("incident_acknowledged", "1 if an operator has acknowledged an open incident.");
  const alerts::Suppressed counts = view.report ? view.report->suppressed : alerts::Suppressed();
  const auto suppressed =
      metrics.counter("alarms_suppressed_total", "Alarms that raised no incident, by the reason.");
  suppressed.add(counts.habit, {{"reason", "habit"}});
  suppressed.add(counts.false_alarm, {{"reason", "false_alarm"}});
  suppressed.add(counts.limit, {{"reason", "limit"}});
  for (const Incident& incident : view.open_incidents) {
    Exposition::Labels labels{{"id", std::to_string(incident.id)},
                              {"kind", std::string(name_of(incident.kind))},
                              {"severity", std::string(name_of(incident.severity))},
                              {"measure", std::string(name_of(incident.measure))},
                              {"origin", incident.origin},
                              {"destination", incident.destination}};
    if (!incident.address.empty()) labels.push_back({"address", incident.address});
    for (const auto& [name, value] : incident.labels) labels.push_back({name, value});
    acknowledged.add(incident.acknowledged ? 1 : 0, labels);
    score.add(incident.score, labels);
    observed.add(incident.observed, labels);
    expected.add(incident.expected, labels);
    start.add(unix_seconds(incident.start), labels);
  }
}

}  // namespace

void expose_analysis(Exposition& metrics, const pipeline::LiveView& view, BinGrid grid,
                     kernels::Backend backend, const MetricsOptions& options) {
  const BinReport* report = view.report.get();
  const auto on_cpu = [](const MeasureReport& measure) {
    return measure.model.backend == kernels::Backend::cpu;
  };
  const bool on_gpu = backend == kernels::Backend::cuda &&
                      (report == nullptr || std::ranges::none_of(report->measures, on_cpu));
  expose_build(metrics);
  metrics.gauge("backend_info", "Always 1; names the back end in use.")
      .add(1, {{"backend", on_gpu ? "cuda" : "cpu"}});
  metrics.gauge("bin_width_seconds", "Width of a bin.").add(to_seconds(grid.width));
  metrics.counter("bins_total", "Closed bins analysed.").add(view.bins);
  metrics.counter("analysis_seconds_total", "Time spent analysing closed bins.").add(view.analysis_seconds);
  expose_incidents(metrics, view);
  if (report == nullptr) return;
  metrics.gauge("last_bin_timestamp_seconds", "Start of the last closed bin.")
      .add(unix_seconds(grid.start_of(report->bin)));
  expose_models(metrics, *report, grid);
  expose_memory(metrics, report->memory);
  expose_traffic(metrics, *report, options);
}

}  // namespace lacuna::daemon
