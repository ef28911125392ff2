// The operands of the dense products, and the vectors from which they are made.
#pragma once

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/dense/fold.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {

// An *operand* has one row of halves for each vector u, packed as a partial sum is: the lower triangle of
// u·uᵀ, then u. To use the range of a half, u is a row in the scale of the factor's copies times row_gain, or
// the product of two such times pair_gain. Rows with no vector are zero.
inline constexpr float row_gain = 8;
inline constexpr float pair_gain = 0.5F;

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

  RowVectors of_slots;
  PairVectors of_pairs;
};

// The two elements of (u, 1) whose product is at this place of a packed row.
__device__ inline int2 terms_of(int place, int width) {
  return place < triangle(width) ? place_in_triangle(place) : int2{width, place - triangle(width)};
}

}  // namespace lacuna::kernels::cuda
