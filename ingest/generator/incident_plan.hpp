// When the generator's incidents happen, and what they do to the traffic.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "ingest/generator/generator.hpp"
#include "ingest/generator/network.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {

struct PlannedIncident {
  IncidentKind kind = IncidentKind::surge;
  std::int64_t first_bin = 0;  // counted from the start of the trace
  std::int64_t bins = 0;
  Pair scope;
  double factor = 1;
  NodeId shifted_to = any_node;

  bool covers(Pair pair) const;

  // `rates` has an element for each of the network's demands.
  void apply(std::int64_t bin, const GeneratedNetwork& network, std::span<double> rates) const;
};

inline constexpr std::array traffic_incident_kinds{
    IncidentKind::surge,  IncidentKind::drop,    IncidentKind::black_hole, IncidentKind::ramp,
    IncidentKind::fan_in, IncidentKind::fan_out, IncidentKind::shift,      IncidentKind::network_wide};

// Calls `draw` with 0, 1 and so on for as many incidents as the options ask for, and gives each a time of its
// own.
std::vector<PlannedIncident> spread_over_time(const GeneratorOptions& options, Random& random,
                                              const std::function<PlannedIncident(std::size_t)>& draw);

// The incidents are in order of time, and every kind is used once before any is used again.
std::vector<PlannedIncident> plan_incidents(const GeneratorOptions& options, const GeneratedNetwork& network);

}  // namespace lacuna::ingest
