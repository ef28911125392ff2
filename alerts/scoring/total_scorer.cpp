#include "alerts/scoring/total_scorer.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::alerts {

namespace {

using namespace lanes;

constexpr struct TotalTuning {
  // No pair is trusted as if it were steadier than this, in the logarithm.
  float pair_deviation = 0.1F;
  // A pair this many deviations from the others loses half its weight. In the first mean, from which that is
  // judged, departures are clipped there and this much further.
  float outlier_deviations = 2.F;
  float first_reach = 0.3F;
  // A node's departure from the network counts up to this many times its own move.
  float own_move_ratio = 2.F;
  float least_precision = 1e-6F;
  // The most that one pair's gap adds to a total's variance.
  float most_gap_variance = 0.1F;
  // The smallest deviations of a node's total, and of the network's, which follows holidays and clock
  // changes.
  float node_deviation = 0.045F;
  float network_deviation = 0.12F;
  // On the first day, nothing is known of when a node's own morning and evening come.
  float first_day_deviation = 0.09F;
  // A total's usual variance begins at this, with the weight of this many bins. It is remembered this many
  // times as long as a normal level, and learns from departures up to this many deviations.
  float first_variance = 0.01F;
  float first_weight = 2.F;
  float variance_memory = 2.F;
  float variance_limit = 3.F;
  // A total noisier than this is ruled by chance, not by the floors above, and needs a wider margin over it.
  float noisy_deviation = 0.08F;
  float widest_margin = 6.F;
  // These bring the tests to the pairs' scale: all of them, and those of one bin and of four.
  float gain = 2.05F;
  float single_bin_gain = 0.45F;
  float long_gain = 0.7F;
  // Nodes smaller than this many typical pairs are played down, by this power of their size.
  float small_node = 3.F;
  float size_power = 0.65F;
  // The nodes in a network whose scores are taken as they are.
  float few_nodes = 24.F;
} total_tuning;

// The pairs of one total. The lanes are the step tests.
struct Pool {
  void add(Lanes departures, Lanes own_weight) {
    sum += own_weight * departures;
    weight += own_weight;
  }
  Lanes mean() const { return sum / (weight + least_weight); }

  Pool& operator+=(const Pool& other) {
    sum += other.sum;
    weight += other.weight;
    usual += other.usual;
    gap_variance += other.gap_variance;
    pairs += other.pairs;
    return *this;
  }

  Lanes sum{};
  Lanes weight{};
  float usual = 0;
  float gap_variance = 0;  // summed
  std::size_t pairs = 0;
};

// Calls add(pool, total, slot, departures, variances, weight) for each measured pair and each of its totals.
template <typename Add>
std::vector<Pool> pools_of(const ForecastFrame& frame, const PairScorer& pairs, std::size_t totals,
                           const Workers& workers, const Add& add) {
  return workers.sums<Pool>(frame.pairs.size(), totals, [&](std::size_t index, std::span<Pool> pools) {
    const auto [pair, slot] = frame.pairs[index];
    const PairOutcome& outcome = pairs.outcome(slot);
    const std::size_t lane = slot % lane_count;
    if (outcome.seen[lane] == 0) return;
    const auto by_test = [&](const auto& tests) {
      return Lanes{tests[0][lane], tests[1][lane], tests[2][lane], 0};
    };
    const Lanes departures = by_test(outcome.pooled_departures);
    const Lanes variances =
        by_test(outcome.core_variances) + total_tuning.pair_deviation * total_tuning.pair_deviation;
    const float weight = std::sqrt(outcome.size[lane]);
    for (const std::size_t total : totals_of(pair))
      add(pools[total], total, slot, departures, variances, weight);
  });
}

// A first mean of clipped departures tells which pairs are outliers, and a second plays those down.
std::vector<Pool> robust_pools(const ForecastFrame& frame, const PairScorer& pairs, std::size_t totals,
                               const Workers& workers) {
  const std::vector<Pool> first = pools_of(
      frame, pairs, totals, workers,
      [](Pool& pool, std::size_t, std::uint32_t, Lanes departures, Lanes variances, float weight) {
        const Lanes reach = total_tuning.first_reach + total_tuning.outlier_deviations * sqrt(variances);
        pool.add(clip(departures, reach), weight / variances);
      });
  std::vector<Lanes> means(totals);
  std::ranges::transform(first, means.begin(), &Pool::mean);
  const auto& columns = frame.columns;
  return pools_of(frame, pairs, totals, workers,
                  [&](Pool& pool, std::size_t total, std::uint32_t slot, Lanes departures, Lanes variances,
                      float weight) {
                    const Lanes apart = square((departures - means[total]) / total_tuning.outlier_deviations);
                    pool.add(departures, weight / (variances + apart));
                    pool.usual += columns.usual[slot];
                    pool.gap_variance += columns.staleness[slot] *
                                         std::min(columns.gap_variance[slot], total_tuning.most_gap_variance);
                    ++pool.pairs;
                  });
}

SeriesScore strongest(Lanes scores, Lanes departures) {
  SeriesScore best;
  for (std::size_t test = 0; test < step_bins.size(); ++test) {
    if (std::abs(scores[test]) <= best.score) continue;
    best = {std::abs(scores[test]), scores[test] < 0 ? -1 : 1, test, std::abs(departures[test]),
            std::abs(scores[test])};
  }
  return best;
}

}  // namespace

