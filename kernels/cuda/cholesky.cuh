// One warp solves a small symmetric system in registers, by Cholesky's method in its root-free form
// G = L·D·Lᵀ. A lane holds whole rows, so after the elimination it has its row of L·D to the left of the
// diagonal and its row of D·Lᵀ to the right, and neither substitution needs a transpose.
#pragma once

#include <cfloat>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {

// Row i is in lane i % 32, as that lane's row number i / 32. Lanes beyond a narrow system repeat its rows.
template <int Width>
struct Cholesky {
  static constexpr int held = divide_up(Width, warp_lanes);
  using Vector = float[held];

  __device__ static int index(int n) { return n * warp_lanes + lane_index() % Width; }

  // Factorises matrix + diag(lift) in place. The pivot's row is also its column, of which each lane has a
  // piece: through the shared `columns`, every lane gets all of it in a quarter of the steps that shuffles
  // take.
  __device__ static void factorise(float (&matrix)[held][Width], const Vector& lift, Vector& inverse_pivots,
                                   float (&columns)[2][held * warp_lanes]) {
    static_assert(banks::stride_ways(sizeof(float), 1) == 1 && banks::stride_ways(sizeof(float4), 0) == 1);
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      const int owner = k / warp_lanes;
      float* column = columns[k % 2];
#pragma unroll
      for (int n = owner; n < held; ++n) column[n * warp_lanes + lane_index()] = matrix[n][k];
      // The matrix is positive semidefinite, so only rounding can leave less than nothing of its diagonal.
      const float inverse = inverse_or_zero(of_row(fmaxf(matrix[owner][k], 0) + lift[owner], k));
      inverse_pivots[owner] = index(owner) == k ? inverse : inverse_pivots[owner];
      __syncwarp();
#pragma unroll
      for (int n = owner; n < held; ++n) {
        const float multiplier = index(n) > k ? matrix[n][k] * inverse : 0;
#pragma unroll
        for (int j = k + 1; j < Width; ++j) matrix[n][j] -= multiplier * column[j];
      }
    }
  }

  // `factorised(n, k)` is column k of the lane's row n. A solution that has left the range of floats is
  // written as zero.
  template <typename Matrix>
  __device__ static void substitute(Matrix factorised, const Vector& inverse_pivots, Vector& right,
                                    float* solution) {
#pragma unroll
    for (int k = 0; k + 1 < Width; ++k) {
      const float known = of_row(right[k / warp_lanes] * inverse_pivots[k / warp_lanes], k);
#pragma unroll
      for (int n = k / warp_lanes; n < held; ++n) {
        const float term = factorised(n, k);
        right[n] -= (index(n) > k ? term : 0) * known;
      }
    }
#pragma unroll
    for (int k = Width - 1; k > 0; --k) {
      const float known = of_row(right[k / warp_lanes] * inverse_pivots[k / warp_lanes], k);
#pragma unroll
      for (int n = 0; n <= k / warp_lanes; ++n) {
        const float term = factorised(n, k);
        right[n] -= (index(n) < k ? term : 0) * known;
      }
    }
    bool finite = true;
#pragma unroll
    for (int n = 0; n < held; ++n) {
      right[n] *= inverse_pivots[n];
      finite &= fabsf(right[n]) <= FLT_MAX;
    }
    finite = __all_sync(all_lanes, finite);
#pragma unroll
    for (int n = 0; n < held; ++n) {
      if (lane_index() < Width) solution[index(n)] = finite ? right[n] : 0;
    }
  }

 private:
  __device__ static float of_row(float value, int row) {
    return __shfl_sync(all_lanes, value, row % warp_lanes);
  }

  __device__ static float inverse_or_zero(float value) {
    float inverse = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    return value >= FLT_MIN ? inverse : 0;
  }
};

}  // namespace lacuna::kernels::cuda
