// A stretch of a recording laid out densely, four pairs to a block, as centred logarithms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/fill/smoother.hpp"
#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"

namespace lacuna::completion {

struct PanelBlock {
  Lanes value_of(Lanes rate) const { return lanes::log(rate + offset) - centre; }
  Lanes rate_of(Lanes value) const {
    return lanes::max(lanes::exp(lanes::min(value, ceiling) + centre) - offset, 0);
  }

  Series values;  // ln(rate + offset) − centre, or 0 where `seen` is 0
  Series seen;
  Lanes count{};       // of its measured bins
  Lanes busy_share{};  // of those, that are above zero
  Lanes offset{};
  Lanes centre{};
  Lanes spread{};   // the mean absolute value
  Lanes ceiling{};  // a little above the largest; no estimate passes it
};

struct Panel {
  std::size_t seen_cells() const;

  float seen(std::size_t pair, std::size_t bin) const {
    return blocks[pair / lane_count].seen[bin][pair % lane_count];
  }

  bool is_busy(std::size_t pair) const {
    return blocks[pair / lane_count].busy_share[pair % lane_count] >= least_busy_share;
  }

  MeasureKind kind;
  std::size_t bins;
  Scaling pairs;  // each with a spread of 1
  std::vector<PanelBlock> blocks;
};

// `keys` ascend. Bins that look like a collector's fault count as not seen.
Panel make_panel(Measure measure, const Window& window, std::span<const PairKey> keys,
                 const Workers& workers);

// The panel with about a fifth of its measurements hidden, in gaps like its own: copies of them, moved in
// time. Each fold hides others. Its blocks have centres of their own.
Panel hold_back(const Panel& panel, std::uint32_t fold, const Workers& workers);

}  // namespace lacuna::completion
