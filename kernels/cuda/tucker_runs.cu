// The slope of a run, 16 samples at a time. Their rows a are gathered in half precision straight into the
// operands of the tensor cores, which recompute c = a·B; all that follows is in single precision.
//
// A product does not care how its inner index is numbered. So lane (g, m) takes elements 4m to 4m + 3 of each
// 16, in one load, both of a row a and of a column of B.
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/tucker_kernels.hpp"

namespace lacuna::kernels::cuda::tucker {
namespace {

constexpr int tile_samples = 16;
constexpr int block_warps = 4;

template <int Width>
struct Core {
  static constexpr int depths = Width / 16;
  static constexpr int panels = Width / 8;

  // c of samples g and g + 8, in columns 2m and 2m + 1 of each panel of 8.
  struct Products {
    float at[panels][4];
  };

  __device__ static uint2 quarter(const std::uint16_t* rows, std::uint32_t row, int depth) {
    return __ldg(reinterpret_cast<const uint2*>(rows + std::size_t{row} * Width) + 4 * depth +
                 member_index());
  }

  __device__ Core(const Arrays& arrays, std::uint32_t mode) {
#pragma unroll
    for (int panel = 0; panel < panels; ++panel) {
#pragma unroll
      for (int depth = 0; depth < depths; ++depth) {
        operands[panel][depth] = quarter(arrays.half_cores, mode * Width + 8 * panel + group_index(), depth);
      }
    }
  }

  __device__ Products times(const Arrays& arrays, std::uint32_t upper_row, std::uint32_t lower_row) const {
    Products c{};
#pragma unroll
    for (int depth = 0; depth < depths; ++depth) {
      const uint2 upper = quarter(arrays.half_rows, upper_row, depth);
      const uint2 lower = quarter(arrays.half_rows, lower_row, depth);
      const Pair a[4] = {upper.x, lower.x, upper.y, lower.y};
#pragma unroll
      for (int panel = 0; panel < panels; ++panel) {
        mma(c.at[panel], a, operands[panel][depth].x, operands[panel][depth].y);
      }
    }
    return c;
  }

  uint2 operands[panels][depths];
};

// Beyond the run's end, its last sample again with no weight.
__device__ descent::Sample sample_of(const Arrays& arrays, const Run& run, std::uint32_t index) {
  const uint4 bits =
      __ldcs(reinterpret_cast<const uint4*>(arrays.samples) + run.first + min(index, run.count - 1));
  return {bits.x, bits.y, __uint_as_float(bits.z), index < run.count ? __uint_as_float(bits.w) : 0};
}

// Over the lanes whose numbers differ only in the bits from `First` up to `End`.
template <int First, int End>
__device__ float sum_lanes(float value) {
#pragma unroll
  for (int bit = First; bit < End; bit *= 2) value += __shfl_xor_sync(all_lanes, value, bit);
  return value;
}

template <int Width>
struct Slope {
  using Products = typename Core<Width>::Products;
  static constexpr int panels = Core<Width>::panels;

  // `Half` is 0 for sample g, and 1 for g + 8.
  template <int Half>
  __device__ void add(const descent::Sample& sample, const Products& own, const Products& next,
                      const Products& last, float huber) {
    float d[2 * panels];
    float prediction = 0;
    float length = 0;
#pragma unroll
    for (int k = 0; k < 2 * panels; ++k) {
      d[k] = next.at[k / 2][2 * Half + k % 2] * last.at[k / 2][2 * Half + k % 2];
      prediction += d[k] * own.at[k / 2][k % 2];
      length += fabsf(d[k]);
    }
    const float error = sample.value - sum_lanes<1, 4>(prediction);
    const float weight = sample.weight * fminf(1, __fdividef(huber, fabsf(error)));
    const float pull = weight * error;
    misfit += pull * error;
    const float bound = weight * sum_lanes<1, 4>(length);
#pragma unroll
    for (int k = 0; k < 2 * panels; ++k) {
      downhill[k] += pull * d[k];
      curvature[k] += bound * fabsf(d[k]);
    }
  }

