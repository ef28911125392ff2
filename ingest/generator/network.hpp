// The generator's network: who talks to whom, how much, and at what hours.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/node.hpp"
#include "ingest/generator/generator.hpp"

namespace lacuna::ingest {

// How a node's traffic follows the time of day and the day of the week.
struct WeeklyCycle {
  double peak_hour = 0;  // UTC
  double daily_swing = 0;
  double weekend_dip = 0;

  // The logarithm of a factor on the node's traffic.
  double at(Timestamp time) const;
};

struct Demand {
  Pair pair;
  double bytes_per_second = 0;
  double smallness = 0;  // its rank, from near 0 for the largest to near 1 for the smallest
};

struct GeneratedNetwork {
  NodeNames names;
  std::vector<WeeklyCycle> cycles;
  std::vector<Demand> demands;  // ascending by pair

  std::optional<std::size_t> find(Pair pair) const;
};

GeneratedNetwork make_network(const GeneratorOptions& options);

}  // namespace lacuna::ingest
