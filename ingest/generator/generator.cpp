#include "ingest/generator/generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/error.hpp"
#include "ingest/generator/network.hpp"
#include "ingest/generator/planting.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

constexpr double packet_bytes = 800;

// Noise is added to the logarithm of a rate, as a sum of processes that each forget at their own pace.
// Their sizes follow how far Abilene's largest pairs move in anything from five minutes to three days.
struct Pace {
  Duration memory;
  double pair_variance = 0;
  double node_variance = 0;  // shared by all that a node sends, and again by all that it receives
  double network_variance = 0;
};
constexpr std::array<Pace, 3> paces{
    {{20min, 0.0065, 0.0004, 0.0001}, {4h, 0.015, 0.002, 0.001}, {72h, 0.05, 0.004, 0.002}}};
constexpr double white_variance_at_five_minutes = 0.0022;

// Against the largest quarter of Abilene's pairs, its middle half is 1.8 times as noisy, and its smallest
// quarter 4 times, or nearly 6 from one bin to the next.
double noisiness(double smallness) {
  return 0.85 * std::exp(smallness + 0.95 * smallness * smallness);
}
double extra_white_noisiness(double smallness) {
  return 1 + 1.2 * std::pow(smallness, 4);
}

// Many independent series of that noise, each a sum of first-order autoregressions.
class Wander {
 public:
  Wander(std::size_t count, double Pace::* variance, Duration bin, Random& random) : states_(count) {
    for (std::size_t pace = 0; pace < paces.size(); ++pace) {
      const double deviation = std::sqrt(paces[pace].*variance);
      kept_[pace] = std::exp(-to_seconds(bin) / to_seconds(paces[pace].memory));
      renewed_[pace] = deviation * std::sqrt(1 - kept_[pace] * kept_[pace]);
      for (auto& state : states_) state[pace] = deviation * random.normal();
    }
  }

  double step(std::size_t series, Random& random) {
    double sum = 0;
    for (std::size_t pace = 0; pace < paces.size(); ++pace) {
      double& state = states_[series][pace];
      state = kept_[pace] * state + renewed_[pace] * random.normal();
      sum += state;
    }
    return sum;
  }

 private:
  std::array<double, paces.size()> kept_{};
  std::array<double, paces.size()> renewed_{};
  std::vector<std::array<double, paces.size()>> states_;
};

// Many things that are each down for `share` of the time, in spells of about `spell`.
class Spells {
 public:
  Spells(std::size_t count, double share, Duration spell, Duration bin, Random& random)
      : share_(share),
        redrawn_(std::min(to_seconds(bin) / to_seconds(spell) / (1 - share), 1.0)),
        down_(count) {
    for (std::size_t index = 0; index < count; ++index) down_[index] = random.chance(share_);
  }

  void step(Random& random) {
    for (std::uint8_t& down : down_) {
      if (random.chance(redrawn_)) down = random.chance(share_);
    }
  }
  bool is_down(std::size_t index) const { return down_[index] != 0; }

 private:
  double share_;
  double redrawn_;
  std::vector<std::uint8_t> down_;
};

GeneratorOptions checked(const GeneratorOptions& options) {
  const TraceLimits limits;
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw Error(std::string(rule));
  };
  require(options.nodes >= 2 && options.nodes <= limits.nodes,
          fmt::format("nodes must be from 2 to {}", limits.nodes));
  require(options.partners >= 1 && options.nodes * std::min(options.partners, options.nodes) <= limits.pairs,
          fmt::format("nodes times partners must be from 1 to {}", limits.pairs));
  require(options.bin >= 1s && options.duration >= options.bin, "the duration must hold a bin of 1s or more");
  require(options.start + options.duration <= std::chrono::sys_days(std::chrono::year(10000) / 1 / 1),
          "the trace must end before the year 10000");
  require(options.noise >= 0 && options.noise <= 4, "noise must be from 0 to 4");
  require(options.gaps >= 0 && options.gaps < 1, "gaps must be from 0 to below 1");
  require(options.sampling >= 1, "sampling must be 1 or more");
  require(options.incidents_per_day >= 0, "incidents a day must be 0 or more");
  return options;
}

}  // namespace

struct Generator::State {
  explicit State(const GeneratorOptions& given)
      : options(checked(given)),
        grid{options.bin, options.start.time_since_epoch() % options.bin},
        network(make_network(options)),
        plants(plan_incidents(options, network)),
        rates(network.demands.size()) {
    const auto name = [&](NodeId node) { return std::string(name_of(network.names, node)); };
    for (const Plant& plant : plants) {
      labels.push_back({plant.kind, time_of(plant.first_bin), time_of(plant.first_bin + plant.bins),
                        name(plant.scope.origin), name(plant.scope.destination), plant.factor,
                        plant.kind == IncidentKind::shift ? name(plant.shifted_to) : ""});
    }
    // Traffic is self-similar: wider bins smooth it more slowly than they would independent noise.
    const double white =
        std::sqrt(white_variance_at_five_minutes * std::pow(300 / to_seconds(options.bin), 0.4));
    for (const Demand& demand : network.demands) {
      const double scale = options.noise * noisiness(demand.smallness);
      deviations.push_back({scale, scale * white * extra_white_noisiness(demand.smallness)});
    }
  }

