#include "alerts/incidents/false_alarms.hpp"

#include <cmath>
#include <tuple>

namespace lacuna::alerts {

namespace {

// An incident is much larger if it is this many times as far from what was expected. Traffic is judged as a
// ratio, which says nothing of a pair that is idle, so its difference is held to the second figure.
constexpr double false_alarm_leeway = 1.5;
constexpr double false_alarm_amount_leeway = 3;

auto identity_of(const Incident& incident) {
  return std::tuple(std::tie(incident.origin, incident.destination, incident.address, incident.groups,
                             incident.measure->family),
                    incident.observed > incident.expected, incident.kind == IncidentKind::silence);
}

}  // namespace

bool is_like(const Incident& false_alarm, const Incident& incident) {
  if (identity_of(false_alarm) != identity_of(incident)) return false;
  if (incident.kind == IncidentKind::silence) return true;
  const double amount = std::abs(incident.observed - incident.expected);
  const double false_amount = std::abs(false_alarm.observed - false_alarm.expected);
  if (incident.measure->kind != MeasureKind::traffic) return amount <= false_alarm_leeway * false_amount;
  const bool is_same_measure = incident.measure == false_alarm.measure;
  if (is_same_measure ? amount > false_alarm_amount_leeway * false_amount : false_alarm.expected <= 0)
    return false;
  // The two ratios of observed to expected, over one denominator.
  const double ratio = incident.observed * false_alarm.expected;
  const double false_ratio = false_alarm.observed * incident.expected;
  return incident.observed > incident.expected ? ratio <= false_alarm_leeway * false_ratio
                                               : false_alarm_leeway * ratio >= false_ratio;
}

}  // namespace lacuna::alerts
