#include "cli/replay_outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"

namespace lacuna::cli {

void ScoreWriter::add(const pipeline::BinReport& report) {
  if (report.measures.empty()) return;
  const bool has_measure = report.measures.size() > 1 || report.measures.front().measure != Measure::value;
  if (!with_measure_) write_header(has_measure);
  rows_.begin_bin(format_time(grid_.start_of(report.bin)), report.nodes);
  std::string text;
  for (const pipeline::MeasureReport& measure : report.measures) {
    for (const pipeline::Reading& reading : measure.readings) {
      if (reading.score < least_written) continue;
      rows_.begin_row(text, reading.pair);
      fmt::format_to(std::back_inserter(text), ",{:.6g}", reading.score);
      if (with_measure_ == true) text.append(1, ',').append(name_of(measure.measure));
      text += '\n';
    }
  }
  file_.write(text);
}

void ScoreWriter::finish() {
  if (!with_measure_) write_header(false);
}

void ScoreWriter::write_header(bool with_measure) {
  with_measure_ = with_measure;
  file_.write(with_measure ? "time,origin,destination,score,measure\n" : "time,origin,destination,score\n");
}

void write_events(OutputFile& file, const Incidents& incidents) {
  for (const auto& [id, incident] : incidents) file.write(pipeline::to_json(incident) + '\n');
}

std::string incident_table(const Incidents& incidents) {
  if (incidents.empty()) return "No incidents.\n";
  std::size_t scope_width = 5;
  std::size_t kind_width = 12;
  for (const auto& [id, incident] : incidents) {
    kind_width = std::max(kind_width, name_of(incident.kind).size());
    scope_width = std::max(scope_width, pipeline::describe_scope(incident).size());
  }
  const auto row = [&](auto fired, auto lasted, auto severity, auto kind, auto scope, auto observed,
                       auto expected) {
    return fmt::format("{:20}  {:>6}  {:8}  {:{}}  {:{}}  {:>15}  {:>15}\n", fired, lasted, severity, kind,
                       kind_width, scope, scope_width, observed, expected);
  };
  std::string table = row("FIRED", "LASTED", "SEVERITY", "KIND", "SCOPE", "OBSERVED", "EXPECTED");
  for (const auto& [id, incident] : incidents) {
    table += row(format_time(incident.fired),
                 incident.end ? format_duration(*incident.end - incident.start) : "open",
                 name_of(incident.severity), name_of(incident.kind), pipeline::describe_scope(incident),
                 pipeline::format_rate(incident.observed, incident.measure),
                 pipeline::format_rate(incident.expected, incident.measure));
  }
  return table;
}

}  // namespace lacuna::cli
