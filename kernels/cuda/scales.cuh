// The powers of two by which columns are divided so that they fit in halves. Each brings its column's largest
// value into [8, 16), so no product of two overflows, whatever the factors' size.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {

// A *quad* is four neighbouring columns. Thread t of a block has quad t modulo their number.
template <int Width>
__device__ int own_quad() {
  return static_cast<int>(threadIdx.x % (Width / 4));
}

template <int Width>
__device__ float4 load_quad(const float* rows, std::size_t row) {
  return reinterpret_cast<const float4*>(rows + row * Width)[own_quad<Width>()];
}

__device__ inline float4 larger_sizes(float4 peaks, float4 values) {
  return {fmaxf(peaks.x, fabsf(values.x)), fmaxf(peaks.y, fabsf(values.y)), fmaxf(peaks.z, fabsf(values.z)),
          fmaxf(peaks.w, fabsf(values.w))};
}

// Exact, for a power of two.
__device__ inline float inverse_of_scale(float scale) {
  return __uint_as_float(0x7F000000U - __float_as_uint(fminf(scale, 0x1p126F)));
}

__device__ inline float4 inverses(float4 scales) {
  return {inverse_of_scale(scales.x), inverse_of_scale(scales.y), inverse_of_scale(scales.z),
          inverse_of_scale(scales.w)};
}

// The largest size in each column, in shared memory. Every thread of the block must clear it, and then add to
// it. Both end with a barrier.
template <int Width>
class ColumnPeaks {
 public:
  __device__ void clear() {
    if (threadIdx.x < Width) peaks_[threadIdx.x] = 0;
    __syncthreads();
  }

  // `peaks` are of the thread's quad.
  __device__ void add(float4 peaks) {
    const float own[] = {peaks.x, peaks.y, peaks.z, peaks.w};
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      float peak = own[column];
#pragma unroll
      for (int step = Width / 4; step < warp_lanes; step *= 2)
        peak = fmaxf(peak, __shfl_xor_sync(all_lanes, peak, step));
      // Floats that are not negative compare as their bits do.
      if (lane_index() < Width / 4)
        atomicMax(reinterpret_cast<int*>(&peaks_[4 * lane_index() + column]), __float_as_int(peak));
    }
    __syncthreads();
  }

  __device__ float4 peaks(int quad) const { return reinterpret_cast<const float4*>(peaks_)[quad]; }

  __device__ float4 scales(int quad) const {
    const auto scale = [](float peak) {
      constexpr int fraction_bits = 23;
      constexpr int scaled_exponent = 3;
      const int exponent = max((__float_as_int(peak) >> fraction_bits) - scaled_exponent, 1);
      return peak > 0 ? __int_as_float(exponent << fraction_bits) : 1;
    };
    const float4 own = peaks(quad);
    return {scale(own.x), scale(own.y), scale(own.z), scale(own.w)};
  }

 private:
  alignas(float4) float peaks_[Width];
};

}  // namespace lacuna::kernels::cuda
