// From the pairs' sums to the normal equations of their origins, or of their destinations.
#pragma once

#include <cstdint>

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/equations.hpp"

namespace lacuna::kernels::cuda {

// Multipliers for the two parts of a packed row.
struct Gains {
  float gram;
  float right;
};

class PairFold {
 public:
  // The factors may not change their numbers of rows.
  PairFold(const CellSpace& space, Mode mode);

  // For each row, gains · Σ over its pairs of their sums ∘ the other node's operand row.
  PartialSums run(const std::uint16_t* pair_sums, Gains gains) const;

 private:
  const Device& device_;
  const Factor& other_;
  Buffer<NodePair> terms_;             // by row
  Buffer<std::uint32_t> term_starts_;  // by partial sum
  Buffer<std::uint32_t> row_starts_;
  Buffer<std::uint16_t> operand_;
  Buffer<float> partials_;
};

}  // namespace lacuna::kernels::cuda
