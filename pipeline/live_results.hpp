#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/incident.hpp"
#include "pipeline/maintenance.hpp"
#include "pipeline/report.hpp"

namespace lacuna::pipeline {

// The analyser's results at one moment.
struct LiveView {
  std::shared_ptr<const BinReport> report;  // the newest; null before the first
  std::shared_ptr<const MaintenancePlan> maintenance = std::make_shared<MaintenancePlan>();
  std::vector<Incident> open_incidents;
  std::array<std::uint64_t, incident_kinds.size()> incidents_raised{};  // by kind when fired
  std::uint64_t bins = 0;
  double analysis_seconds = 0;  // spent on all of them
};

// The analyser updates these, and other threads read them without waiting for it.
class LiveResults {
 public:
  void update(std::shared_ptr<const BinReport> report, double analysis_seconds);
  void update(std::span<const IncidentEvent> events);  // from between bins
  void update(std::shared_ptr<const MaintenancePlan> maintenance);

  LiveView view() const;

 private:
  void follow(std::span<const IncidentEvent> events);

  mutable std::mutex mutex_;
  LiveView view_;  // but for its open incidents
  std::map<std::uint64_t, Incident> open_;
};

}  // namespace lacuna::pipeline
