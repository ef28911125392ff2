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

  // Turns `right` into the solution for matrix + diag(lift), and with `Inverts` the matrix into its inverse.
  // What is left of the pivot's row is also its column, of which each lane has a piece: through the shared
  // `columns`, every lane gets all of it in a quarter of the steps that shuffles take.
  //
  // The inverse takes the place of the cleared columns, as in the sweep operator of statistics, which keeps
  // the matrix symmetric. A pivot's own row is divided only at the end.
  template <bool Inverts>
  __device__ static void solve(float (&matrix)[held][Width], const Vector& lift, Vector& right,
                               float (&columns)[2][held * warp_lanes]) {
    static_assert(banks::stride_ways(sizeof(float), 1) == 1 && banks::stride_ways(sizeof(float4), 0) == 1);
    Vector divisions;  // 1 until the row has had its pivot
#pragma unroll
    for (float& division : divisions) division = 1;
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      const int owner = k / warp_lanes;
      float* column = columns[k % 2];
#pragma unroll
      for (int n = Inverts ? 0 : owner; n < held; ++n)
        column[n * warp_lanes + lane_index()] = Inverts ? matrix[n][k] * divisions[n] : matrix[n][k];
      // Only rounding can leave less than nothing of the diagonal.
      const float inverse = inverse_or_zero(of_row(fmaxf(matrix[owner][k], 0) + lift[owner], k));
      const float pivots_right = of_row(right[owner], k);
      divisions[owner] = index(owner) == k ? inverse : divisions[owner];
      __syncwarp();
#pragma unroll
      for (int n = 0; n < held; ++n) {
        const float multiple = index(n) == k ? 0 : matrix[n][k] * inverse;
#pragma unroll
        for (int j = k + 1; j < Width; ++j) matrix[n][j] -= multiple * column[j];
#pragma unroll
        for (int j = 0; j < (Inverts ? k : 0); ++j) matrix[n][j] -= multiple * column[j];
        matrix[n][k] = index(n) == k ? -1 : multiple;
        right[n] -= multiple * pivots_right;
      }
    }
#pragma unroll
    for (int n = 0; n < held; ++n) {
      right[n] *= divisions[n];
#pragma unroll
      for (float& value : matrix[n]) value *= -divisions[n];
    }
  }

  // A solution that has left the range of floats is written as zero.
  __device__ static void write_solution(const Vector& right, float* solution) {
    bool finite = true;
#pragma unroll
    for (int n = 0; n < held; ++n) finite &= fabsf(right[n]) <= FLT_MAX;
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
