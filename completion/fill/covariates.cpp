#include "completion/fill/covariates.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "completion/fill/tensor_covariate.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct CovariateTuning {
  // A pair's peers are the largest pairs with the same origin or destination.
  std::size_t most_peers = 32;
  // Peers are compared by their changes over this long, each clipped at this many times the mean change.
  float change_hours = 1.F;
  float change_limit = 3.F;
  float least_change_norm = 1e-6F;
  // A peer weighs the cube of its correlation, and its values count up to this many spreads.
  float peer_limit = 6.F;
  // Values count toward a cycle up to this many spreads.
  float cycle_limit = 2.F;
  // In the daily cycle, each day weighs this share of the next nearer one, and is blurred over this long.
  float day_keep = 0.9F;
  float day_blur_hours = 0.5F;
  // The hourly cycle is followed over about this many hours each way.
  float hour_memory = 12.F;
  // It is taken from what is left after a smoother with this memory and variance.
  float surroundings_hours = 6.F;
  float surroundings_variance = 4.F;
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

// Several sums at once, since each addition must wait for the last one to its sum.
float dot_product(std::span<const Lanes> one, std::span<const Lanes> other) {
  std::array<Lanes, 4> sums{};
  std::size_t at = 0;
  for (; at + sums.size() <= one.size(); at += sums.size()) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += one[at + k] * other[at + k];
  }
  for (; at < one.size(); ++at) sums[0] += one[at] * other[at];
  return sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Packed four bins to a Lanes, for dot products.
std::vector<Lanes> unit_changes(std::span<const float> values, std::size_t lag) {
  std::vector<Lanes> changes(blocks_for(values.size()));
  float size = 0;
  for (std::size_t bin = lag; bin < values.size(); ++bin) {
    changes[bin / lane_count][bin % lane_count] = values[bin] - values[bin - lag];
    size += std::abs(values[bin] - values[bin - lag]) / static_cast<float>(values.size());
  }
  Lanes power{};
  for (Lanes& change : changes) {
    change = clip(change, covariate_tuning.change_limit * size);
    power += change * change;
  }
  for (Lanes& change : changes) change /= std::sqrt(sum(power)) + covariate_tuning.least_change_norm;
  return changes;
}

}  // namespace

Covariates::Covariates(const Panel& panel, std::span<const Dynamics> dynamics, const std::optional<Fit>& fit,
                       const TimeScales& scales, const Workers& workers)
    : panel_(panel), scales_(scales), filled_(panel.pairs.size()), changes_(panel.pairs.size()) {
  std::vector<Smoothed> smoothed(panel.blocks.size());
  workers.for_each(smoothed.size(), 1, [&](std::size_t block) {
    smoothed[block] = smooth(panel.blocks[block].values, panel.blocks[block].seen, dynamics[block]);
  });
  if (fit) tensor_ = tensor_covariate(panel, smoothed, *fit, workers);
  // A peer that is missing too, as in an outage of the origin, is taken to follow the tensor.
  workers.for_each(tensor_.size(), 1, [&](std::size_t block) {
    Series rest = panel.blocks[block].values;
    std::ranges::transform(rest, tensor_[block], rest.begin(), std::minus{});
    Series& means = smoothed[block].means =
        smooth(std::move(rest), panel.blocks[block].seen, dynamics[block]).means;
    std::ranges::transform(means, tensor_[block], means.begin(), std::plus{});
  });
  for (std::size_t pair = 0; pair < panel.pairs.size(); ++pair) {
    const Pair nodes = pair_of(panel.pairs[pair].key);
    origins_.resize(std::max(origins_.size(), index_of(nodes.origin) + 1));
    destinations_.resize(std::max(destinations_.size(), index_of(nodes.destination) + 1));
    origins_[index_of(nodes.origin)].largest.push_back(pair);
    destinations_[index_of(nodes.destination)].largest.push_back(pair);
  }
  workers.for_each(panel.pairs.size(), lane_count, [&](std::size_t pair) {
    const PanelBlock& block = panel.blocks[pair / lane_count];
    const std::size_t lane = pair % lane_count;
    const Series& means = smoothed[pair / lane_count].means;
    std::vector<float> filled(panel.bins);
    filled_[pair].resize(blocks_for(panel.bins));
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      filled[bin] = (block.seen[bin][lane] > 0 ? block.values : means)[bin][lane] / block.spread[lane];
      filled[bin] = std::clamp(filled[bin], -covariate_tuning.peer_limit, covariate_tuning.peer_limit);
      filled_[pair][bin / lane_count][bin % lane_count] = filled[bin];
    }
    changes_[pair] =
        unit_changes(filled, static_cast<std::size_t>(scales.hours(covariate_tuning.change_hours)));
  });
  for (std::vector<Peers>* side : {&origins_, &destinations_}) {
    workers.for_each(side->size(), 1, [&](std::size_t node) {
      Peers& peers = (*side)[node];
      std::ranges::stable_sort(peers.largest, std::greater{},
                               [&](std::size_t pair) { return panel.pairs[pair].offset; });
      peers.largest.resize(std::min(peers.largest.size(), covariate_tuning.most_peers));
      peers.seen_share.resize(panel.bins);
      for (const std::size_t pair : peers.largest) {
        for (std::size_t bin = 0; bin < panel.bins; ++bin) {
          peers.seen_share[bin] += panel.seen(pair, bin) / static_cast<float>(peers.largest.size());
        }
      }
    });
  }
}

