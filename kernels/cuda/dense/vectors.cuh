// The vectors from which operands are made.
#pragma once

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {

// Eight halves, which one instruction loads or stores.
struct alignas(16) Octet {
  Pair at[4];
};

__device__ inline float scaled_value(const FactorView& factor, std::size_t row, int column, int width) {
  return row < factor.rows ? factor.values[row * width + column] / factor.scales[column] : 0;
}

struct RowVectors {
  FactorView factor;
  Ring ring;

  __device__ float at(std::uint32_t slot, int column, int width) const {
    return row_gain * scaled_value(factor, ring.bin_of(slot), column, width);
  }
};

struct PairVectors {
  FactorView origin;
  FactorView destination;
  PairList pairs;

  __device__ float at(std::uint32_t pair, int column, int width) const {
    if (pair >= pairs.count) return 0;
    const std::uint32_t key = pairs.keys[pair];
    return pair_gain * scaled_value(origin, first_index(key), column, width) *
           scaled_value(destination, second_index(key), column, width);
  }
};

struct Vectors {
  explicit Vectors(const CellSpace& space)
      : of_slots{space.factors[time_mode].view(), space.ring},
        of_pairs{space.factors[origin_mode].view(), space.factors[destination_mode].view(), space.pairs} {}

  // A cell's prediction is the sum over the columns of this, times its slot's vector, times its pair's.
  __device__ float scale(int column) const {
    return of_pairs.origin.scales[column] * of_pairs.destination.scales[column] *
           of_slots.factor.scales[column] / (row_gain * pair_gain);
  }

  RowVectors of_slots;
  PairVectors of_pairs;
};

// The two elements of (u, 1) whose product is at this place of a packed row.
__device__ inline int2 terms_of(int place, int width) {
  if (place >= triangle(width)) return {width, place - triangle(width)};
  // The root is exact for the first place of each row, which is all that the floor needs.
  const int row = static_cast<int>((sqrtf(static_cast<float>(8 * place + 1)) - 1) / 2);
  return {row, place - triangle(row)};
}

}  // namespace lacuna::kernels::cuda
