#include "completion/fill/panel.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct PanelTuning {
  // Of the measured cells, in each fold.
  float held_back_share = 0.2F;
  // Of any one pair's bins. With much less of it left, a pair would teach nothing about its real gaps.
  float most_pair_share = 0.3F;
  // Gaps are copied at most this often; a recording with very few then holds back less.
  std::size_t most_copies = 16;
  // A bin in which this share of the pairs are this many times their usual size is a fault.
  float fault_share = 0.1F;
  float fault_ratio = 20.F;
  float least_fault_pairs = 8.F;
  // The usual size is a mean of values that were clipped at a fault's size this many times over.
  int clipping_rounds = 3;
  // In the logarithm: how far an estimate may pass a pair's largest value, and the spread of a constant pair.
  float headroom = 0.4F;
  float least_spread = 1e-3F;
} panel_tuning;

Lanes mean_of(const Series& values, const Series& seen) {
  Average average;
  for (std::size_t bin = 0; bin < values.size(); ++bin) average.add(values[bin], seen[bin], 1);
  return average.mean;
}

void set_offset(PanelBlock& block, float offset_share) {
  // A second mean, of values held near the first, keeps a collector fault from setting the offset.
  Series clipped = block.values;
  for (int round = 0; round < panel_tuning.clipping_rounds; ++round) {
    const Lanes limit = panel_tuning.fault_ratio * mean_of(clipped, block.seen);
    for (Lanes& value : clipped) value = min(value, limit);
  }
  block.offset = offset_share * mean_of(clipped, block.seen) + least_offset;
}

void hide_if_fault(std::span<PanelBlock> blocks, std::size_t bin, float offset_share) {
  Lanes busy{};
  Lanes outliers{};
  for (const PanelBlock& block : blocks) {
    busy += one_if(block.values[bin] > 0);
    outliers += one_if(block.values[bin] > panel_tuning.fault_ratio / offset_share * block.offset);
  }
  if (sum(outliers) < std::max(panel_tuning.fault_share * sum(busy), panel_tuning.least_fault_pairs)) return;
  for (PanelBlock& block : blocks) block.seen[bin] = Lanes{};
}

void take_logarithms(PanelBlock& block) {
  Average busy;
  for (std::size_t bin = 0; bin < block.values.size(); ++bin) {
    busy.add(one_if(block.values[bin] > 0), block.seen[bin], 1);
    block.values[bin] = block.value_of(block.values[bin]);
  }
  block.busy_share = busy.mean;
}

// Moves the centre to the mean of the values that are seen, and measures them from there.
void recentre(PanelBlock& block) {
  const Lanes mean = mean_of(block.values, block.seen);
  block.centre += mean;
  block.spread = block.ceiling = block.count = Lanes{};
  for (std::size_t bin = 0; bin < block.values.size(); ++bin) {
    block.values[bin] = block.seen[bin] * (block.values[bin] - mean);
    block.spread += abs(block.values[bin]);
    block.ceiling = max(block.ceiling, block.values[bin] + panel_tuning.headroom);
    block.count += block.seen[bin];
  }
  block.spread = block.spread / max(block.count, 1) + panel_tuning.least_spread;
}

// From 0 to 1, and the same for gaps that begin and end together, so that an outage is copied whole.
float random_share_of(std::uint64_t first, std::uint64_t end, std::uint64_t salt) {
  return mixed_share((first << 32U | end) ^ salt);
}

// Calls visit(first, end) for each run of bins in which a pair was not seen.
template <typename Visit>
void for_each_gap(const Panel& panel, std::size_t pair, Visit visit) {
  std::size_t first = 0;
  for (std::size_t bin = 0; bin <= panel.bins; ++bin) {
    if (bin < panel.bins && panel.seen(pair, bin) == 0) continue;
    if (bin > first) visit(first, bin);
    first = bin + 1;
  }
}

}  // namespace

