#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <vector>

#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/team.hpp"

namespace lacuna::kernels::cpu {

struct Pair {
  std::uint32_t origin = 0;
  std::uint32_t destination = 0;

  auto operator<=>(const Pair&) const = default;
};

// A row or column of the block. NaN marks a missing cell, and pads the end to a whole cache line.
struct Fibre {
  const float* values = nullptr;
  const float* weights = nullptr;  // null for all 1
};

// Cells in the form of a Fibre; at first all are missing.
struct Cells {
  static constexpr float missing = std::numeric_limits<float>::quiet_NaN();

  Cells(std::size_t count, Memory& memory)
      : values(round_up(count, line_floats), missing, &memory), weights(&memory) {}

  void keep_weights() { weights.resize(values.size(), 1); }
  float weight(std::size_t cell) const { return weights.empty() ? 1 : weights[cell]; }
  Fibre from(std::size_t cell) const { return {&values[cell], weights.empty() ? nullptr : &weights[cell]}; }

  Array<float> values;
  Array<float> weights;
};

// The pairs that are measured in most bins, as a matrix of pairs × bins. It is held both ways round, so that
// every pass reads its cells in order.
class DenseBlock {
 public:
  explicit DenseBlock(Memory& memory) : memory_(&memory), by_pair_(0, memory) {}

  // `pairs` ascend, and each of `bins` has a cell for each of them.
  DenseBlock(std::vector<Pair> pairs, std::deque<Cells> bins, Memory& memory, Team& team);

  const std::vector<Pair>& pairs() const { return pairs_; }

  // Indices into pairs(), ascending by destination.
  const std::vector<std::uint32_t>& destination_order() const { return destination_order_; }

  const Cells& bin(std::size_t bin) const { return by_bin_[bin]; }
  Fibre pair(std::size_t pair) const { return by_pair_.from(pair * stride_ + head_); }

  void append_missing();
  void replace(std::size_t bin, Cells cells);
  void evict(std::size_t oldest_bins);

 private:
  void copy_to_pairs(std::size_t bin, std::size_t first_pair, std::size_t end_pair);

  Memory* memory_;
  std::vector<Pair> pairs_;
  std::vector<std::uint32_t> destination_order_;
  std::deque<Cells> by_bin_;
  // Pair p's bins begin at p · stride_ + head_. They slide along until the stride is used up.
  Cells by_pair_;
  std::size_t stride_ = 0;
  std::size_t head_ = 0;
};

}  // namespace lacuna::kernels::cpu
