// From the slopes of runs to the steps of rows and cores. Every sum has a fixed order.
#include "kernels/banks.hpp"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/tucker_kernels.hpp"

namespace lacuna::kernels::cuda::tucker {
namespace {

constexpr int row_threads = 2 * max_rank;
constexpr int core_threads = 1024;

// Shared arrays here are read and written by consecutive threads at consecutive elements, or broadcast.
static_assert(banks::stride_ways(sizeof(float4), 1) == 1 && banks::stride_ways(sizeof(float), 1) == 1);

__device__ std::uint16_t to_half(float value) {
  return __half_as_ushort(__float2half_rn(fit_half(value)));
}

__global__ void round_kernel(Arrays arrays) {
  const std::size_t index = thread_index();
  const std::size_t width = arrays.width;
  if (index < arrays.modes.rows * width) arrays.half_rows[index] = to_half(arrays.rows[index]);
  if (index < descent::mode_count * width * width) {
    const std::size_t line = index / width;
    arrays.half_cores[(line - line % width + index % width) * width + line % width] =
        to_half(arrays.cores[index]);
  }
}

// The penalties on the block's row: their slope, in terms of a, and their bound on the curvature.
struct Penalty {
  float slope = 0;
  float curvature = 0;
};

__device__ Penalty penalty_of(const Arrays& arrays, const SweepOptions& options, std::uint32_t j) {
  const std::uint32_t row = blockIdx.x;
  const auto a = [&](std::uint32_t of) { return arrays.rows[std::size_t{of} * arrays.width + j]; };
  if (row < arrays.modes.first_bin) return {options.ridge * a(row), options.ridge};
  const std::uint32_t earlier = row > arrays.modes.first_bin ? row - 1 : row;
  const std::uint32_t later = row + 1 < arrays.modes.rows ? row + 1 : row;
  return {options.time_ridge * a(row) + options.smoothness * ((a(row) - a(earlier)) + (a(row) - a(later))),
          options.time_ridge + 2 * options.smoothness * static_cast<float>(later - earlier)};
}

// Element threadIdx.x of the slope of the block's row, for the first 2 · width threads.
__device__ float row_slope(const Arrays& arrays, descent::BatchRange range, const SweepOptions& options) {
  __shared__ float4 parts[row_threads];
  __shared__ float sums[row_threads];
  __shared__ float penalty_slopes[max_rank];
  const std::uint32_t width = arrays.width;
  const std::uint32_t quads = width / 2;
  const std::size_t groups = std::size_t{blockIdx.x} * descent::batch_count;
  const std::uint32_t end = arrays.run_starts[groups + range.end];
  const std::uint32_t* starts = arrays.sample_starts + groups;
  const float share = range.share(starts);
  const float spread = descent::spread(arrays.rank, starts[range.end] - starts[range.first]);
  const Penalty penalty = penalty_of(arrays, options, threadIdx.x % width);
  float4 part{};
#pragma unroll 4
  for (std::size_t quad = std::size_t{arrays.run_starts[groups + range.first]} * quads + threadIdx.x;
       quad < std::size_t{end} * quads; quad += row_threads) {
    const float4 run = reinterpret_cast<const float4*>(arrays.run_slopes)[quad];
    part = {part.x + run.x, part.y + run.y, part.z + run.z, part.w + run.w};
  }
  parts[threadIdx.x] = part;
  if (threadIdx.x < width) penalty_slopes[threadIdx.x] = share * penalty.slope;
  __syncthreads();

  float sum = 0;
#pragma unroll 4
  for (std::uint32_t index = threadIdx.x; index < 4 * row_threads; index += 2 * width) {
    sum += reinterpret_cast<const float*>(parts)[index];
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= 2 * width) return 0;
  if (threadIdx.x >= width) {
#pragma unroll 16
    for (std::uint32_t r = 0; r < width; ++r) sum += spread * sums[width + r];
    return sum + share * penalty.curvature;
  }
  const float* core = arrays.cores + arrays.modes.mode_of(blockIdx.x) * width * width;
#pragma unroll 16
  for (std::uint32_t j = 0; j < width; ++j) sum -= penalty_slopes[j] * core[j * width + threadIdx.x];
  return sum;
}

// A block for each row.
__global__ void __launch_bounds__(row_threads)
    step_rows_kernel(Arrays arrays, descent::BatchRange batch, SweepOptions options, float momentum,
                     float* other_rows) {
  __shared__ float slope[row_threads];
  const std::uint32_t width = arrays.width;
  const float* core = arrays.cores + arrays.modes.mode_of(blockIdx.x) * width * width;
  float scale = 1;
  if (threadIdx.x / width == 1) {
    scale = 0;
#pragma unroll 16
    for (std::uint32_t j = 0; j < width; ++j) scale += fabsf(core[j * width + threadIdx.x - width]);
  }
  slope[threadIdx.x] = scale * row_slope(arrays, batch, options);
  __syncthreads();
  if (threadIdx.x >= width) return;

  float downhill = 0;
  float curvature = 0;
#pragma unroll 4
  for (std::uint32_t r = 0; r < width; r += 4) {
    const float4 quad = *reinterpret_cast<const float4*>(core + threadIdx.x * width + r);
    const float line[] = {quad.x, quad.y, quad.z, quad.w};
    for (int k = 0; k < 4; ++k) {
      downhill += line[k] * slope[r + k];
      curvature += fabsf(line[k]) * slope[width + r + k];
    }
  }
  const std::size_t index = std::size_t{blockIdx.x} * width + threadIdx.x;
  const float present = arrays.rows[index];
  const float element =
      present + momentum * (present - other_rows[index]) + descent::tucker_step(downhill, curvature);
  other_rows[index] = element;
  arrays.half_rows[index] = to_half(element);
}

// A block for each row. D is stored times ‖a‖₁.
__global__ void __launch_bounds__(row_threads)
    row_slopes_kernel(Arrays arrays, SweepOptions options, float* row_slopes) {
  const std::size_t width = arrays.width;
  float element = row_slope(arrays, {0, descent::batch_count}, options);
  if (threadIdx.x >= 2 * width) return;
  if (threadIdx.x >= width) {
    float length = 0;
    for (std::size_t j = 0; j < width; ++j) length += fabsf(arrays.rows[blockIdx.x * width + j]);
    element *= length;
  }
  row_slopes[blockIdx.x * 2 * width + threadIdx.x] = element;
}

// Block (j, mode) steps line j of that mode's core.
__global__ void __launch_bounds__(core_threads) step_cores_kernel(Arrays arrays, const float* row_slopes) {
  __shared__ float downhills[core_threads];
  __shared__ float curvatures[core_threads];
  const std::size_t width = arrays.width;
  const std::uint32_t j = blockIdx.x;
  const std::uint32_t mode = blockIdx.y;
  const std::uint32_t r = threadIdx.x % arrays.width;
  const std::size_t end = arrays.modes.first_row(mode + 1);
  float downhill = 0;
  float curvature = 0;
#pragma unroll 8
  for (std::size_t row = arrays.modes.first_row(mode) + threadIdx.x / arrays.width; row < end;
       row += core_threads / arrays.width) {
    const float a = arrays.rows[row * width + j];
    downhill += a * row_slopes[2 * row * width + r];
    curvature += fabsf(a) * row_slopes[(2 * row + 1) * width + r];
  }
  downhills[threadIdx.x] = downhill;
  curvatures[threadIdx.x] = curvature;
  __syncthreads();
  if (threadIdx.x >= width) return;
  for (std::size_t part = r + width; part < core_threads; part += width) {
    downhill += downhills[part];
    curvature += curvatures[part];
  }
  float& element = arrays.cores[(mode * width + j) * width + r];
  element += descent::tucker_step(downhill, curvature);
  arrays.half_cores[(mode * width + r) * width + j] = to_half(element);
}

Grid block_per_row(const Arrays& arrays) {
  return {.blocks = dim3(arrays.modes.rows), .threads = row_threads};
}

}  // namespace

void round_to_halves(const Device& device, const Arrays& arrays) {
  const std::size_t lines = std::max(arrays.modes.rows, descent::mode_count * arrays.width);
  launch(device, round_kernel, grid_over(lines * arrays.width), arrays);
}

void step_rows(const Device& device, const Arrays& arrays, descent::BatchRange batch,
               const SweepOptions& options, float momentum, float* other_rows) {
  launch(device, step_rows_kernel, block_per_row(arrays), arrays, batch, options, momentum, other_rows);
}

void step_cores(const Device& device, const Arrays& arrays, const SweepOptions& options, float* row_slopes) {
  launch(device, row_slopes_kernel, block_per_row(arrays), arrays, options, row_slopes);
  launch(device, step_cores_kernel,
         {.blocks = dim3(arrays.width, descent::mode_count), .threads = core_threads}, arrays, row_slopes);
}

}  // namespace lacuna::kernels::cuda::tucker
