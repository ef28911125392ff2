// One warp solves one row's normal equations. A smooth factor is solved many times over with new right-hand
// sides, so its systems are inverted once and kept.
#pragma once

#include <cfloat>

#include "kernels/cuda/elimination.cuh"
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/scales.cuh"

namespace lacuna::kernels::cuda {

template <int Width>
struct KeptSystem {
  float inverse[Width][Width];  // in the scale of the sums; by columns, so that a warp's accesses coalesce
  float inverse_scales[Width];
  float unpulled[Width];  // the solution if the neighbours were zero
  float before[Width];    // the row, before the next smoothing
};

// Shared memory for one warp.
template <int Width>
struct alignas(16) SystemRoom {
  float total[partial_floats(width_for(Width))];  // the row's partial sums, added up
  float columns[2][Elimination<Width>::held * warp_lanes];
};

// What a lane reads from global memory, for each of its rows of the system.
template <int Width>
struct LaneInputs {
  using Method = Elimination<Width>;

  __device__ LaneInputs(const Solving& solving, SumScales scales, std::size_t row) {
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      inverse_scales[n] = inverse_of_scale(fmaxf(scales.of(Method::index(n)), FLT_MIN));
      before[n] =
          solving.kept != nullptr ? solving.factor.values[row * width_for(Width) + Method::index(n)] : 0;
    }
  }

  typename Method::Vector inverse_scales;
  typename Method::Vector before;
};

// The system stays in the scale of its sums, which are powers of two, so only the ridge and the answers are
// converted.
template <int Width, bool Keeps>
__device__ void solve_row(const Solving& solving, std::size_t row, const LaneInputs<Width>& inputs,
                          SystemRoom<Width>& room) {
  using Method = Elimination<Width>;
  const auto& [inverse_scales, before] = inputs;
  const float neighbours = (row > 0 ? 1.0F : 0.0F) + (row + 1 < solving.factor.rows ? 1.0F : 0.0F);
  const float ridge = solving.ridge + neighbours * solving.smoothness;
  float matrix[Method::held][Width];
  typename Method::Vector lift;  // what the guard and the ridge add to the diagonal
  typename Method::Vector right;
#pragma unroll
  for (int n = 0; n < Method::held; ++n) {
    const int i = Method::index(n);
    right[n] = room.total[triangle(width_for(Width)) + i];
    lift[n] = diagonal_guard * room.total[triangle(i) + i] + ridge * inverse_scales[n] * inverse_scales[n];
    // Of the places for (i, j) and (j, i), the later is the one in the lower triangle.
#pragma unroll
    for (int j = 0; j < Width; ++j) matrix[n][j] = room.total[max(triangle(i), triangle(j - 1) + i) + j];
  }
  Method::template solve<Keeps>(matrix, lift, right, room.columns);
#pragma unroll
  for (int n = 0; n < Method::held; ++n) right[n] *= inverse_scales[n];
  if constexpr (!Keeps) return Method::write_solution(right, solving.factor.values + row * width_for(Width));

  if (lane_index() >= Width) return;
  KeptSystem<Width>& kept = reinterpret_cast<KeptSystem<Width>*>(solving.kept)[row];
#pragma unroll
  for (int n = 0; n < Method::held; ++n) {
    const int i = Method::index(n);
    kept.inverse_scales[i] = inverse_scales[n];
    kept.unpulled[i] = right[n];
    kept.before[i] = before[n];
#pragma unroll
    for (int j = 0; j < Width; ++j) kept.inverse[j][i] = matrix[n][j];
  }
}

}  // namespace lacuna::kernels::cuda