TotalScorer::TotalScorer(const TimeScales& scales)
    : hour_bins_(scales.hour),
      first_day_bins_(scales.has_days ? static_cast<std::size_t>(scales.day) : 0),
      keep_variance_(keep_for(total_tuning.variance_memory * scales.memory)) {}

std::vector<SeriesScore> TotalScorer::score(const ForecastFrame& frame, const PairScorer& pairs,
                                            std::size_t node_count, const Workers& workers) {
  variances_.resize(total_count(node_count));
  std::vector<SeriesScore> scores(variances_.size());
  const std::vector<Pool> pools = robust_pools(frame, pairs, variances_.size(), workers);
  const float factor =
      multiple_testing_factor(static_cast<float>(node_count) / total_tuning.few_nodes, hour_bins_);
  const Lanes gains =
      total_tuning.gain / factor * Lanes{total_tuning.single_bin_gain, 1, total_tuning.long_gain, 0};
  workers.for_each(pools.size(), pairs_per_group, [&](std::size_t total) {
    const Pool& pool = pools[total];
    // A node is judged by what it does beyond the network, but not for standing still while the others move.
    const Lanes departures = total == 0 ? pool.mean()
                                        : no_further_than(pool.mean() - pools[0].mean(),
                                                          total_tuning.own_move_ratio * pool.mean());
    const float least = total == 0 ? total_tuning.network_deviation : total_tuning.node_deviation;
    const Lanes usual = variances_[total].toward(all(total_tuning.first_variance), total_tuning.first_weight);
    const Lanes margin = min(max(usual / (total_tuning.noisy_deviation * total_tuning.noisy_deviation), 1),
                             total_tuning.widest_margin);
    // After an outage, a node's forecasts are stale together.
    const float stale = pool.gap_variance / static_cast<float>(pool.pairs + 1);
    const float unlearnt =
        total > 0 && frame.measured_bins + 1 < first_day_bins_ ? total_tuning.first_day_deviation : 0;
    const Lanes deviation = sqrt(margin * usual + 1 / (pool.weight + total_tuning.least_precision) +
                                 least * least + stale + unlearnt * unlearnt);
    const bool is_broad = pool.pairs >= least_pooled_pairs;
    variances_[total].add(
        square(clip(departures, total_tuning.variance_limit * sqrt(usual + 2 * least * least))),
        all(is_broad ? 1 : 0), keep_variance_);
    if (!is_broad || frame.warming_up) return;
    const float size = std::min(pool.usual / (total_tuning.small_node * pairs.typical_rate()), 1.F);
    scores[total] =
        strongest(std::pow(size, total_tuning.size_power) * gains * departures / deviation, departures);
  });
  return scores;
}

}  // namespace lacuna::alerts
