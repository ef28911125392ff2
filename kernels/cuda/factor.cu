#include "kernels/cuda/factor.hpp"

#include <algorithm>

#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr int copy_threads = 1024;
constexpr int scaled_exponent = 3;
constexpr int least_exponent = -126;

// The grid's first dimension is the column. Blocks along the second each find its peak, and share its rows.
__global__ void __launch_bounds__(copy_threads) make_copies(FactorView factor, int width) {
  __shared__ unsigned warp_peaks[copy_threads / warp_lanes];
  static_assert(banks::stride_ways(sizeof(unsigned), 1) == 1);
  await_earlier_kernel();
  const unsigned column = blockIdx.x;

  float peak = 0;
#pragma unroll 4
  for (std::size_t row = threadIdx.x; row < factor.rows; row += copy_threads) {
    peak = fmaxf(peak, fabsf(factor.values[row * width + column]));
  }
  // Floats that are not negative compare as their bits do.
  const unsigned warp_peak = __reduce_max_sync(all_lanes, __float_as_uint(peak));
  if (lane_index() == 0) warp_peaks[warp_index()] = warp_peak;
  __syncthreads();
  peak = __uint_as_float(__reduce_max_sync(all_lanes, warp_peaks[lane_index()]));

  const int exponent = peak > 0 ? max(ilogbf(peak) - scaled_exponent, least_exponent) : 0;
  if (threadIdx.x == 0 && blockIdx.y == 0) factor.scales[column] = ldexpf(1, exponent);
  const float shrink = ldexpf(1, -exponent);
  const std::size_t plane = column / 8;
  const std::size_t group = column % 8;
  const std::size_t interleaved_place =
      plane / 4 * 32 + group / 2 * min(width / 4, 8) + plane % 4 * 2 + group % 2;
  const std::size_t share = divide_up(factor.copy_rows(), gridDim.y);
  const std::size_t end = min(factor.copy_rows(), (blockIdx.y + 1) * share);
  for (std::size_t row = blockIdx.y * share + threadIdx.x; row < end; row += copy_threads) {
    const float value = row < factor.rows ? __ldg(&factor.values[row * width + column]) * shrink : 0;
    const std::uint16_t half = __half_as_ushort(__float2half(value));
    factor.planes[row / 8 * 8 * width + plane * 64 + row % 8 * 8 + group] = half;
    factor.interleaved[row * width + interleaved_place] = half;
  }
}

}  // namespace

Factor::Factor(const Device& device, std::size_t rank)
    : device_(device), rank_(rank), width_(width_for(rank)), scales_(device, width_) {
  reshape(0, 0);
}

void Factor::copy_rows(float* to, const float* from, std::size_t rows) const {
  if (rows == 0) return;
  check(cudaMemcpyAsync(to, from, rows * width_ * sizeof(float), cudaMemcpyDeviceToDevice, device_.stream()),
        "moving a factor");
}

void Factor::reshape(std::uint32_t dropped, std::uint32_t rows) {
  Buffer<float> values(device_, std::size_t{rows} * width_);
  const std::uint32_t kept = std::min(rows, rows_ - dropped);
  if (kept < rows) values.zero();
  copy_rows(values.data(), values_.data() + std::size_t{dropped} * width_, kept);
  values_ = std::move(values);
  rows_ = rows;
  copies_ = Buffer<std::uint16_t>(device_, 2 * view().copy_rows() * width_);
  stale_ = true;
}

void Factor::append_copy_of_last_row() {
  reshape(0, rows_ + 1);
  float* newest = values_.data() + values_.size() - width_;
  if (rows_ > 1) copy_rows(newest, newest - width_, 1);
}

void Factor::assign(std::span<const float> values) {
  std::vector<float> padded(values_.size());
  for (std::size_t row = 0; row < rows_; ++row)
    std::copy_n(&values[row * rank_], rank_, &padded[row * width_]);
  values_.upload(padded);
  stale_ = true;
}

std::vector<float> Factor::unpadded() const {
  const std::vector<float> padded = values_.download();
  std::vector<float> values(rows_ * rank_);
  for (std::size_t row = 0; row < rows_; ++row)
    std::copy_n(&padded[row * width_], rank_, &values[row * rank_]);
  return values;
}

void Factor::refresh_copies() {
  const unsigned shares = std::max(1U, device_.multiprocessors() / width_);
  launch(device_, make_copies, {dim3(width_, shares), copy_threads, 0, true}, view(), width_);
  stale_ = false;
}

void Factor::refresh_stale_copies() {
  if (stale_) refresh_copies();
}

FactorView Factor::view() const {
  return {values_.data(), scales_.data(), copies_.data(), copies_.data() + copies_.size() / 2, rows_};
}

}  // namespace lacuna::kernels::cuda
