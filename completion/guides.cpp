#include "completion/guides.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "completion/tensor_guide.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr std::size_t most_peers = 32;
constexpr float change_hours = 1.F;
constexpr float change_limit = 3.F;
constexpr float peer_limit = 6.F;  // in spreads
constexpr float peer_power = 3.F;
// Values count toward a cycle up to this many spreads.
constexpr float cycle_limit = 2.F;
constexpr float day_blur_hours = 0.5F;
// The hourly cycle is followed over about this many hours each way.
constexpr float hour_memory = 12.F;

// Each bin's mean over the bins a whole number of periods away, with nearer ones weighted by `keep`. Sums are
// first spread over about `blur` bins. The bin's own period is left out, or the guide would only repeat it.
Series cycle_of(const Series& values, const Series& seen, std::size_t period, float keep, float blur) {
  const std::size_t bins = values.size();
  Series cycle(bins);
  if (period < 2 || period >= bins) return cycle;
  const auto echoes = [&](const Series& series, std::size_t lag, float decay) {
    Series before(bins);
    Series after(bins);
    for (std::size_t bin = lag; bin < bins; ++bin) {
      before[bin] = decay * (before[bin - lag] + series[bin - lag]) + 1e-12F;
      after[bins - 1 - bin] = decay * (after[bins - 1 - bin + lag] + series[bins - 1 - bin + lag]) + 1e-12F;
    }
    std::ranges::transform(before, after, before.begin(), std::plus{});
    return before;
  };
  const auto gather = [&](Series series) {
    if (blur > 0)
      std::ranges::transform(series, echoes(series, 1, keep_for(blur)), series.begin(), std::plus{});
    return echoes(series, period, keep);
  };
  const Series sums = gather(values);
  const Series counts = gather(seen);
  for (std::size_t bin = 0; bin < bins; ++bin) cycle[bin] = sums[bin] / (counts[bin] + 1);
  return cycle;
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
    change = clip(change, change_limit * size);
    power += change * change;
  }
  for (Lanes& change : changes) change /= std::sqrt(sum(power)) + 1e-6F;
  return changes;
}

}  // namespace

Guides::Guides(const Panel& panel, std::span<const Dynamics> dynamics, const std::optional<Fit>& fit,
               const Pace& pace)
    : panel_(panel), pace_(pace) {
  std::vector<Smoothed> smoothed;
  smoothed.reserve(panel.blocks.size());
  for (const PanelBlock& block : panel.blocks) {
    smoothed.push_back(smooth(block.values, block.seen, dynamics[smoothed.size()]));
  }
  if (fit) tensor_ = tensor_guide(panel, smoothed, *fit);
  for (std::size_t pair = 0; pair < panel.pairs.size(); ++pair) {
    const PanelBlock& block = panel.blocks[pair / lane_count];
    const std::size_t lane = pair % lane_count;
    const Series& means = smoothed[pair / lane_count].means;
    const Pair nodes = pair_of(panel.pairs[pair].key);
    origins_.resize(std::max(origins_.size(), index_of(nodes.origin) + 1));
    destinations_.resize(std::max(destinations_.size(), index_of(nodes.destination) + 1));
    origins_[index_of(nodes.origin)].largest.push_back(pair);
    destinations_[index_of(nodes.destination)].largest.push_back(pair);
    std::vector<float>& filled = filled_.emplace_back(panel.bins);
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      filled[bin] = (block.seen[bin][lane] > 0 ? block.values : means)[bin][lane] / block.spread[lane];
      filled[bin] = std::clamp(filled[bin], -peer_limit, peer_limit);
    }
    changes_.push_back(unit_changes(filled, static_cast<std::size_t>(pace.hours(change_hours))));
  }
  for (std::vector<Peers>* side : {&origins_, &destinations_}) {
    for (Peers& peers : *side) {
      std::ranges::stable_sort(peers.largest, std::greater{},
                               [&](std::size_t pair) { return panel.pairs[pair].offset; });
      peers.largest.resize(std::min(peers.largest.size(), most_peers));
      peers.seen_share.resize(panel.bins);
      for (const std::size_t pair : peers.largest) {
        for (std::size_t bin = 0; bin < panel.bins; ++bin) {
          peers.seen_share[bin] += panel.seen(pair, bin) / static_cast<float>(peers.largest.size());
        }
      }
    }
  }
}

std::array<Series, Guides::count> Guides::of(std::size_t block) const {
  std::array<Series, count> guides;
  guides.fill(Series(panel_.bins));
  auto& [tensor, daily, hourly, reverse, same_origin, same_destination] = guides;
  if (!tensor_.empty()) tensor = tensor_[block];
  const PanelBlock& own = panel_.blocks[block];
  Series tamed = own.values;
  for (Lanes& value : tamed) value = clip(value, cycle_limit * own.spread);
  daily = cycle_of(tamed, own.seen, std::lround(pace_.day), 0.9F, day_blur_hours * pace_.hour);

  // Jobs on the hour show in what is left once each bin's surroundings are taken out.
  const Series around =
      smooth(own.values, own.seen, {.slow_decay = all(keep_for(6 * pace_.hour)), .slow_variance = all(4)})
          .means;
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) {
    tamed[bin] = own.seen[bin] * clip(own.values[bin] - around[bin], 2 * cycle_limit * own.spread);
  }
  hourly = cycle_of(tamed, own.seen, std::lround(pace_.day / 24), keep_for(hour_memory), 0);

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
  return guides;
}

// The peers' mean, weighted steeply by how closely each one's changes follow the pair's.
void Guides::add_peers(std::size_t pair, std::span<const std::size_t> peers, Series& guide) const {
  std::vector<float> mean(panel_.bins);
  float total_weight = 1e-9F;
  for (const std::size_t peer : peers) {
    if (peer == pair) continue;
    Lanes products{};
    for (std::size_t index = 0; index < changes_[pair].size(); ++index) {
      products += changes_[pair][index] * changes_[peer][index];
    }
    const float correlation = sum(products);
    const float weight = std::copysign(std::pow(std::abs(correlation), peer_power), correlation);
    for (std::size_t bin = 0; bin < panel_.bins; ++bin) mean[bin] += weight * filled_[peer][bin];
    total_weight += std::abs(weight);
  }
  const float scale = panel_.blocks[pair / lane_count].spread[pair % lane_count] / total_weight;
  for (std::size_t bin = 0; bin < panel_.bins; ++bin) guide[bin][pair % lane_count] = scale * mean[bin];
}

std::array<float, 2> Guides::company(std::size_t pair, std::size_t bin) const {
  const Pair nodes = pair_of(panel_.pairs[pair].key);
  return {origins_[index_of(nodes.origin)].seen_share[bin],
          destinations_[index_of(nodes.destination)].seen_share[bin]};
}

}  // namespace lacuna::completion