  Timestamp time_of(std::int64_t index) const { return options.start + index * options.bin; }

  void draw_rates() {
    const double shared = options.noise * network_wander.step(0, noise_random);
    std::vector<double> sending(options.nodes);
    std::vector<double> receiving(options.nodes);
    for (std::size_t node = 0; node < options.nodes; ++node) {
      const double habit = network.habits[node].at(time_of(bin) + options.bin / 2) / 2;
      sending[node] = shared + habit + options.noise * node_wander.step(2 * node, noise_random);
      receiving[node] = habit + options.noise * node_wander.step(2 * node + 1, noise_random);
    }
    for (std::size_t index = 0; index < rates.size(); ++index) {
      const auto& [pair, level, smallness] = network.demands[index];
      double own = deviations[index].wander * pair_wander.step(index, noise_random);
      own += deviations[index].white * noise_random.normal();
      rates[index] =
          level * std::exp(sending[index_of(pair.origin)] + receiving[index_of(pair.destination)] + own);
    }
  }

  const Plant* active_plant() {
    if (next_plant < plants.size() && bin == plants[next_plant].first_bin + plants[next_plant].bins)
      ++next_plant;
    return next_plant < plants.size() && bin >= plants[next_plant].first_bin ? &plants[next_plant] : nullptr;
  }

  Cell measure(Pair pair, double rate) {
    if (options.sampling == 1) return {pair, std::round(rate)};
    const double quantum = packet_bytes * options.sampling / to_seconds(options.bin);
    const std::int64_t samples = rate > 0 ? std::poisson_distribution<std::int64_t>(
                                                std::min(rate / quantum, 1e15))(sampling_random.engine())
                                          : 0;
    return {pair, std::round(static_cast<double>(samples) * quantum), static_cast<float>(quantum)};
  }

  std::vector<Cell> observe(const Plant* plant) {
    pair_gaps.step(gap_random);
    outages.step(gap_random);
    std::vector<Cell> cells;
    cells.reserve(rates.size());
    for (std::size_t index = 0; index < rates.size(); ++index) {
      const Pair pair = network.demands[index].pair;
      const bool lost = gap_random.chance(gap_share);
      const bool down = pair_gaps.is_down(index) || outages.is_down(index_of(pair.origin));
      // A label on something that nobody could have seen would be of no use.
      const bool must_show = plant != nullptr && plant->covers(pair) && plant->scope.origin != any_node;
      if (!lost && (!down || must_show)) cells.push_back(measure(pair, rates[index]));
    }
    return cells;
  }

  struct Deviations {
    double wander = 0;
    double white = 0;
  };

  GeneratorOptions options;
  BinGrid grid;
  Network network;
  std::vector<Plant> plants;
  std::vector<PlantedIncident> labels;
  std::vector<Deviations> deviations;
  std::vector<double> rates;

  Random noise_random{options.seed, Random::Purpose::noise};
  Random gap_random{options.seed, Random::Purpose::gaps};
  Random sampling_random{options.seed, Random::Purpose::sampling};
  Wander pair_wander{rates.size(), &Pace::pair_variance, options.bin, noise_random};
  Wander node_wander{2 * options.nodes, &Pace::node_variance, options.bin, noise_random};
  Wander network_wander{1, &Pace::network_variance, options.bin, noise_random};
  // Lone values, gaps in a pair and outages of an origin each take the same share.
  double gap_share = 1 - std::cbrt(1 - options.gaps);
  Spells pair_gaps{rates.size(), gap_share, 2h, options.bin, gap_random};
  Spells outages{options.nodes, gap_share, 1h, options.bin, gap_random};

  std::int64_t bins = options.duration / options.bin;
  std::int64_t bin = 0;
  std::size_t next_plant = 0;
};

Generator::Generator(const GeneratorOptions& options) : state_(std::make_unique<State>(options)) {}

Generator::~Generator() = default;

BinGrid Generator::grid() const {
  return state_->grid;
}

std::optional<ClosedBin> Generator::next() {
  State& state = *state_;
  if (state.bin == state.bins) return std::nullopt;
  state.draw_rates();
  const Plant* plant = state.active_plant();
  if (plant != nullptr) plant->apply(state.bin, state.network, state.rates);
  ClosedBin bin{.index = state.grid.bin_of(state.time_of(state.bin)), .nodes = state.network.names};
  if (std::vector<Cell> cells = state.observe(plant); !cells.empty()) {
    bin.matrices.push_back({Measure::value, std::move(cells)});
  }
  ++state.bin;
  return bin;
}

double Generator::progress() const {
  return static_cast<double>(state_->bin) / static_cast<double>(state_->bins);
}

std::span<const PlantedIncident> Generator::incidents() const {
  return state_->labels;
}

// The generator's names need no escaping.
std::string to_json(const PlantedIncident& incident) {
  return fmt::format(
      R"({{"kind":"{}","start":"{}","end":"{}","origin":"{}","destination":"{}","factor":{:.3g}{}}})",
      name_of(incident.kind), format_time(incident.start), format_time(incident.end), incident.origin,
      incident.destination, incident.factor,
      incident.shifted_to.empty() ? "" : fmt::format(R"(,"shifted_to":"{}")", incident.shifted_to));
}

}  // namespace lacuna::ingest
