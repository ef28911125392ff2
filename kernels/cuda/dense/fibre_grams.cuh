// Two fibres' Gram matrices in one warp's registers: Σ w·v·vᵀ over their terms, where v is a term's vector.
//
// A *plane* is eight columns. Both fibres have the same vectors, so one product takes a plane of each,
// weighted, times a plane that is not. It gives a *square* of 8 × 8 for each, and none lies above the
// diagonal.
#pragma once

#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {

template <int PassWidth>
class FibreGrams {
 public:
  static constexpr int width = width_for(PassWidth);
  static constexpr int planes = PassWidth / 8;
  static constexpr int squares = triangle(planes);

  // Of 16 terms. `vectors` has each plane as a B. `weights` is an A whose upper rows are all the first
  // fibre's, and whose lower rows are the second's.
  __device__ void add(const Pair (&vectors)[width / 16][4], const Pair (&weights)[4]) {
    const auto plane = [&](int number) { return &vectors[number / 2][number % 2 * 2]; };
#pragma unroll
    for (int row = 0; row < planes; ++row) {
      Pair weighted[4];
#pragma unroll
      for (int word = 0; word < 4; ++word) weighted[word] = multiply(weights[word], plane(row)[word / 2]);
#pragma unroll
      for (int column = 0; column <= row; ++column)
        mma(sums_[triangle(row) + column], weighted, plane(column)[0], plane(column)[1]);
    }
  }

  // Calls `take` with each square's row and column, counted in planes, and the lane's two sums for each
  // fibre. Those are as if the fibre's vectors had been multiplied by its gains.
  template <typename Take>
  __device__ void for_each_square(const float* first_gains, const float* second_gains, Take take) const {
    float2 across[planes][2];
#pragma unroll
    for (int row = 0; row < planes; ++row) {
      across[row][0] = reinterpret_cast<const float2*>(first_gains)[4 * row + member_index()];
      across[row][1] = reinterpret_cast<const float2*>(second_gains)[4 * row + member_index()];
      const float down[] = {first_gains[8 * row + group_index()], second_gains[8 * row + group_index()]};
#pragma unroll
      for (int column = 0; column <= row; ++column) {
        const auto of = [&](int fibre) {
          const float* sums = &sums_[triangle(row) + column][2 * fibre];
          return float2{sums[0] * down[fibre] * across[column][fibre].x,
                        sums[1] * down[fibre] * across[column][fibre].y};
        };
        take(row, column, of(0), of(1));
      }
    }
  }

  // Puts a lane's two sums of a square in their places in a partial sum.
  __device__ static void pack(int row_plane, int column_plane, float2 sums, float* partial) {
    const int row = 8 * row_plane + group_index();
    const int column = 8 * column_plane + 2 * member_index();
    const bool is_below = column_plane < row_plane;
    if (is_below || column <= row) partial[triangle(row) + column] = sums.x;
    if (is_below || column < row) partial[triangle(row) + column + 1] = sums.y;
  }

 private:
  float sums_[squares][4] = {};
};

}  // namespace lacuna::kernels::cuda
