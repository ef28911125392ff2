// When the generator's incidents happen, and what they do to the traffic.
#pragma once

#include <span>
#include <vector>

#include "ingest/generator/generator.hpp"
#include "ingest/generator/network.hpp"

namespace lacuna::ingest {

struct Plant {
  IncidentKind kind = IncidentKind::surge;
  std::int64_t first_bin = 0;  // counted from the start of the trace
  std::int64_t bins = 0;
  Pair scope;
  double factor = 1;
  NodeId shifted_to = any_node;

  bool covers(Pair pair) const;

  // `rates` has one for each of the network's demands.
  void apply(std::int64_t bin, const Network& network, std::span<double> rates) const;
};

// In order of time, with every kind used once before any is used again.
std::vector<Plant> plan_incidents(const GeneratorOptions& options, const Network& network);

}  // namespace lacuna::ingest
