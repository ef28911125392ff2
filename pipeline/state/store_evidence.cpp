// An incident's series is copied into a record of its own just before the first of its readings expire.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/format/series_json.hpp"
#include "pipeline/state/packing.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {
namespace {

constexpr std::int64_t evidence_margin_bins = 48;
constexpr std::int64_t most_evidence_bins = 2016;

std::string evidence_record(const Incident& incident) {
  return fmt::format("evidence/{}", incident.id);
}

SeriesName series_of(const Incident& incident) {
  return {incident.measure, incident.origin, incident.destination};
}

}  // namespace

// A short history must still have room for the incident itself.
std::int64_t Store::evidence_margin() const {
  return std::min(evidence_margin_bins, options_.history / grid_.width / 4);
}

BinRange Store::evidence_range(const Incident& incident) const {
  const BinIndex first = grid_.bin_of(incident.start) - evidence_margin();
  const BinIndex longest = first + most_evidence_bins - 1;
  return {first,
          incident.end ? std::min(grid_.bin_of(*incident.end) + evidence_margin() - 1, longest) : longest};
}

void Store::keep_evidence(BinRange expiring) {
  const auto milliseconds = [&](BinIndex bin) -> std::int64_t {
    return grid_.start_of(bin).time_since_epoch().count();
  };
  std::vector<Incident> due;
  for (Query rows = database_->query(
           "SELECT id, json FROM incidents WHERE (end_ms IS NULL OR end_ms > ?) AND start_ms <= ? "
           "AND NOT EXISTS (SELECT 1 FROM records WHERE name = 'evidence/' || id)",
           milliseconds(expiring.first), milliseconds(expiring.last + evidence_margin()));
       rows.next();) {
    if (auto incident = stored_incident(rows)) due.push_back(std::move(*incident));
  }
  for (const Incident& incident : due) {
    std::vector<SeriesPoint> points;
    unless_damaged("history of incident", std::to_string(incident.id),
                   [&] { points = read_series(*database_, series_of(incident), evidence_range(incident)); });
    const std::string packed = compress(to_json(series_of(incident), points, grid_));
    database_->run("REPLACE INTO records VALUES (?, ?)", std::string_view(evidence_record(incident)),
                   Blob{packed});
  }
}

std::string Store::evidence(const Incident& incident) {
  // The readings are read first, or they could expire between the two looks.
  const std::vector<SeriesPoint> points = series(series_of(incident), evidence_range(incident));
  return record(evidence_record(incident)).value_or(to_json(series_of(incident), points, grid_));
}

}  // namespace lacuna::pipeline
