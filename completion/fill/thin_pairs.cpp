#include "completion/fill/thin_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "completion/levels/quantile.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ThinTuning {
  // At this distance from a measured bin, the pair's own estimate still counts for half.
  float near_hours = 0.5F;
  // A term that is known only from the pair's nodes comes true by about this share.
  float term_share = 0.8F;
  float least_spread = 1e-3F;
  // The interval leaves out this share on each side, of this many cells in each of this many trials. It is
  // less than 5%, since the pairs in the trials have helped to make the fit.
  float tail = 0.035F;
  std::size_t trial_cells = 100;
  std::size_t trials = 1000;
} thin_tuning;

}  // namespace

ThinPairs::ThinPairs(const Panel& panel, const PanelCovariates& covariates, float hour,
                     const Workers& workers)
    : panel_(panel), covariates_(covariates), hour_(hour) {
  const auto may_be_thin = [&](const PanelBlock& block) {
    return lanes::any((block.count > 0) &
                      (block.count * history_gained(1 / hour) < PairPrior::most_needed_history));
  };
  if (std::ranges::none_of(panel.blocks, may_be_thin)) return;
  summaries_.resize(panel.pairs.size());
  workers.for_each(summaries_.size(), blocks_per_group,
                   [&](std::size_t pair) { summaries_[pair] = summary_of(pair, pair); });
  std::vector<PairSummary> busy;
  for (std::size_t pair = 0; pair < summaries_.size(); ++pair) {
    if (panel.is_busy(pair)) busy.push_back(summaries_[pair]);
  }
  prior_ = PairPrior(busy);
  std::vector<std::size_t> known;
  std::vector<std::size_t> thin;
  for (std::size_t pair = 0; pair < summaries_.size(); ++pair) {
    if (panel.is_busy(pair)) (prior_.thinness(summaries_[pair].history) > 0 ? thin : known).push_back(pair);
  }
  if (!thin.empty()) calibrate(known, thin);
}

float ThinPairs::term(std::size_t pair, std::size_t bin) const {
  return thin_tuning.term_share *
         covariates_.peers(pair / lane_count, bin).values[Peers::tensor][pair % lane_count];
}

float ThinPairs::residual(std::size_t pair, std::size_t bin) const {
  return panel_.pairs[pair].centre + panel_.blocks[pair / lane_count].values[bin][pair % lane_count] -
         term(pair, bin);
}

PairSummary ThinPairs::summary_of(std::size_t pair, std::size_t mask) const {
  PairSummary summary{.pair = pair_of(panel_.pairs[pair].key), .spread = thin_tuning.least_spread};
  std::vector<float> residuals;
  float last = -std::numeric_limits<float>::infinity();
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) {
    if (panel_.seen(mask, bin) == 0 || panel_.seen(pair, bin) == 0) continue;
    residuals.push_back(residual(pair, bin));
    const float hours = static_cast<float>(bin) / hour_;
    summary.history += history_gained(hours - std::exchange(last, hours));
  }
  const auto count = static_cast<float>(residuals.size());
  if (count > 0) summary.level = std::midpoint(quantile(residuals, 0.499F), quantile(residuals, 0.501F));
  for (const float value : residuals) summary.spread += std::abs(value - summary.level) / count;
  return summary;
}

float ThinPairs::deviation(const PairSummary& own) const {
  return std::max(own.spread, prior_.spread(own)) * std::sqrt(1 + 1 / own.history);
}

// In each trial, a pair that is well known keeps only the bins of a thin one, and is judged on others.
void ThinPairs::calibrate(std::span<const std::size_t> known, std::span<const std::size_t> thin) {
  std::vector<float> errors{0};
  for (std::uint64_t trial = 0; trial < thin_tuning.trials; ++trial) {
    const std::size_t pair = known[mixed_bits(2 * trial) % known.size()];
    const PairSummary own = summary_of(pair, thin[mixed_bits(2 * trial + 1) % thin.size()]);
    if (prior_.thinness(own.history) == 0 || own.history == 0) continue;
    const float level = own.level + prior_.shift(own, static_cast<float>(panel_.bins) / hour_);
    const std::size_t stride = panel_.bins / thin_tuning.trial_cells + 1;
    for (std::size_t bin = trial % stride; bin < panel_.bins; bin += stride) {
      if (panel_.seen(pair, bin) > 0) errors.push_back((residual(pair, bin) - level) / deviation(own));
    }
  }
  below_ = std::min(quantile(errors, thin_tuning.tail), 0.F);
  above_ = std::max(quantile(errors, 1 - thin_tuning.tail), 0.F);
}

void ThinPairs::lean(std::size_t block, std::size_t bin, Lanes bins_away, Quantiles& rates) const {
  for (std::size_t pair = block * lane_count; pair < std::min((block + 1) * lane_count, summaries_.size());
       ++pair) {
    const std::size_t lane = pair % lane_count;
    set_lane(rates, lane, leaned(pair, bin, bins_away[lane], lane_of(rates, lane)));
  }
}

LaneOf<Quantiles> ThinPairs::leaned(std::size_t pair, std::size_t bin, float bins_away,
                                    LaneOf<Quantiles> own) const {
  const PairSummary& summary = summaries_[pair];
  const float hours_away = bins_away / hour_;
  const float share = prior_.thinness(summary.history) * hours_away / (hours_away + thin_tuning.near_hours);
  if (share == 0 || !panel_.is_busy(pair)) return own;
  const float offset = panel_.pairs[pair].offset;
  const float factor = std::exp(prior_.shift(summary, hours_away));
  const float spread = deviation(summary);
  const float centre = summary.level + term(pair, bin);
  const auto blend = [&](float rate, float spreads) {
    const float prior = centre + spreads * spread;
    return factor * std::max(std::exp(std::lerp(std::log(rate + offset), prior, share)) - offset, 0.F);
  };
  // A latency returns to the values that it has shown, so it keeps its likeliest one.
  const auto [low, own_median, high] = own;
  const float median = panel_.kind == MeasureKind::latency ? own_median : blend(own_median, 0);
  return {std::min(blend(low, below_), median), median, std::max(blend(high, above_), median)};
}

}  // namespace lacuna::completion