Panel make_panel(Measure measure, const Window& window, std::span<const PairKey> keys,
                 const Workers& workers) {
  const std::size_t bins = window.slabs().size();
  Scaling pairs;
  std::vector<PanelBlock> blocks(blocks_for(keys.size()));
  for (const PairKey key : keys) pairs.push_back({.key = key});
  constexpr std::size_t group_blocks = 16;  // whose newest cache lines stay in a core's first cache
  workers.for_groups(blocks.size(), group_blocks, [&](std::size_t from, std::size_t end) {
    const std::span own = std::span(blocks).subspan(from, end - from);
    const std::span own_pairs =
        std::span(pairs).first(std::min(end * lane_count, pairs.size())).subspan(from * lane_count);
    std::ranges::fill(own, PanelBlock{Series(bins), Series(bins)});
    for (std::size_t bin = 0; bin < bins; ++bin) {
      for_each_match(window.slabs()[bin], own_pairs, [&](std::size_t pair, float value) {
        own[pair / lane_count].values[bin][pair % lane_count] = value;
        own[pair / lane_count].seen[bin][pair % lane_count] = 1;
      });
    }
    for (PanelBlock& block : own) set_offset(block, measure->offset_share);
  });
  constexpr std::size_t group_bins = 32;  // so that two cores seldom write to one cache line
  workers.for_groups(bins, group_bins, [&](std::size_t first, std::size_t end) {
    for (std::size_t bin = first; bin < end; ++bin) hide_if_fault(blocks, bin, measure->offset_share);
  });
  workers.for_each(blocks.size(), group_blocks, [&](std::size_t block) {
    take_logarithms(blocks[block]);
    recentre(blocks[block]);
  });
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    pairs[pair].offset = blocks[pair / lane_count].offset[pair % lane_count];
    pairs[pair].centre = blocks[pair / lane_count].centre[pair % lane_count];
  }
  return {measure->kind, bins, std::move(pairs), std::move(blocks)};
}

std::size_t Panel::seen_cells() const {
  std::size_t cells = 0;
  for (const PanelBlock& block : blocks) cells += static_cast<std::size_t>(sum(block.count));
  return cells;
}

Panel hold_back(const Panel& panel, std::uint32_t fold, const Workers& workers) {
  const std::size_t pairs = panel.pairs.size();
  const float missing = 1 - static_cast<float>(panel.seen_cells()) / static_cast<float>(pairs * panel.bins);
  const float wanted = panel_tuning.held_back_share /
                       std::max(missing, panel_tuning.held_back_share / panel_tuning.most_copies);
  const auto copies = static_cast<std::size_t>(std::ceil(wanted));
  std::vector<std::pair<std::size_t, std::uint64_t>> shifts_and_salts;
  std::mt19937_64 random(fold);
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const std::size_t shift = random() % panel.bins;
    shifts_and_salts.emplace_back(shift, random());
  }
  Panel rest{panel.kind, panel.bins, panel.pairs, std::vector<PanelBlock>(panel.blocks.size())};
  workers.for_each(rest.blocks.size(), 1, [&](std::size_t block) {
    PanelBlock& own = rest.blocks[block] = panel.blocks[block];
    for (std::size_t pair = block * lane_count; pair < std::min((block + 1) * lane_count, pairs); ++pair) {
      const auto bins = static_cast<float>(panel.bins);
      const float own_wanted = std::min(
          wanted, panel_tuning.most_pair_share * bins / (bins - own.count[pair % lane_count] + least_weight));
      for_each_gap(panel, pair, [&](std::size_t first, std::size_t end) {
        for (const auto& [shift, salt] : shifts_and_salts) {
          if (random_share_of(first, end, salt) * static_cast<float>(copies) >= own_wanted) continue;
          for (std::size_t bin = first; bin < end; ++bin)
            own.seen[(bin + shift) % panel.bins][pair % lane_count] = 0;
        }
      });
    }
    recentre(own);
  });
  return rest;
}

}  // namespace lacuna::completion
