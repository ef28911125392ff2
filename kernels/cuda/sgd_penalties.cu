// What comes before and after the updates of an SGD epoch. Components are independent here, so the kernels
// that need a sum or a barrier give each one a block.
#include "kernels/banks.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/sgd_kernels.hpp"

namespace lacuna::kernels::cuda::sgd {
namespace {

constexpr int component_threads = warp_lanes * warp_lanes;

__device__ float sum_warp(float value) {
  for (int bit = 1; bit < warp_lanes; bit *= 2) value += __shfl_xor_sync(all_lanes, value, bit);
  return value;
}

// Block (r, 0) is for P, and (r, 1) for C.
__global__ void __launch_bounds__(component_threads) powers_kernel(Matrix matrix) {
  __shared__ float2 warp_sums[warp_lanes];
  static_assert(banks::stride_ways(sizeof(float2), 1) == 1);
  const Side side = blockIdx.y == 0 ? matrix.pairs : matrix.bins;
  float squares = 0;
  float mass = 0;
#pragma unroll 8
  for (std::size_t row = threadIdx.x; row < side.count; row += component_threads) {
    const float element = side.rows[row * matrix.width + blockIdx.x];
    squares += side.masses[row] * element * element;
    mass += side.masses[row];
  }
  const float2 sums{sum_warp(squares), sum_warp(mass)};
  if (lane_index() == 0) warp_sums[warp_index()] = sums;
  __syncthreads();
  const float2 part = warp_sums[lane_index()];
  const float power = sum_warp(part.x) / fmaxf(sum_warp(part.y), 1) + descent::least_power;
  if (threadIdx.x == 0) side.powers[blockIdx.x] = power;
}

__global__ void shrink_pairs_kernel(Matrix matrix, float ridge) {
  const std::size_t index = thread_index();
  const std::size_t pair = index / matrix.width;
  if (pair >= matrix.pairs.count) return;
  const float held = descent::hold(matrix.pairs.masses[pair], matrix.bins.powers[index % matrix.width]);
  matrix.pairs.rows[index] = descent::penalised(matrix.pairs.rows[index], held, ridge, 0.F, 0, 0.F);
}

__global__ void __launch_bounds__(component_threads)
    smooth_bins_kernel(Matrix matrix, SweepOptions options, float* all_anchors) {
  const std::size_t bins = matrix.bins.count;
  const auto element = [&](std::size_t bin) -> float& {
    return matrix.bins.rows[bin * matrix.width + blockIdx.x];
  };
  float* anchors = all_anchors + blockIdx.x * bins;
  const float power = matrix.pairs.powers[blockIdx.x];
  for (std::size_t half_round = 0; half_round < 2 * std::size_t{options.smoothing_rounds}; ++half_round) {
    for (std::size_t bin = 2 * threadIdx.x + half_round % 2; bin < bins; bin += 2 * component_threads) {
      if (half_round < 2) anchors[bin] = element(bin);
      const bool has_earlier = bin > 0;
      const bool has_later = bin + 1 < bins;
      element(bin) = descent::penalised(
          anchors[bin], descent::hold(matrix.bins.masses[bin], power), options.time_ridge, options.smoothness,
          has_earlier + has_later, (has_earlier ? element(bin - 1) : 0) + (has_later ? element(bin + 1) : 0));
    }
    __syncthreads();
  }
}

}  // namespace

void find_powers(const Device& device, const Matrix& matrix) {
  launch(device, powers_kernel, {.blocks = dim3(matrix.width, 2), .threads = component_threads}, matrix);
}

void penalise(const Device& device, const Matrix& matrix, const SweepOptions& options, float* anchors) {
  launch(device, shrink_pairs_kernel, grid_over(std::size_t{matrix.pairs.count} * matrix.width), matrix,
         options.ridge);
  launch(device, smooth_bins_kernel, {.blocks = dim3(matrix.width), .threads = component_threads}, matrix,
         options, anchors);
}

}  // namespace lacuna::kernels::cuda::sgd
