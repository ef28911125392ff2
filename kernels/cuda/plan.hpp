// Shares one pass over the sparse tensor out among thread blocks, and each block's share among its warps.
// This is host code alone: it reads no tile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "kernels/balancer.hpp"
#include "kernels/cuda/tile.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// Consecutive tiles of one row.
struct Segment {
  const Tile* tiles = nullptr;
  std::uint32_t count = 0;
  std::uint32_t row = 0;
  // Added to each key's second index, modulo 2³². An entry whose sum is outside the factor counts for
  // nothing, which is how a bin is evicted without touching a tile.
  std::uint32_t shift = 0;
};

inline constexpr std::uint32_t keep_summing = std::numeric_limits<std::uint32_t>::max();

// Tensor cores round their sums toward zero. Ending a sum this soon keeps the bias far below the guard.
inline constexpr std::uint32_t max_tiles_per_sum = 2048;

// A piece of a segment that one warp takes.
struct alignas(16) Run : Segment {
  std::uint32_t partial = keep_summing;  // to write at its end, or at a warp's end to add to
  std::uint32_t tiles_before = 0;        // in the whole pass
};

struct Plan {
  std::vector<Run> runs;
  std::vector<std::uint32_t> warp_starts;  // warp w of the grid has the runs from [w] up to [w + 1]
  std::vector<std::uint32_t> row_starts;   // row i has the partial sums from [i] up to [i + 1]
  std::uint32_t blocks = 0;
  std::size_t tiles = 0;
  double imbalance = 1;  // of the blocks' modelled costs
};

struct PassTraits {
  // Those of a block's warps that end in the same row have one partial sum between them.
  bool shares_last_sums = false;
  bool is_bank_ordered = false;
};

// Remembers its last partition, from which the next one is conducted.
class Planner {
 public:
  Planner(Balancing balancing, std::uint32_t max_blocks, std::uint32_t warps_per_block);

  // `segments` ascend by row, and none is empty.
  Plan plan(std::span<const Segment> segments, std::uint32_t rows, PassTraits traits = {});

 private:
  struct Chunks;
  std::vector<std::uint32_t> partition(const Chunks& chunks, std::uint32_t blocks);

  Balancing balancing_;
  std::uint32_t max_blocks_;
  std::uint32_t warps_per_block_;
  HeatBalancer balancer_;
};

}  // namespace lacuna::kernels::cuda
