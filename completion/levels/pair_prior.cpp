#include "completion/levels/pair_prior.hpp"

#include <cmath>
#include <vector>

#include "completion/levels/quantile.hpp"

namespace lacuna::completion {

namespace {

constexpr struct PriorTuning {
  // A pair is thin only with less than this share of the way from one value to the best tenth's history.
  float enough_share = 0.5F;
  float best_quantile = 0.9F;
  // Node terms are fitted only if there are this many pairs for each term.
  std::size_t least_pairs_a_term = 2;
  float huber = 0.5F;
  // Nodes differ far more in level than in spread, so those terms are shrunk less.
  float level_prior_pairs = 0.25F;
  float spread_prior_pairs = 1;
  // Some pairs are nothing like their nodes' others, so an excess counts up to this many mean errors.
  float most_level_errors = 3;
  // A pair stays near its last value for about this long.
  float lasting_hours = 6;
} prior_tuning;

// Takes the median out of the values, and returns it.
float centre(MeshLevels& mesh) {
  std::vector<float> values(mesh.pairs.size());
  std::ranges::transform(mesh.pairs, values.begin(), &PairLevel::level);
  const float median = quantile(values, 0.5F);
  for (PairLevel& known : mesh.pairs) known.level -= median;
  return median;
}

std::size_t count_terms(const MeshLevels& mesh) {
  std::vector<bool> is_used(2 * mesh.nodes);
  for (const PairLevel& known : mesh.pairs)
    is_used[index_of(known.pair.origin)] = is_used[mesh.nodes + index_of(known.pair.destination)] = true;
  return static_cast<std::size_t>(std::ranges::count(is_used, true));
}

}  // namespace

PairPrior::PairPrior(std::span<const PairSummary> pairs) {
  if (pairs.empty()) return;
  std::vector<float> histories(pairs.size());
  std::ranges::transform(pairs, histories.begin(), &PairSummary::history);
  const float enough =
      std::min(most_needed_history,
               std::lerp(1.F, quantile(histories, prior_tuning.best_quantile), prior_tuning.enough_share));
  if (enough <= 1) return;
  MeshLevels levels;
  MeshLevels spreads;
  for (const PairSummary& own : pairs) {
    if (own.history < enough) continue;
    levels.pairs.push_back({own.pair, own.level});
    spreads.pairs.push_back({own.pair, std::log(own.spread)});
    levels.nodes = spreads.nodes =
        std::max(levels.nodes, index_of(std::max(own.pair.origin, own.pair.destination)) + 1);
  }
  const std::size_t terms = count_terms(levels);
  const std::size_t count = levels.pairs.size();
  if (count < prior_tuning.least_pairs_a_term * terms) return;
  enough_history_ = enough;
  level_ = centre(levels);
  level_terms_ = NodeTerms(levels, prior_tuning.huber, prior_tuning.level_prior_pairs);
  log_spread_ = centre(spreads);
  spread_terms_ = NodeTerms(spreads, prior_tuning.huber, prior_tuning.spread_prior_pairs);
  double errors = 0;
  double products = 0;
  double squares = 1;
  for (std::size_t index = 0; index < count; ++index) {
    const auto [pair, level] = levels.pairs[index];
    const float error = level - level_terms_.of(pair);
    errors += std::abs(error);
    products += error * (spreads.pairs[index].level - spread_terms_.of(pair));
    squares += error * error;
  }
  spread_slope_ = static_cast<float>(products / squares);
  // Akaike's final prediction error allows for the terms having been fitted to these same pairs.
  const double optimism = static_cast<double>(count + terms) / static_cast<double>(count - terms);
  level_error_ = static_cast<float>(errors / static_cast<double>(count) * std::sqrt(optimism));
}

float PairPrior::excess(Pair pair, float level) const {
  const float limit = prior_tuning.most_level_errors * std::hypot(level_error_, std::exp(log_spread_));
  return std::clamp(level - level_ - level_terms_.of(pair), -limit, limit);
}

float PairPrior::spread(Pair pair, float level) const {
  if (enough_history_ == 0) return 0;
  return std::exp(log_spread_ + spread_terms_.of(pair) + spread_slope_ * excess(pair, level));
}

float PairPrior::spread(const PairSummary& own) const {
  const float share = thinness(own.history);
  return share > 0 ? std::lerp(own.spread, spread(own.pair, own.level), share) : own.spread;
}

// The two levels are weighted by the inverses of their variances.
float PairPrior::shift(const PairSummary& own, float hours_away) const {
  const float own_variance =
      std::pow(std::max(own.spread, spread(own.pair, own.level)), 2.F) / std::max(own.history, 1.F);
  const float share = thinness(own.history) * own_variance / (own_variance + level_error_ * level_error_);
  return -share * excess(own.pair, own.level) * hours_away / (hours_away + prior_tuning.lasting_hours);
}

}  // namespace lacuna::completion
