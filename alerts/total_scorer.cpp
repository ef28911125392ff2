#include "alerts/total_scorer.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::alerts {

namespace {

using namespace completion::lanes;
using completion::lane_count;

// No pair is trusted as if it were steadier than this.
constexpr float pair_deviation = 0.1F;
// A pair this many deviations from the others loses half its weight.
constexpr float dissent = 2.F;
constexpr float first_reach = 0.3F;
constexpr std::size_t least_pairs = 4;
// The smallest deviations of a node's total, and of the network's, which follows holidays and clock changes.
constexpr float node_deviation = 0.045F;
constexpr float network_deviation = 0.1F;
// A total noisier than this is ruled by chance, not by the floors above, and needs a wider margin over it.
constexpr float noisy_total = 0.08F;
constexpr float widest_margin = 6.F;
constexpr float total_limit = 3.F;
constexpr float total_gain = 1.95F;
constexpr float total_single_gain = 0.6F;
constexpr float total_long_gain = 0.8F;
// Nodes smaller than this many typical pairs are played down.
constexpr float small_node = 3.F;
constexpr float few_nodes = 24.F;

// One measured pair. The lanes are the step tests.
struct Witness {
  Pair pair;
  float weight = 0;
  Lanes departures{};
  Lanes variances{};
  float error = 0;  // of the forecast, before the shared term had followed the bin

  Lanes departures_for(std::size_t total) const { return total == 0 ? all(error) : departures; }
};

struct Pool {
  Average first;
  Average second;
  float usual = 0;
  float gap_variance = 0;  // summed
  std::size_t pairs = 0;
};

std::vector<Pool> pool(const completion::Model& model, const PairScorer& pairs, std::size_t totals) {
  std::vector<Pool> pools(totals);
  std::vector<Witness> witnesses;
  witnesses.reserve(model.pairs().known().size());
  for (const auto [key, slot] : model.pairs().known()) {
    const PairOutcome& outcome = pairs.outcome(slot);
    const Comparison& bin = model.comparison()[slot / lane_count];
    const std::size_t lane = slot % lane_count;
    if (outcome.seen[lane] == 0) continue;
    const auto by_test = [&](const auto& tests) {
      return Lanes{tests[0][lane], tests[1][lane], tests[2][lane], 0};
    };
    const Witness& witness = witnesses.emplace_back(
        Witness{completion::pair_of(key), std::sqrt(outcome.size[lane]), by_test(outcome.pooled_departures),
                by_test(outcome.core_variances) + pair_deviation * pair_deviation,
                bin.residual[lane] + bin.moved[lane] - bin.level[lane]});
    const Lanes reach = first_reach + dissent * sqrt(witness.variances);
    for (const std::size_t total : totals_of(witness.pair)) {
      pools[total].first.add(clip(witness.departures_for(total), reach), witness.weight / witness.variances,
                             1);
      pools[total].usual += bin.usual[lane];
      pools[total].gap_variance += bin.staleness[lane] * std::min(bin.gap_variance[lane], 0.1F);
      ++pools[total].pairs;
    }
  }
  for (const Witness& witness : witnesses) {
    for (const std::size_t total : totals_of(witness.pair)) {
      const Lanes departures = witness.departures_for(total);
      const Lanes apart = square((departures - pools[total].first.mean) / dissent);
      pools[total].second.add(departures, witness.weight / (witness.variances + apart), 1);
    }
  }
  return pools;
}

Verdict strongest(Lanes scores, Lanes departures) {
  Verdict best;
  for (std::size_t test = 0; test < step_bins.size(); ++test) {
    if (std::abs(scores[test]) <= best.score) continue;
    best = {std::abs(scores[test]), scores[test] < 0 ? -1 : 1, test, std::abs(departures[test])};
  }
  return best;
}

}  // namespace

std::vector<Verdict> TotalScorer::score(const completion::Model& model, const PairScorer& pairs,
                                        std::size_t node_count) {
  scales_.resize(2 * node_count + 1);
  std::vector<Verdict> verdicts(scales_.size());
  const std::vector<Pool> pools = pool(model, pairs, scales_.size());
  const float crowd = crowding(static_cast<float>(node_count) / few_nodes, model.pace().hour);
  const Lanes gains = total_gain / crowd * Lanes{total_single_gain, 1, total_long_gain, 0};
  for (std::size_t total = 0; total < pools.size(); ++total) {
    const Pool& pool = pools[total];
    Lanes departures = pool.second.mean;
    if (total == 0) {
      // The shared term follows the network at once, so its tests are the errors of one bin and of two.
      departures = Lanes{departures[0], (departures[0] + last_network_error_) / 2, 0, 0};
      last_network_error_ = departures[0];
    }
    const float least = total == 0 ? network_deviation : node_deviation;
    const Lanes habit = scales_[total].toward(all(0.01F), 2);
    const Lanes margin = min(max(habit / (noisy_total * noisy_total), 1), widest_margin);
    // After an outage, a node's forecasts are stale together.
    const float stale = pool.gap_variance / static_cast<float>(pool.pairs + 1);
    const Lanes deviation = sqrt(margin * habit + 1 / (pool.second.weight + 1e-6F) + least * least + stale);
    const bool is_broad = pool.pairs >= least_pairs;
    scales_[total].add(square(clip(departures, total_limit * sqrt(habit + 2 * least * least))),
                       all(is_broad ? 1 : 0), keep_scale_);
    if (!is_broad || model.warming_up()) continue;
    const float size = std::min(pool.usual / (small_node * pairs.typical_rate()), 1.F);
    verdicts[total] = strongest(std::pow(size, 0.65F) * gains * departures / deviation, departures);
  }
  return verdicts;
}

}  // namespace lacuna::alerts
