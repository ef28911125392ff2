// One block for each row adds up its partial sums; then one warp solves the system in registers, by
// Cholesky's method in its root-free form G = L·D·Lᵀ. A lane holds whole rows of the symmetric matrix, so
// after the elimination it has its row of L to the left of the diagonal and its row of D·Lᵀ to the right, and
// neither substitution needs a transpose.
#include "kernels/cuda/equations.hpp"

#include <cfloat>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr unsigned max_threads = 256;

struct Problem {
  Equations equations;
  FactorView factor;
  const float* first_scales;
  const float* second_scales;
  float ridge;
  float smoothness;
  std::uint32_t first_row;
  std::uint32_t row_step;
};

template <int Width>
__device__ void add_partials(Equations equations, std::size_t row, float* total) {
  constexpr int quads = partial_floats(Width) / 4;
  static_assert(banks::stride_ways(sizeof(float4), 1) == 1);
  const std::uint32_t first = equations.row_starts[row];
  const std::uint32_t last = equations.row_starts[row + 1];
  const auto* partials = reinterpret_cast<const float4*>(equations.partials);
  for (unsigned quad = threadIdx.x; quad < quads; quad += blockDim.x) {
    float4 sum{};
#pragma unroll 8
    for (std::size_t partial = first; partial < last; ++partial) {
      const float4 term = __ldg(&partials[partial * quads + quad]);
      sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
    }
    reinterpret_cast<float4*>(total)[quad] = sum;
  }
}

// Row i of the system is in lane i % 32, as its row number i / 32.
template <int Width>
class System {
 public:
  __device__ System(const Problem& problem, std::size_t row, const float* total) {
    // Triangular numbers take every value once modulo a power of two, so the packed form needs no padding.
    static_assert(banks::ways(sizeof(float), [](int lane) { return triangle(lane); }) == 1);
    float scales[held];
#pragma unroll
    for (int n = 0; n < held; ++n)
      scales[n] = problem.first_scales[index(n)] * problem.second_scales[index(n)];
#pragma unroll
    for (int n = 0; n < held; ++n) {
      const int i = index(n);
      float ridge = problem.ridge;
      right_[n] = total[triangle(Width) + i] * scales[n];
      for (const std::size_t neighbour : {row - 1, row + 1}) {
        if (problem.smoothness == 0 || neighbour >= problem.factor.rows) continue;
        ridge += problem.smoothness;
        right_[n] += problem.smoothness * problem.factor.values[neighbour * Width + i];
      }
      lift_[n] = diagonal_guard * total[triangle(i) + i] * scales[n] * scales[n] + ridge;
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const float left = total[triangle(i) + j];
        const float above = total[triangle(j) + i];
        matrix_[n][j] = (j <= i ? left : above) * scales[n] * of_row(scales[j / warp_lanes], j);
      }
    }
  }

  // Factorises, and substitutes forwards on the way.
  __device__ void eliminate() {
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      const int owner = k / warp_lanes;
      // G is positive semidefinite, so only rounding can leave less than nothing of its diagonal.
      const float pivot = of_row(fmaxf(matrix_[owner][k], 0) + lift_[owner], k);
      const float inverse = pivot >= FLT_MIN ? __fdividef(1, pivot) : 0;
      if (index(owner) == k) inverse_pivots_[owner] = inverse;

      float multipliers[held];
      const float right = of_row(right_[owner], k);
#pragma unroll
      for (int n = owner; n < held; ++n) {
        multipliers[n] = index(n) > k ? matrix_[n][k] * inverse : 0;
        right_[n] -= multipliers[n] * right;
      }
#pragma unroll
      for (int j = k + 1; j < Width; ++j) {
        const float above = of_row(matrix_[owner][j], k);
#pragma unroll
        for (int n = owner; n < held; ++n) matrix_[n][j] -= multipliers[n] * above;
      }
    }
  }

  // A row that has left the range of floats starts again from zero.
  __device__ void substitute_backwards(float* solution) {
#pragma unroll
    for (int k = Width - 1; k > 0; --k) {
      const int owner = k / warp_lanes;
      const float known = of_row(right_[owner] * inverse_pivots_[owner], k);
#pragma unroll
      for (int n = 0; n <= owner; ++n) right_[n] -= index(n) < k ? matrix_[n][k] * known : 0;
    }
    bool finite = true;
#pragma unroll
    for (int n = 0; n < held; ++n) {
      right_[n] *= inverse_pivots_[n];
      finite &= fabsf(right_[n]) <= FLT_MAX;
    }
    finite = __all_sync(all_lanes, finite);
    if (lane_index() >= Width) return;
#pragma unroll
    for (int n = 0; n < held; ++n) solution[index(n)] = finite ? right_[n] : 0;
  }

 private:
  static constexpr int held = divide_up(Width, warp_lanes);

  // Lanes beyond a narrow system repeat its rows.
  __device__ static int index(int n) { return n * warp_lanes + lane_index() % Width; }
  __device__ static float of_row(float value, int row) {
    return __shfl_sync(all_lanes, value, row % warp_lanes);
  }

  float matrix_[held][Width];
  float lift_[held];  // what the guard and the ridge add to the diagonal
  float right_[held];
  float inverse_pivots_[held] = {};
};

template <int Width>
__global__ void __launch_bounds__(max_threads) solve_rows(Problem problem) {
  __shared__ alignas(16) float total[partial_floats(Width)];
  const std::size_t row = problem.first_row + std::size_t{blockIdx.x} * problem.row_step;
  add_partials<Width>(problem.equations, row, total);
  __syncthreads();
  if (warp_index() > 0) return;
  System<Width> system(problem, row, total);
  system.eliminate();
  system.substitute_backwards(problem.factor.values + row * Width);
}

void solve_every(const Device& device, const Problem& problem, int width) {
  const std::uint32_t rows = divide_up(problem.factor.rows - problem.first_row, problem.row_step);
  // Few rows have many partial sums each, and want many threads; many rows want many blocks in flight.
  const unsigned threads = rows <= 2 * device.multiprocessors() ? max_threads : 2 * warp_lanes;
  with_width(width,
             [&](auto constant) { launch(device, solve_rows<constant()>, {dim3(rows), threads}, problem); });
}

}  // namespace

void solve(const Device& device, Equations equations, const FactorSet& factors, Mode mode,
           const SweepOptions& options) {
  const Factor& factor = factors[mode];
  if (factor.rows() == 0) return;
  Problem problem{.equations = equations,
                  .factor = factor.view(),
                  .first_scales = factors[first_other(mode)].view().scales,
                  .second_scales = factors[second_other(mode)].view().scales,
                  .ridge = mode == time_mode ? options.time_ridge : options.ridge,
                  .smoothness = mode == time_mode ? options.smoothness : 0,
                  .first_row = 0,
                  .row_step = 1};
  if (problem.smoothness == 0) return solve_every(device, problem, factor.width());
  problem.row_step = 2;
  for (std::uint64_t half_round = 0; half_round < 2ULL * options.smoothing_rounds; ++half_round) {
    problem.first_row = half_round % 2;
    solve_every(device, problem, factor.width());
  }
}

}  // namespace lacuna::kernels::cuda
