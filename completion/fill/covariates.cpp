#include "completion/fill/covariates.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "completion/tensor/loading_writer.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct CovariateTuning {
  // Of a component of the time factor.
  double least_prior_variance = 1e-6;
  // A pair's slope on its leaders is shrunk as if by this many bins without them, and is at most this.
  float leader_prior_bins = 4;
  float most_leader_slope = 2;
  // Values count toward a cycle up to this many spreads.
  float cycle_limit = 2.F;
  // In the daily cycle, each day weighs this share of the next nearer one, and is blurred over this long.
  float day_keep = 0.9F;
  float day_blur_hours = 0.5F;
  // The hourly cycle is followed over about this many hours each way.
  float hour_memory = 12.F;
  // It is taken from what is left after a smoother with this memory and deviation.
  float surroundings_hours = 6.F;
  float surroundings_deviation = 2.F;
} covariate_tuning;

// Each bin's mean over the bins a whole number of periods away, with nearer ones weighted by `keep`. Sums are
// first spread over about `blur` bins. The bin's own period is left out, or the covariate would only repeat
// it.
Series cycle_of(const Series& values, const Series& seen, std::size_t period, float keep, float blur) {
  const std::size_t bins = values.size();
  Series cycle(bins);
  if (period < 2 || period >= bins) return cycle;
  const auto lagged_sums = [&](const Series& series, std::size_t lag, float decay) {
    Series before(bins);
    Series after(bins);
    for (std::size_t bin = lag; bin < bins; ++bin) {
      before[bin] = decay * (before[bin - lag] + series[bin - lag]) + least_value;
      after[bins - 1 - bin] =
          decay * (after[bins - 1 - bin + lag] + series[bins - 1 - bin + lag]) + least_value;
    }
    std::ranges::transform(before, after, before.begin(), std::plus{});
    return before;
  };
  const auto gather = [&](Series series) {
    if (blur > 0)
      std::ranges::transform(series, lagged_sums(series, 1, keep_for(blur)), series.begin(), std::plus{});
    return lagged_sums(series, period, keep);
  };
  const Series sums = gather(values);
  const Series counts = gather(seen);
  for (std::size_t bin = 0; bin < bins; ++bin) cycle[bin] = sums[bin] / (counts[bin] + 1);
  return cycle;
}

}  // namespace

Loadings loadings_of(const Panel& panel, const Fit& fit) {
  const std::size_t rank = fit.factors.rank;
  Loadings loadings{std::vector<Lanes>(panel.blocks.size() * rank), std::vector<double>(rank)};
  LoadingWriter writer(fit, loadings);
  for (std::size_t pair = 0; pair < panel.pairs.size(); ++pair) {
    // A few latencies are better left as they are: the nodes' term would move each off its usual value.
    const bool may_follow_nodes = panel.is_busy(pair) && panel.kind != MeasureKind::latency;
    writer.write(panel.pairs[pair].key, pair,
                 [&] { return may_follow_nodes ? std::optional(panel.pairs[pair].centre) : std::nullopt; });
  }
  for (std::size_t r = 0; r < rank; ++r) {
    double squares = 0;
    for (std::size_t index = r; index < fit.factors.time.size(); index += rank)
      squares += fit.factors.time[index] * fit.factors.time[index];
    loadings.precisions[r] =
        1 / (squares / static_cast<double>(fit.periods()) + covariate_tuning.least_prior_variance);
  }
  return loadings;
}

PanelCovariates::PanelCovariates(const Panel& panel, std::span<const Dynamics> dynamics,
                                 const Loadings& loadings, const TimeScales& scales, const Workers& workers)
    : panel_(panel), scales_(scales), loadings_(loadings), told_(panel.blocks.size()), bins_(panel.bins) {
  std::vector<PairSlot> pairs(panel.pairs.size());
  for (std::uint32_t slot = 0; slot < pairs.size(); ++slot)
    pairs[slot] = {pair_of(panel.pairs[slot].key), slot};
  peers_.set_pairs(pairs, told_.size(), workers);
  std::vector<Lanes> weights(told_.size());
  std::ranges::transform(panel.blocks, weights.begin(),
                         [](const PanelBlock& own) { return Peers::weight_of(own.spread, own.count); });
  peers_.set_weights(std::move(weights), loadings_, workers);
  // The leaders' moves are known only once the pairs have been added up without them.
  for (const bool follows_leaders : {false, true}) {
    std::vector<Series> told(told_.size());
    workers.for_each(told.size(), 1, [&](std::size_t block) {
      told[block] = told_by(block, dynamics[block], follows_leaders);
    });
    told_ = std::move(told);
    add_up_bins(workers);
  }
}

