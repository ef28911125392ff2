#include "pipeline/board.hpp"

namespace lacuna::pipeline {

void Board::post(std::shared_ptr<const BinReport> report, double analysis_seconds) {
  const std::scoped_lock lock(mutex_);
  note(report->incidents);
  standing_.report.swap(report);  // the old one is freed outside the lock
  ++standing_.bins;
  standing_.analysis_seconds += analysis_seconds;
}

void Board::post(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  note(incidents);
}

void Board::resume(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const Incident& incident : incidents) open_.insert_or_assign(incident.id, incident);
}

void Board::post(std::shared_ptr<const MaintenancePlan> maintenance) {
  const std::scoped_lock lock(mutex_);
  standing_.maintenance = std::move(maintenance);
}

Standing Board::standing() const {
  const std::scoped_lock lock(mutex_);
  Standing standing = standing_;
  for (const auto& [id, incident] : open_) standing.open_incidents.push_back(incident);
  return standing;
}

void Board::note(std::span<const Incident> incidents) {
  for (const Incident& incident : incidents) {
    const bool is_new = open_.insert_or_assign(incident.id, incident).second;
    if (is_new) ++standing_.incidents_raised.at(static_cast<std::size_t>(incident.kind));
    if (incident.end) open_.erase(incident.id);
  }
}

}  // namespace lacuna::pipeline
