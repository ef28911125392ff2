// A stretch of a recording laid out densely, four pairs to a block, as centred logarithms.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/fill/smoother.hpp"
#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"

namespace lacuna::completion {

struct PanelBlock {
  Series values;  // ln(rate + offset) − centre, or 0 where `seen` is 0
  Series seen;
  Lanes busy_share{};  // of its measured bins, that are above zero
  Lanes offset{};
  Lanes centre{};
  Lanes spread{};   // the mean absolute value
  Lanes ceiling{};  // a little above the largest; no estimate passes it
};

// Bins that look like a collector's fault count as not seen.
struct Panel {
  // Cores that share out the bins take this many at a time, so that they do not write to the same cache
  // lines.
  static constexpr std::size_t bins_per_group = 32;

  // `keys` ascend.
  Panel(Measure measure, const Window& window, std::span<const PairKey> keys, const Workers& workers);

  float seen(std::size_t pair, std::size_t bin) const {
    return blocks[pair / lane_count].seen[bin][pair % lane_count];
  }

  bool is_busy(std::size_t pair) const {
    return blocks[pair / lane_count].busy_share[pair % lane_count] >= least_busy_share;
  }

  float value(std::size_t pair, float rate) const { return pairs[pair].scaled(rate); }
  float rate(std::size_t pair, float value) const {
    const float reached = std::min(value, blocks[pair / lane_count].ceiling[pair % lane_count]);
    return std::max(std::exp(reached + pairs[pair].centre) - pairs[pair].offset, 0.F);
  }

  MeasureKind kind;
  BinIndex first;
  std::size_t bins;
  Scaling pairs;  // each with a spread of 1
  std::vector<PanelBlock> blocks;
};

// The window with about a fifth of its measurements hidden, in gaps like its own: copies of them, moved in
// time. Each fold hides others.
Window hold_back(const Window& window, const Panel& panel, std::uint32_t fold, const Workers& workers);

}  // namespace lacuna::completion
