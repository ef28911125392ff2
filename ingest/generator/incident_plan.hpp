// When the generator's incidents happen, and what they do to the traffic.
#pragma once

#include <span>
#include <vector>

#include "ingest/generator/generator.hpp"
#include "ingest/generator/network.hpp"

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

// The incidents are in order of time, and every kind is used once before any is used again.
std::vector<PlannedIncident> plan_incidents(const GeneratorOptions& options, const GeneratedNetwork& network);

}  // namespace lacuna::ingest
