#include "kernels/cpu/dense_block.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace lacuna::kernels::cpu {
namespace {

// An odd number of cache lines, so that neighbouring pairs do not compete for the same sets of the cache.
std::size_t stride_for(std::size_t bins) {
  return ((divide_up(bins + bins / 4, line_floats) + 2) | 1) * line_floats;
}

}  // namespace

DenseBlock::DenseBlock(std::vector<Pair> pairs, std::deque<Cells> bins, Memory& memory, Team& team)
    : memory_(&memory),
      pairs_(std::move(pairs)),
      destination_order_(pairs_.size()),
      by_bin_(std::move(bins)),
      by_pair_(pairs_.size() * stride_for(by_bin_.size()), memory),
      stride_(stride_for(by_bin_.size())) {
  std::iota(destination_order_.begin(), destination_order_.end(), 0);
  std::ranges::sort(destination_order_, {},
                    [&](std::uint32_t p) { return std::pair(pairs_[p].destination, p); });
  if (std::ranges::any_of(by_bin_, [](const Cells& cells) { return !cells.weights.empty(); })) {
    by_pair_.keep_weights();
  }
  constexpr std::size_t tile = 64;
  team.for_each(divide_up(pairs_.size(), tile), by_pair_.values.size(), [&](std::size_t chunk, std::size_t) {
    for (std::size_t bin = 0; bin < by_bin_.size(); ++bin) {
      copy_to_pairs(bin, chunk * tile, std::min(pairs_.size(), (chunk + 1) * tile));
    }
  });
}

void DenseBlock::append_missing() {
  const std::size_t bins = by_bin_.size();
  if (head_ + bins + 1 + line_floats > stride_) {
    const std::size_t stride = stride_for(bins);
    Cells moved(pairs_.size() * stride, *memory_);
    if (!by_pair_.weights.empty()) moved.keep_weights();
    for (std::size_t p = 0; p < pairs_.size(); ++p) {
      const Fibre fibre = pair(p);
      std::copy_n(fibre.values, bins, &moved.values[p * stride]);
      if (fibre.weights != nullptr) std::copy_n(fibre.weights, bins, &moved.weights[p * stride]);
    }
    by_pair_ = std::move(moved);
    stride_ = stride;
    head_ = 0;
  }
  by_bin_.emplace_back(pairs_.size(), *memory_);
}

void DenseBlock::replace(std::size_t bin, Cells cells) {
  if (!cells.weights.empty()) by_pair_.keep_weights();
  by_bin_[bin] = std::move(cells);
  copy_to_pairs(bin, 0, pairs_.size());
}

void DenseBlock::evict(std::size_t oldest_bins) {
  for (std::size_t bin = 0; bin < oldest_bins; ++bin) by_bin_.pop_front();
  head_ += oldest_bins;
}

void DenseBlock::copy_to_pairs(std::size_t bin, std::size_t first_pair, std::size_t end_pair) {
  const Cells& cells = by_bin_[bin];
  for (std::size_t p = first_pair; p < end_pair; ++p) {
    const std::size_t cell = p * stride_ + head_ + bin;
    by_pair_.values[cell] = cells.values[p];
    if (!by_pair_.weights.empty()) by_pair_.weights[cell] = cells.weight(p);
  }
}

}  // namespace lacuna::kernels::cpu
