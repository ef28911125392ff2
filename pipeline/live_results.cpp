#include "pipeline/live_results.hpp"

namespace lacuna::pipeline {

void LiveResults::update(std::shared_ptr<const BinReport> report, double analysis_seconds) {
  const std::scoped_lock lock(mutex_);
  follow(report->events);
  view_.report.swap(report);  // the old one is freed outside the lock
  ++view_.bins;
  view_.analysis_seconds += analysis_seconds;
}

void LiveResults::update(std::span<const IncidentEvent> events) {
  const std::scoped_lock lock(mutex_);
  follow(events);
}

void LiveResults::update(std::shared_ptr<const MaintenancePlan> maintenance) {
  const std::scoped_lock lock(mutex_);
  view_.maintenance = std::move(maintenance);
}

LiveView LiveResults::view() const {
  const std::scoped_lock lock(mutex_);
  LiveView view = view_;
  for (const auto& [id, incident] : open_) view.open_incidents.push_back(incident);
  return view;
}

void LiveResults::follow(std::span<const IncidentEvent> events) {
  for (const auto& [change, incident] : events) {
    if (change == IncidentEvent::Change::opened)
      ++view_.incidents_raised.at(static_cast<std::size_t>(incident.kind));
    if (change == IncidentEvent::Change::resolved) {
      open_.erase(incident.id);
    } else {
      open_.insert_or_assign(incident.id, incident);
    }
  }
}

}  // namespace lacuna::pipeline
