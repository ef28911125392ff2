// One warp solves a small symmetric system in registers, by Gauss–Jordan elimination. A lane holds whole
// rows, so clearing the rows above a pivot takes no more instructions than clearing those below, and no
// substitution has to follow. The matrix is positive semidefinite, so the pivots can be taken in order.
#pragma once

#include <cfloat>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {

// Row i is in lane i % 32, as that lane's row number i / 32. Lanes beyond a narrow system repeat its rows.
template <int Width>
struct Elimination {
  static constexpr int held = divide_up(Width, warp_lanes);
  using Vector = float[held];

  __device__ static int index(int n) { return n * warp_lanes + lane_index() % Width; }

  // Turns matrix + diag(lift) into the multiples of each pivot's row that were subtracted, and does the same
  // to `right`. What is left of the pivot's row is also its column, of which each lane has a piece: through
  // the shared `columns`, every lane gets all of it in a quarter of the steps that shuffles take.
  __device__ static void eliminate(float (&matrix)[held][Width], const Vector& lift, Vector& inverse_pivots,
                                   Vector& right, float (&columns)[2][held * warp_lanes]) {
    static_assert(banks::stride_ways(sizeof(float), 1) == 1 && banks::stride_ways(sizeof(float4), 0) == 1);
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      const int owner = k / warp_lanes;
      float* column = columns[k % 2];
#pragma unroll
      for (int n = owner; n < held; ++n) column[n * warp_lanes + lane_index()] = matrix[n][k];
      // Only rounding can leave less than nothing of the diagonal.
      const float inverse = inverse_or_zero(of_row(fmaxf(matrix[owner][k], 0) + lift[owner], k));
      inverse_pivots[owner] = index(owner) == k ? inverse : inverse_pivots[owner];
      __syncwarp();
#pragma unroll
      for (int n = 0; n < held; ++n) {
        matrix[n][k] = index(n) == k ? 0 : matrix[n][k] * inverse;
#pragma unroll
        for (int j = k + 1; j < Width; ++j) matrix[n][j] -= matrix[n][k] * column[j];
      }
      subtract_row(k, [&](int n, int /*k*/) { return matrix[n][k]; }, right);
    }
  }

  // The same for another right-hand side. `multiple(n, k)` is column k of the lane's row n.
  template <typename Multiple>
  __device__ static void repeat(const Multiple& multiple, Vector& right) {
#pragma unroll
    for (int k = 0; k < Width; ++k) subtract_row(k, multiple, right);
  }

  // After either. A solution that has left the range of floats is written as zero.
  __device__ static void write_solution(const Vector& inverse_pivots, Vector& right, float* solution) {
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
  template <typename Multiple>
  __device__ static void subtract_row(int k, const Multiple& multiple, Vector& right) {
    const float pivots = of_row(right[k / warp_lanes], k);
#pragma unroll
    for (int n = 0; n < held; ++n) right[n] -= multiple(n, k) * pivots;
  }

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