  // The first exchange leaves g to the even groups and D to the odd ones, which halves the rest.
  __device__ void store(float* slope) const {
    const bool odd = group_index() % 2 == 1;
#pragma unroll
    for (int k = 0; k < 2 * panels; ++k) {
      const float theirs = __shfl_xor_sync(all_lanes, odd ? downhill[k] : curvature[k], 4);
      const float sum = sum_lanes<8, warp_lanes>(theirs + (odd ? curvature[k] : downhill[k]));
      if (group_index() < 2) slope[group_index() * Width + k / 2 * 8 + 2 * member_index() + k % 2] = sum;
    }
  }

  float downhill[2 * panels] = {};
  float curvature[2 * panels] = {};
  float misfit = 0;  // the same in the lanes of a group
};

template <int Width>
__global__ void __launch_bounds__(block_warps* warp_lanes)
    sum_runs_kernel(Arrays arrays, const Run* runs, std::uint32_t run_count, float huber) {
  const std::uint32_t index = blockIdx.x * block_warps + uniform_warp_index();
  if (index >= run_count) return;
  const Run run = runs[index];
  constexpr std::uint32_t samples_per_lane = Run::most_samples / warp_lanes;
  prefetch_to_l2(arrays.samples + run.first + min(lane_index() * samples_per_lane, run.count - 1));
  descent::Sample upper = sample_of(arrays, run, group_index());
  descent::Sample lower = sample_of(arrays, run, group_index() + 8);

  const std::uint32_t mode = arrays.modes.mode_of(run.row);
  const auto own = Core<Width>(arrays, mode).times(arrays, run.row, run.row);
  const Core<Width> next_core(arrays, (mode + 1) % descent::mode_count);
  const Core<Width> last_core(arrays, (mode + 2) % descent::mode_count);
  Slope<Width> slope;
  for (std::uint32_t first = 0; first < run.count; first += tile_samples) {
    const descent::Sample coming_upper = sample_of(arrays, run, first + tile_samples + group_index());
    const descent::Sample coming_lower = sample_of(arrays, run, first + tile_samples + group_index() + 8);
    const auto next = next_core.times(arrays, upper.next_row, lower.next_row);
    const auto last = last_core.times(arrays, upper.last_row, lower.last_row);
    slope.template add<0>(upper, own, next, last, huber);
    slope.template add<1>(lower, own, next, last, huber);
    upper = coming_upper;
    lower = coming_lower;
  }
  slope.store(arrays.run_slopes + std::size_t{run.number} * 2 * Width);
  const float misfit = sum_lanes<4, warp_lanes>(slope.misfit);
  if (lane_index() == 0) arrays.run_misfits[run.number] = misfit;
}

// A warp for each bin.
__global__ void sum_misfits_kernel(Arrays arrays, float* bin_misfits) {
  const std::size_t bin = thread_index() / warp_lanes;
  if (bin >= arrays.modes.rows - arrays.modes.first_bin) return;
  const std::uint32_t* starts = arrays.run_starts + (arrays.modes.first_bin + bin) * descent::batch_count;
  float misfit = 0;
  for (std::uint32_t run = starts[0] + lane_index(); run < starts[descent::batch_count]; run += warp_lanes) {
    misfit += arrays.run_misfits[run];
  }
  misfit = sum_lanes<1, warp_lanes>(misfit);
  if (lane_index() == 0) bin_misfits[bin] = misfit;
}

}  // namespace

void sum_runs(const Device& device, const Arrays& arrays, std::span<const Run> runs, float huber) {
  auto* kernel = sum_runs_kernel<16>;
  if (arrays.width > 16) kernel = arrays.width == 32 ? sum_runs_kernel<32> : sum_runs_kernel<64>;
  const auto count = static_cast<std::uint32_t>(runs.size());
  launch(device, kernel, {.blocks = dim3(divide_up(count, block_warps)), .threads = block_warps * warp_lanes},
         arrays, runs.data(), count, huber);
}

void sum_misfits(const Device& device, const Arrays& arrays, float* bin_misfits) {
  const std::size_t bins = arrays.modes.rows - arrays.modes.first_bin;
  launch(device, sum_misfits_kernel, grid_over(bins * warp_lanes), arrays, bin_misfits);
}

}  // namespace lacuna::kernels::cuda::tucker
