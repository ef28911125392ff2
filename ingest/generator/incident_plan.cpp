#include "ingest/generator/incident_plan.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/error.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

// Incidents strike only this share of the pairs, the largest. On the others, noise is as large as an
// incident.
constexpr double large_pair_share = 0.25;

// The factors by which incidents multiply the traffic in their scope.
constexpr UniformRange surge_factors{4, 8};
constexpr UniformRange drop_factors{0.05, 0.25};
constexpr UniformRange fan_factors{2, 4};
constexpr UniformRange shift_factors{0.25, 0.55};
constexpr UniformRange network_wide_factors{1.8, 2.8};

constexpr UniformRange ramp_hours{2, 4};
constexpr UniformRange other_hours{0.5, 1.5};
constexpr std::int64_t least_incident_bins = 3;
constexpr std::int64_t least_slot_bins = 4;
constexpr double most_incidents = 1e6;
constexpr Duration most_default_calm = std::chrono::weeks(1);

std::vector<Pair> large_pairs(const GeneratedNetwork& network) {
  std::vector<Pair> pairs;
  for (const Demand& demand : network.demands) {
    if (demand.smallness <= large_pair_share) pairs.push_back(demand.pair);
  }
  return pairs;
}

// Finds the other destination that can take over most of this one's traffic for its size.
NodeId shift_target(const GeneratedNetwork& network, NodeId from) {
  std::vector<double> movable(network.cycles.size());
  for (const Demand& demand : network.demands) {
    if (const auto source = network.find({demand.pair.origin, from})) {
      movable[index_of(demand.pair.destination)] +=
          std::min(network.demands[*source].bytes_per_second, demand.bytes_per_second);
    }
  }
  movable[index_of(from)] = -1;
  return static_cast<NodeId>(std::ranges::max_element(movable) - movable.begin());
}

PlannedIncident draw_incident(IncidentKind kind, Pair pair, const GeneratedNetwork& network, Random& random) {
  PlannedIncident incident{.kind = kind, .scope = pair};
  switch (kind) {
    case IncidentKind::surge:
    case IncidentKind::ramp:
      incident.factor = random.uniform(surge_factors);
      break;
    case IncidentKind::drop:
      incident.factor = random.uniform(drop_factors);
      break;
    case IncidentKind::black_hole:
      incident.factor = 0;
      break;
    case IncidentKind::fan_in:
    case IncidentKind::fan_out:
      (kind == IncidentKind::fan_in ? incident.scope.origin : incident.scope.destination) = any_node;
      incident.factor = random.uniform(fan_factors);
      break;
    case IncidentKind::shift:
      incident.scope.origin = any_node;
      incident.factor = random.uniform(shift_factors);
      incident.shifted_to = shift_target(network, pair.destination);
      break;
    case IncidentKind::network_wide:
      incident.scope = {any_node, any_node};
      incident.factor = std::pow(random.uniform(network_wide_factors), random.chance(0.5) ? 1 : -1);
      break;
    default:
      throw std::logic_error("not a kind of traffic incident");
  }
  return incident;
}

}  // namespace

bool PlannedIncident::covers(Pair pair) const {
  return (scope.origin == any_node || scope.origin == pair.origin) &&
         (scope.destination == any_node || scope.destination == pair.destination);
}

void PlannedIncident::apply(std::int64_t bin, const GeneratedNetwork& network,
                            std::span<double> rates) const {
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

std::vector<PlannedIncident> spread_over_time(const GeneratorOptions& options, Random& random,
                                              const std::function<PlannedIncident(std::size_t)>& draw) {
  const std::int64_t calm_bins =
      options.calm.value_or(std::min<Duration>(options.duration / 2, most_default_calm)) / options.bin;
  const std::int64_t open_bins = std::max<std::int64_t>(options.duration / options.bin - calm_bins, 0);
  const double count =
      std::round(options.incidents_per_day * to_seconds(open_bins * options.bin) / to_seconds(24h));
  if (count == 0) return {};
  // Each incident has a slot of its own, and leaves the first quarter and the last bin of it quiet.
  const auto slot_bins = static_cast<std::int64_t>(static_cast<double>(open_bins) / count);
  if (slot_bins < least_slot_bins || count > most_incidents) {
    throw Error("too many incidents: each needs four bins, and there can be a million at most");
  }
  std::vector<PlannedIncident> plan;
  for (std::int64_t slot = 0; slot < static_cast<std::int64_t>(count); ++slot) {
    PlannedIncident& incident = plan.emplace_back(draw(slot));
    const double hours = random.uniform(incident.kind == IncidentKind::ramp ? ramp_hours : other_hours);
    incident.bins = std::min(
        std::max<std::int64_t>(hours * to_seconds(1h) / to_seconds(options.bin), least_incident_bins),
        slot_bins / 2);
    const std::int64_t leeway = slot_bins - slot_bins / 4 - incident.bins;
    incident.first_bin = calm_bins + slot * slot_bins + slot_bins / 4 + random.engine()() % leeway;
  }
  return plan;
}

std::vector<PlannedIncident> plan_incidents(const GeneratorOptions& options,
                                            const GeneratedNetwork& network) {
  Random random(options.seed, Random::Purpose::incidents);
  const std::vector<Pair> pairs = large_pairs(network);
  auto kinds = traffic_incident_kinds;
  return spread_over_time(options, random, [&](std::size_t slot) {
    if (slot % kinds.size() == 0) std::ranges::shuffle(kinds, random.engine());
    const Pair pair = pairs[random.engine()() % pairs.size()];
    return draw_incident(kinds.at(slot % kinds.size()), pair, network, random);
  });
}

}  // namespace lacuna::ingest
