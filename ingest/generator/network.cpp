#include "ingest/generator/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ingest/generator/random.hpp"

namespace lacuna::ingest {
namespace {

// Abilene's median pair carries 10 Mbit/s, and its middle half spans a factor of about ten.
constexpr double median_bytes_per_second = 1.25e6;
constexpr double node_log_spread = 0.9;
constexpr double pair_log_spread = 0.8;

// Each node draws its weekly cycle from these. The swing and the dip are in the logarithm of its traffic.
constexpr UniformRange peak_hours_utc{12, 19};
constexpr UniformRange daily_swings{0.1, 0.35};
constexpr UniformRange weekend_dips{0.1, 0.45};

// The names are in alphabetical order, as a trace reader would number them.
NodeNames make_names(std::size_t nodes) {
  constexpr std::array cities{"ams", "ath", "ber", "bru", "cph", "dub", "fra", "gva",
                              "hel", "lis", "lon", "mad", "mil", "osl", "par", "prg",
                              "rig", "rom", "sof", "sto", "vie", "waw", "zag", "zrh"};
  std::vector<std::string> names;
  names.reserve(nodes);
  const std::size_t digits = std::to_string(nodes).size();
  for (std::size_t node = 0; node < nodes; ++node) {
    names.push_back(nodes <= cities.size() ? cities.at(node * cities.size() / nodes)
                                           : fmt::format("node{:0{}}", node + 1, digits));
  }
  return std::make_shared<const std::vector<std::string>>(std::move(names));
}

// Large nodes have more partners, and are more often chosen as one.
std::vector<Pair> choose_pairs(const std::vector<double>& sizes, std::size_t partners, Random& random) {
  const std::size_t nodes = sizes.size();
  const double mean_size = std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(nodes);
  std::discrete_distribution<std::size_t> by_size(sizes.begin(), sizes.end());
  std::vector<std::size_t> last_chosen_by(nodes, nodes);
  std::vector<Pair> pairs;
  for (std::size_t origin = 0; origin < nodes; ++origin) {
    const double wanted = std::round(static_cast<double>(partners) * (0.5 + 0.5 * sizes[origin] / mean_size));
    const std::size_t count = partners >= nodes ? nodes : std::clamp<std::size_t>(wanted, 1, nodes);
    for (std::size_t chosen = 0; chosen < count; ++chosen) {
      std::size_t destination = count == nodes ? chosen : by_size(random.engine());
      while (last_chosen_by[destination] == origin) destination = (destination + 1) % nodes;
      last_chosen_by[destination] = origin;
      pairs.push_back({static_cast<NodeId>(origin), static_cast<NodeId>(destination)});
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

void rank_and_scale(std::vector<Demand>& demands) {
  std::vector<std::size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{},
                    [&](std::size_t index) { return demands[index].bytes_per_second; });
  const double scale = median_bytes_per_second / demands[order[order.size() / 2]].bytes_per_second;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    Demand& demand = demands[order[rank]];
    demand.bytes_per_second *= scale;
    demand.smallness = (static_cast<double>(rank) + 0.5) / static_cast<double>(order.size());
  }
}

}  // namespace

double WeeklyCycle::at(Timestamp time) const {
  // The second harmonic makes nights short and deep, and days broad.
  constexpr double harmonic_amplitude = 0.25;
  constexpr double harmonic_phase_radians = 0.6;
  // Day 0 was a Thursday, so this lies midway between the peaks of Saturday and Sunday.
  constexpr double mid_weekend_day = 2.5;
  // A high power gives the dip a flat floor, two days wide, and steep sides.
  constexpr int weekend_steepness = 8;

  const double days = to_seconds(time.time_since_epoch()) / to_seconds(std::chrono::days(1)) - peak_hour / 24;
  const double angle = 2 * std::numbers::pi * days;
  const double daily = std::cos(angle) - harmonic_amplitude * std::cos(2 * angle + harmonic_phase_radians);
  const double weekend = 1 / (1 + std::pow(std::remainder(days - mid_weekend_day, 7), weekend_steepness));
  return daily_swing * daily - weekend_dip * weekend;
}

std::optional<std::size_t> GeneratedNetwork::find(Pair pair) const {
  const auto found = std::ranges::lower_bound(demands, pair, {}, &Demand::pair);
  if (found == demands.end() || found->pair != pair) return std::nullopt;
  return found - demands.begin();
}

GeneratedNetwork make_network(const GeneratorOptions& options) {
  Random random(options.seed, Random::Purpose::network);
  GeneratedNetwork network{.names = make_names(options.nodes)};
  std::vector<double> sizes;
  for (std::size_t node = 0; node < options.nodes; ++node) {
    sizes.push_back(std::exp(node_log_spread * random.normal()));
    network.cycles.push_back(
        {random.uniform(peak_hours_utc), random.uniform(daily_swings), random.uniform(weekend_dips)});
  }
  // The gravity model: a pair carries the product of its nodes' sizes, give or take.
  for (const Pair pair : choose_pairs(sizes, options.partners, random)) {
    const double gravity = sizes[index_of(pair.origin)] * sizes[index_of(pair.destination)];
    network.demands.push_back({pair, gravity * std::exp(pair_log_spread * random.normal())});
  }
  rank_and_scale(network.demands);
  return network;
}

}  // namespace lacuna::ingest
