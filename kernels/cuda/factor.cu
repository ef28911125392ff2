#include "kernels/cuda/factor.hpp"

#include <algorithm>

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/scales.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr unsigned copy_threads = 1024;
// One block finds the peaks of this many rows sooner than another kernel could start.
constexpr std::uint32_t rows_per_scan = 1024;

struct Matrix {
  const float* values;
  std::uint32_t rows;
};

template <int Width>
__device__ void scan(ColumnPeaks<Width>& peaks, Matrix matrix, std::uint32_t first_row) {
  constexpr std::uint32_t rows_at_once = copy_threads / (Width / 4);
  peaks.clear();
  await_earlier_kernel();
  float4 own{};
#pragma unroll
  for (std::uint32_t offset = 0; offset < rows_per_scan; offset += rows_at_once) {
    const std::uint32_t row = first_row + offset + threadIdx.x / (Width / 4);
    own = larger_sizes(own, row < matrix.rows ? load_quad<Width>(matrix.values, row) : float4{});
  }
  peaks.add(own);
}

// Each block turns its share of the rows into one row of their peaks.
template <int Width>
__global__ void __launch_bounds__(copy_threads) find_peaks(Matrix matrix, float4* peak_rows) {
  __shared__ ColumnPeaks<Width> peaks;
  scan(peaks, matrix, blockIdx.x * rows_per_scan);
  if (threadIdx.x < Width / 4) peak_rows[blockIdx.x * (Width / 4) + threadIdx.x] = peaks.peaks(threadIdx.x);
}

// `sample` has the same peaks as the factor, and every block finds them. Then a thread copies one quad.
template <int Width>
__global__ void __launch_bounds__(copy_threads) make_copies(FactorView factor, Matrix sample) {
  __shared__ ColumnPeaks<Width> peaks;
  scan(peaks, sample, 0);
  const std::size_t row = thread_index() / (Width / 4);
  if (row >= factor.copy_rows()) return;
  const int quad = own_quad<Width>();
  const float4 scales = peaks.scales(quad);
  if (row == 0) reinterpret_cast<float4*>(factor.scales)[quad] = scales;
  const float4 scaled =
      row < factor.rows ? load_quad<Width>(factor.values, row) * inverses(scales) : float4{};
  const uint2 halves{to_pair(scaled.x, scaled.y), to_pair(scaled.z, scaled.w)};

  const int plane = quad / 2;
  reinterpret_cast<uint2*>(factor.planes + row / 8 * 8 * Width)[plane * 16 + row % 8 * 2 + quad % 2] = halves;
  constexpr int share_planes = std::min(Width / 8, 4);
  Pair* shares = reinterpret_cast<Pair*>(factor.interleaved + row * Width) + plane / 4 * 16 + plane % 4;
  shares[2 * (quad % 2) * share_planes] = halves.x;
  shares[(2 * (quad % 2) + 1) * share_planes] = halves.y;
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
  peak_rows_ = Buffer<float>(device_, rows > rows_per_scan ? 2 * divide_up(rows, rows_per_scan) * width_ : 0);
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
  if (!std::exchange(stale_, false)) return;
  with_width(width_, [&](auto constant) {
    constexpr int width = constant();
    Matrix sample{values_.data(), rows_};
    for (float* next = peak_rows_.data(); sample.rows > rows_per_scan; next += sample.rows * width) {
      const std::uint32_t blocks = divide_up(sample.rows, rows_per_scan);
      launch(device_, find_peaks<width>, {dim3(blocks), copy_threads, 0, true}, sample,
             reinterpret_cast<float4*>(next));
      sample = {next, blocks};
    }
    launch(device_, make_copies<width>,
           {dim3(divide_up(view().copy_rows() * (width / 4), copy_threads)), copy_threads, 0, true}, view(),
           sample);
  });
}

FactorView Factor::view() const {
  return {values_.data(), scales_.data(), copies_.data(), copies_.data() + copies_.size() / 2, rows_};
}

}  // namespace lacuna::kernels::cuda
