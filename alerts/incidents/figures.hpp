// What an incident says of itself: its totals, severity, worst pairs, talkers and suspects.
#pragma once

#include <span>
#include <vector>

#include "alerts/incidents/tracked_incident.hpp"

namespace lacuna::alerts {

// One of an incident's members in one bin.
struct MemberReading {
  const Member* member = nullptr;
  float observed = 0;
  float expected = 0;  // had nothing happened
  float score = 0;
  bool is_counted = true;  // `observed` was measured, and not estimated
};

// How far the members are from what was expected, in the logarithm and each in its own direction. Large ones
// count for more.
float mean_departure(std::span<const MemberReading> readings);

// Sets the incident's figures from this bin, which is its worst so far.
void set_figures(TrackedIncident& tracked, std::vector<MemberReading> readings, const BinContext& context);

// The same, from its members as they were found.
void set_figures(TrackedIncident& tracked, const BinContext& context);

// The same for an incident in a mesh, from the members that have been probed since it began.
void set_probed_figures(Incident& incident, std::vector<MemberReading> readings, const NodeNames& names);

// Lists the hosts on each side of an incident between groups, from its claims.
void name_groups(TrackedIncident& tracked, const NodeNames& names);

}  // namespace lacuna::alerts
