#include "ingest/generator/planting.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

// Among the largest quarter of the pairs: on the others, noise is as large as an incident.
std::vector<Pair> large_pairs(const Network& network) {
  std::vector<Pair> pairs;
  for (const Demand& demand : network.demands) {
    if (demand.smallness <= 0.25) pairs.push_back(demand.pair);
  }
  return pairs;
}

// The other destination that can take over most of this one's traffic for its size.
NodeId shift_target(const Network& network, NodeId from) {
  std::vector<double> movable(network.habits.size());
  for (const Demand& demand : network.demands) {
    if (const auto source = network.find({demand.pair.origin, from})) {
      movable[index_of(demand.pair.destination)] +=
          std::min(network.demands[*source].bytes_per_second, demand.bytes_per_second);
    }
  }
  movable[index_of(from)] = -1;
  return static_cast<NodeId>(std::ranges::max_element(movable) - movable.begin());
}

Plant shape(IncidentKind kind, Pair pair, const Network& network, Random& random) {
  Plant plant{.kind = kind, .scope = pair};
  switch (kind) {
    case IncidentKind::surge:
    case IncidentKind::ramp:
      plant.factor = random.uniform(4, 8);
      break;
    case IncidentKind::drop:
      plant.factor = random.uniform(0.05, 0.25);
      break;
    case IncidentKind::black_hole:
      plant.factor = 0;
      break;
    case IncidentKind::fan_in:
    case IncidentKind::fan_out:
      (kind == IncidentKind::fan_in ? plant.scope.origin : plant.scope.destination) = any_node;
      plant.factor = random.uniform(2, 4);
      break;
    case IncidentKind::shift:
      plant.scope.origin = any_node;
      plant.factor = random.uniform(0.25, 0.55);
      plant.shifted_to = shift_target(network, pair.destination);
      break;
    case IncidentKind::network_wide:
      plant.scope = {any_node, any_node};
      plant.factor = std::pow(random.uniform(1.8, 2.8), random.chance(0.5) ? 1 : -1);
      break;
  }
  return plant;
}

}  // namespace

bool Plant::covers(Pair pair) const {
  return (scope.origin == any_node || scope.origin == pair.origin) &&
         (scope.destination == any_node || scope.destination == pair.destination);
}

void Plant::apply(std::int64_t bin, const Network& network, std::span<double> rates) const {
  const double climbed = static_cast<double>(bin - first_bin + 1) / static_cast<double>(bins);
  const double now = kind == IncidentKind::ramp ? 1 + (factor - 1) * climbed : factor;
  for (std::size_t index = 0; index < rates.size(); ++index) {
    const Pair pair = network.demands[index].pair;
    if (!covers(pair)) continue;
    if (kind == IncidentKind::shift) {
      const auto gainer = network.find({pair.origin, shifted_to});
      if (!gainer) continue;
      rates[*gainer] += (1 - now) * rates[index];
    }
    rates[index] *= now;
  }
}

std::vector<Plant> plan_incidents(const GeneratorOptions& options, const Network& network) {
  constexpr double most_incidents = 1e6;
  const std::int64_t calm_bins =
      options.calm.value_or(std::min<Duration>(options.duration / 2, 168h)) / options.bin;
  const std::int64_t open_bins = std::max<std::int64_t>(options.duration / options.bin - calm_bins, 0);
  const double count = std::round(options.incidents_per_day * to_seconds(open_bins * options.bin) / 86400);
  if (count == 0) return {};
  // Each has a slot of its own, and leaves the first quarter and the last bin of it quiet.
  const auto slot_bins = static_cast<std::int64_t>(static_cast<double>(open_bins) / count);
  if (slot_bins < 4 || count > most_incidents) {
    throw Error("too many incidents: each needs four bins, and there can be a million at most");
  }
  Random random(options.seed, Random::Purpose::incidents);
  const std::vector<Pair> pairs = large_pairs(network);
  auto kinds = incident_kinds;
  std::vector<Plant> plants;
  for (std::int64_t slot = 0; slot < static_cast<std::int64_t>(count); ++slot) {
    if (slot % kinds.size() == 0) std::ranges::shuffle(kinds, random.engine());
    const Pair pair = pairs[random.engine()() % pairs.size()];
    Plant& plant = plants.emplace_back(shape(kinds.at(slot % kinds.size()), pair, network, random));
    const double hours = plant.kind == IncidentKind::ramp ? random.uniform(2, 4) : random.uniform(0.5, 1.5);
    plant.bins = std::min(std::max<std::int64_t>(hours * 3600 / to_seconds(options.bin), 3), slot_bins / 2);
    const std::int64_t leeway = slot_bins - slot_bins / 4 - plant.bins;
    plant.first_bin = calm_bins + slot * slot_bins + slot_bins / 4 + random.engine()() % leeway;
  }
  return plants;
}

}  // namespace lacuna::ingest