std::array<Series, Covariates::count> Covariates::of(std::size_t block) const {
  std::array<Series, count> covariates;
  covariates.fill(Series(panel_.bins));
  auto& [tensor, daily, hourly, reverse, same_origin, same_destination] = covariates;
  if (!tensor_.empty()) tensor = tensor_[block];
  const PanelBlock& own = panel_.blocks[block];
  Series clipped = own.values;
  for (Lanes& value : clipped) value = clip(value, covariate_tuning.cycle_limit * own.spread);
  daily = cycle_of(clipped, own.seen, std::lround(scales_.day), covariate_tuning.day_keep,
                   covariate_tuning.day_blur_hours * scales_.hour);

  // Jobs on the hour show in what is left once each bin's surroundings are taken out.
  const Series around =
      smooth(own.values, own.seen,
             {.slow_decay = all(keep_for(covariate_tuning.surroundings_hours * scales_.hour)),
              .slow_variance = all(covariate_tuning.surroundings_variance)})
          .means;
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) {
    clipped[bin] =
        own.seen[bin] * clip(own.values[bin] - around[bin], 2 * covariate_tuning.cycle_limit * own.spread);
  }
  hourly =
      cycle_of(clipped, own.seen, std::lround(scales_.day / 24), keep_for(covariate_tuning.hour_memory), 0);

  const std::size_t end = std::min((block + 1) * lane_count, panel_.pairs.size());
  for (std::size_t pair = block * lane_count; pair < end; ++pair) {
    const Pair nodes = pair_of(panel_.pairs[pair].key);
    const PairKey back_key = key_of({nodes.destination, nodes.origin});
    const auto back = std::ranges::lower_bound(panel_.pairs, back_key, {}, &PairScale::key);
    if (back != panel_.pairs.end() && back->key == back_key) {
      add_peers(pair, std::array{static_cast<std::size_t>(back - panel_.pairs.begin())}, reverse);
    }
    add_peers(pair, origins_[index_of(nodes.origin)].largest, same_origin);
    add_peers(pair, destinations_[index_of(nodes.destination)].largest, same_destination);
  }
  return covariates;
}

// The peers' mean, weighted steeply by how closely each one's changes follow the pair's.
void Covariates::add_peers(std::size_t pair, std::span<const std::size_t> peers, Series& covariate) const {
  std::vector<Lanes> mean(blocks_for(panel_.bins));
  float total_weight = least_weight;
  for (const std::size_t peer : peers) {
    if (peer == pair) continue;
    const float correlation = dot_product(changes_[pair], changes_[peer]);
    const float weight = correlation * correlation * correlation;
    const std::span<const Lanes> values = filled_[peer];
#pragma GCC unroll 4
    for (std::size_t at = 0; at < values.size(); ++at) mean[at] += weight * values[at];
    total_weight += std::abs(weight);
  }
  const float scale = panel_.blocks[pair / lane_count].spread[pair % lane_count] / total_weight;
  for (std::size_t bin = 0; bin < panel_.bins; ++bin)
    covariate[bin][pair % lane_count] = scale * mean[bin / lane_count][bin % lane_count];
}

std::array<float, 2> Covariates::measured_shares(std::size_t pair, std::size_t bin) const {
  const Pair nodes = pair_of(panel_.pairs[pair].key);
  return {origins_[index_of(nodes.origin)].seen_share[bin],
          destinations_[index_of(nodes.destination)].seen_share[bin]};
}

}  // namespace lacuna::completion
