// Turns findings into incidents, follows each against what was expected before it began, and resolves it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "alerts/incidents/suppressed.hpp"
#include "alerts/incidents/tracked_incident.hpp"
#include "core/forecast.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

// Findings beyond this many open incidents raise none.
inline constexpr std::size_t max_open_incidents = 1000;

// All that a tracker remembers.
struct TrackedIncidents {
  std::vector<TrackedIncident> open;   // ascending by id
  std::vector<TrackedIncident> ended;  // in the last hours, or as a new normal in the last window
  std::uint64_t last_id = 0;
};

// One tracker serves all measures, so that what shows in bytes and in packets is one incident.
class Tracker {
 public:
  Tracker(BinGrid grid, const TimeScales& scales) : grid_(grid), scales_(scales) {}

  // Opens an incident, unless an open one already answers for the finding or can grow to.
  void raise(Finding finding, const BinContext& context);

  // Updates this measure's incidents from a closed bin, and resolves those that are over. Scores are by slot.
  // Returns the pairs that had become a new normal, and are now back at the old one.
  std::vector<Pair> follow(const ForecastFrame& frame, std::span<const SeriesScore> scores,
                           const BinContext& context);

  // These two serve a detector that works out its incidents' figures itself. The first opens one at the
  // finding's scope and start, and returns null at the limit. The second resolves those for which `goes_on`
  // returns false. It visits the incidents of `own_kind` or, with none, those that follow the forecast.
  TrackedIncident* open_new(const Finding& finding, const BinContext& context);
  void follow_each(Measure measure, const std::function<bool(TrackedIncident&)>& goes_on,
                   std::optional<IncidentKind> own_kind = {});

  // An open incident that has been announced, or null.
  TrackedIncident* find(std::uint64_t id);

  // Resolves an open incident, and takes its traffic for the new normal until it goes back.
  void accept(std::uint64_t id, BinIndex end);

  // Open incidents are labelled again. The policies must outlive their use.
  void set_policies(const Policies& policies);
  void set_false_alarms(std::vector<Incident> false_alarms) { false_alarms_ = std::move(false_alarms); }

  // Resolves the incidents that `chosen` accepts, with this bin as their end.
  void resolve_if(BinIndex end, const std::function<bool(const TrackedIncident&)>& chosen);

  // What has happened since the last call, with an event for every open incident. Ascending by id.
  std::vector<IncidentEvent> take_events();

  const TrackedIncidents& incidents() const { return incidents_; }

  // Takes over incidents that have been announced before. Later ones are numbered after their `last_id`.
  void resume(TrackedIncidents earlier);

  Suppressed suppressed;

 private:
  bool is_young(const TrackedIncident& tracked, const BinContext& context) const;
  bool is_rebound(const Finding& finding, const BinContext& context) const;
  bool is_over(const TrackedIncident& tracked, BinIndex bin) const;
  TrackedIncident* find_open(const BinContext& context,
                             const std::function<bool(const TrackedIncident&)>& chosen);

  std::vector<Pair> follow_lasting(const ForecastFrame& frame, std::span<const SeriesScore> scores,
                                   const BinContext& context);
  void remember(const TrackedIncident& tracked, bool is_lasting);
  void announce(TrackedIncident& tracked);
  void resolve(TrackedIncident& tracked, Timestamp end);

  BinGrid grid_;
  TimeScales scales_;
  TrackedIncidents incidents_;
  std::vector<IncidentEvent> events_;
  const Policies* policies_ = nullptr;
  std::vector<Incident> false_alarms_;
};

}  // namespace lacuna::alerts