Series PanelCovariates::told_by(std::size_t block, const Dynamics& dynamics, bool follows_leaders) const {
  const PanelBlock& own = panel_.blocks[block];
  Series led(panel_.bins);
  Lanes products{};
  Lanes squares = covariate_tuning.leader_prior_bins * square(own.spread);
  for (std::size_t bin = 0; follows_leaders && bin < panel_.bins; ++bin) {
    led[bin] = peers(block, bin).values[Peers::leaders(loadings_)];
    products += own.values[bin] * led[bin];
    squares += own.seen[bin] * square(led[bin]);
  }
  const Lanes slope = min(max(products / squares, 0), covariate_tuning.most_leader_slope);
  Series told(panel_.bins);
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) told[bin] = own.values[bin] - slope * led[bin];
  told = smooth(told, own.seen, dynamics);
  for (std::size_t bin = 0; bin < panel_.bins; ++bin)
    told[bin] = Peers::value_told(own.values[bin], own.seen[bin], told[bin] + slope * led[bin], own.spread);
  return told;
}

void PanelCovariates::add_up_bins(const Workers& workers) {
  // A group's bins are gathered together, since each block has them in a few cache lines.
  constexpr std::size_t group_bins = 8;
  workers.for_groups(panel_.bins, group_bins, [&](std::size_t first, std::size_t end) {
    std::vector<Series> told(end - first, Series(told_.size()));
    std::vector<Series> seen = told;
    for (std::size_t block = 0; block < told_.size(); ++block) {
      for (std::size_t bin = first; bin < end; ++bin) {
        told[bin - first][block] = told_[block][bin];
        seen[bin - first][block] = panel_.blocks[block].seen[bin];
      }
    }
    for (std::size_t bin = first; bin < end; ++bin)
      bins_[bin] = peers_.add_up(told[bin - first], seen[bin - first], loadings_, {});
  });
}

Peers::Block PanelCovariates::peers(std::size_t block, std::size_t bin) const {
  const auto told = [&](std::size_t other) { return told_[other][bin]; };
  return peers_.of(block, bins_[bin], told, panel_.blocks[block].seen[bin], loadings_);
}

std::vector<Surroundings> PanelCovariates::of(std::size_t block) const {
  const PanelBlock& own = panel_.blocks[block];
  Series clipped = own.values;
  for (Lanes& value : clipped) value = clip(value, covariate_tuning.cycle_limit * own.spread);
  const Series daily = cycle_of(clipped, own.seen, std::lround(scales_.day), covariate_tuning.day_keep,
                                covariate_tuning.day_blur_hours * scales_.hour);

  // Jobs on the hour show in what is left once each bin's surroundings are taken out.
  const Series around =
      smooth(own.values, own.seen,
             {.slow_decay = all(keep_for(covariate_tuning.surroundings_hours * scales_.hour)),
              .slow_deviation = all(covariate_tuning.surroundings_deviation)});
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) {
    clipped[bin] =
        own.seen[bin] * clip(own.values[bin] - around[bin], 2 * covariate_tuning.cycle_limit * own.spread);
  }
  const Series hourly =
      cycle_of(clipped, own.seen, std::lround(scales_.day / 24), keep_for(covariate_tuning.hour_memory), 0);

  std::vector<Surroundings> surroundings;
  surroundings.reserve(panel_.bins);
  for (std::size_t bin = 0; bin < panel_.bins; ++bin)
    surroundings.emplace_back(peers(block, bin), daily[bin], hourly[bin]);
  return surroundings;
}

}  // namespace lacuna::completion
