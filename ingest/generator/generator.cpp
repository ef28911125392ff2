#include "ingest/generator/generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/error.hpp"
#include "ingest/generator/incident_plan.hpp"
#include "ingest/generator/network.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

constexpr double packet_bytes = 800;
constexpr double most_noise = 4;
// A Poisson draw with a larger mean could overflow its integer.
constexpr double most_mean_samples = 1e15;

// Noise is added to the logarithm of a rate. It is a sum of components, each with its own correlation time.
// Their variances follow how far Abilene's largest pairs move in anything from five minutes to three days.
struct NoiseComponent {
  Duration correlation_time;
  double pair_variance = 0;
  double node_variance = 0;  // shared by all that a node sends, and again by all that it receives
  double network_variance = 0;
};
constexpr std::array<NoiseComponent, 3> noise_components{
    {{20min, 0.0065, 0.0004, 0.0001}, {4h, 0.015, 0.002, 0.001}, {72h, 0.05, 0.004, 0.002}}};

// The noise that is new in each bin has this variance in bins of this width. Traffic is self-similar, so the
// variance falls with the width to this power, and not to the power of 1 as independent noise would.
constexpr double white_variance = 0.0022;
constexpr Duration white_variance_bin = 5min;
constexpr double white_variance_exponent = 0.4;

constexpr Duration mean_pair_gap = 2h;
constexpr Duration mean_origin_outage = 1h;

// These two curves are fitted to Abilene. The middle half of its pairs is 1.8 times as noisy as the largest
// quarter. The smallest quarter is 4 times as noisy, and nearly 6 times from one bin to the next.
double noisiness(double smallness) {
  return 0.85 * std::exp(smallness + 0.95 * smallness * smallness);
}
double extra_white_noisiness(double smallness) {
  return 1 + 1.2 * std::pow(smallness, 4);
}

// Many independent series of that noise, each a sum of first-order autoregressions.
class CorrelatedNoise {
 public:
  CorrelatedNoise(std::size_t count, double NoiseComponent::* variance, Duration bin, Random& random)
      : states_(count) {
    for (std::size_t component = 0; component < noise_components.size(); ++component) {
      const double deviation = std::sqrt(noise_components[component].*variance);
      kept_[component] =
          std::exp(-to_seconds(bin) / to_seconds(noise_components[component].correlation_time));
      renewed_[component] = deviation * std::sqrt(1 - kept_[component] * kept_[component]);
      for (auto& state : states_) state[component] = deviation * random.normal();
    }
  }

  double step(std::size_t series, Random& random) {
    double sum = 0;
    for (std::size_t component = 0; component < noise_components.size(); ++component) {
      double& state = states_[series][component];
      state = kept_[component] * state + renewed_[component] * random.normal();
      sum += state;
    }
    return sum;
  }

 private:
  std::array<double, noise_components.size()> kept_{};
  std::array<double, noise_components.size()> renewed_{};
  std::vector<std::array<double, noise_components.size()>> states_;
};

// Many things that are each down for `share` of the time, for about `mean_length` at a stretch.
class Outages {
 public:
  Outages(std::size_t count, double share, Duration mean_length, Duration bin, Random& random)
      : share_(share),
        redrawn_(std::min(to_seconds(bin) / to_seconds(mean_length) / (1 - share), 1.0)),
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

}  // namespace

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
  require(options.start + options.duration <= end_of_time, "the trace must end before the year 10000");
  require(options.noise >= 0 && options.noise <= most_noise,
          fmt::format("noise must be from 0 to {}", most_noise));
  require(options.gaps >= 0 && options.gaps < 1, "gaps must be from 0 to below 1");
  require(options.sampling >= 1, "sampling must be 1 or more");
  require(options.incidents_per_day >= 0, "incidents a day must be 0 or more");
  return options;
}

struct Generator::State {
  explicit State(const GeneratorOptions& given)
      : options(checked(given)),
        grid{options.bin, options.start.time_since_epoch() % options.bin},
        network(make_network(options)),
        plan(plan_incidents(options, network)),
        rates(network.demands.size()) {
    const auto name = [&](NodeId node) { return std::string(name_of(network.names, node)); };
    for (const PlannedIncident& incident : plan) {
      labels.push_back({incident.kind, time_of(incident.first_bin),
                        time_of(incident.first_bin + incident.bins), name(incident.scope.origin),
                        name(incident.scope.destination), incident.factor,
                        incident.kind == IncidentKind::shift ? name(incident.shifted_to) : ""});
    }
    const double narrowing = to_seconds(white_variance_bin) / to_seconds(options.bin);
    const double white = std::sqrt(white_variance * std::pow(narrowing, white_variance_exponent));
    for (const Demand& demand : network.demands) {
      const double scale = options.noise * noisiness(demand.smallness);
      deviations.push_back({scale, scale * white * extra_white_noisiness(demand.smallness)});
    }
  }

  Timestamp time_of(std::int64_t index) const { return options.start + index * options.bin; }

  void draw_rates() {
    const double shared = options.noise * network_noise.step(0, noise_random);
    std::vector<double> sending(options.nodes);
    std::vector<double> receiving(options.nodes);
    for (std::size_t node = 0; node < options.nodes; ++node) {
      const double seasonal = network.cycles[node].at(time_of(bin) + options.bin / 2) / 2;
      sending[node] = shared + seasonal + options.noise * node_noise.step(2 * node, noise_random);
      receiving[node] = seasonal + options.noise * node_noise.step(2 * node + 1, noise_random);
    }
    for (std::size_t index = 0; index < rates.size(); ++index) {
      const auto& [pair, level, smallness] = network.demands[index];
      double own = deviations[index].correlated * pair_noise.step(index, noise_random);
      own += deviations[index].white * noise_random.normal();
      rates[index] =
          level * std::exp(sending[index_of(pair.origin)] + receiving[index_of(pair.destination)] + own);
    }
  }

  const PlannedIncident* active_incident() {
    if (next_incident < plan.size() && bin == plan[next_incident].first_bin + plan[next_incident].bins)
      ++next_incident;
    return next_incident < plan.size() && bin >= plan[next_incident].first_bin ? &plan[next_incident]
                                                                               : nullptr;
  }

  Cell measure(Pair pair, double rate) {
    if (options.sampling == 1) return {pair, std::round(rate)};
    const double quantum = packet_bytes * options.sampling / to_seconds(options.bin);
    const std::int64_t samples = rate > 0 ? std::poisson_distribution<std::int64_t>(std::min(
                                                rate / quantum, most_mean_samples))(sampling_random.engine())
                                          : 0;
    return {pair, std::round(static_cast<double>(samples) * quantum), static_cast<float>(quantum)};
  }

  std::vector<Cell> observe(const PlannedIncident* incident) {
    pair_gaps.step(gap_random);
    outages.step(gap_random);
    std::vector<Cell> cells;
    cells.reserve(rates.size());
    for (std::size_t index = 0; index < rates.size(); ++index) {
      const Pair pair = network.demands[index].pair;
      const bool lost = gap_random.chance(gap_share);
      const bool down = pair_gaps.is_down(index) || outages.is_down(index_of(pair.origin));
      // A label on something that nobody could have seen would be of no use.
      const bool must_show =
          incident != nullptr && incident->covers(pair) && incident->scope.origin != any_node;
      if (!lost && (!down || must_show)) cells.push_back(measure(pair, rates[index]));
    }
    return cells;
  }

  struct Deviations {
    double correlated = 0;
    double white = 0;
  };

  GeneratorOptions options;
  BinGrid grid;
  GeneratedNetwork network;
  std::vector<PlannedIncident> plan;
  std::vector<PlantedIncident> labels;
  std::vector<Deviations> deviations;
  std::vector<double> rates;

  Random noise_random{options.seed, Random::Purpose::noise};
  Random gap_random{options.seed, Random::Purpose::gaps};
  Random sampling_random{options.seed, Random::Purpose::sampling};
  CorrelatedNoise pair_noise{rates.size(), &NoiseComponent::pair_variance, options.bin, noise_random};
  CorrelatedNoise node_noise{2 * options.nodes, &NoiseComponent::node_variance, options.bin, noise_random};
  CorrelatedNoise network_noise{1, &NoiseComponent::network_variance, options.bin, noise_random};
  // Lone values, gaps in a pair and outages of an origin each take the same share.
  double gap_share = 1 - std::cbrt(1 - options.gaps);
  Outages pair_gaps{rates.size(), gap_share, mean_pair_gap, options.bin, gap_random};
  Outages outages{options.nodes, gap_share, mean_origin_outage, options.bin, gap_random};

  std::int64_t bins = options.duration / options.bin;
  std::int64_t bin = 0;
  std::size_t next_incident = 0;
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
  const PlannedIncident* incident = state.active_incident();
  if (incident != nullptr) incident->apply(state.bin, state.network, state.rates);
  ClosedBin bin{.index = state.grid.bin_of(state.time_of(state.bin)), .nodes = state.network.names};
  if (std::vector<Cell> cells = state.observe(incident); !cells.empty()) {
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

// The generator's names need no escaping, and Boost.JSON would write each factor with an exponent.
std::string to_json(const PlantedIncident& incident) {
  return fmt::format(
      R"({{"kind":"{}","start":"{}","end":"{}","origin":"{}","destination":"{}","{}":{:.3g}{}}})",
      name_of(incident.kind), format_time(incident.start), format_time(incident.end), incident.origin,
      incident.destination, incident.added > 0 ? "added" : "factor",
      incident.added > 0 ? incident.added : incident.factor,
      incident.shifted_to.empty() ? "" : fmt::format(R"(,"shifted_to":"{}")", incident.shifted_to));
}

}  // namespace lacuna::ingest
