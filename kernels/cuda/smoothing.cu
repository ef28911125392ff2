#include "kernels/cuda/smoothing.hpp"

#include <algorithm>

#include "kernels/cuda/row_system.cuh"

namespace lacuna::kernels::cuda {
namespace {

// A lane's share of a kept system, in its registers where two fit there.
template <int Width>
class HeldSystem {
  using Method = Elimination<Width>;

 public:
  __device__ explicit HeldSystem(const KeptSystem<Width>& kept) : kept_(kept) {
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      inverse_scales_[n] = kept.inverse_scales[Method::index(n)];
      unpulled_[n] = kept.unpulled[Method::index(n)];
    }
#pragma unroll
    for (int j = 0; j < (fits ? Width : 0); ++j) inverse_[j] = kept.inverse[j][Method::index(0)];
  }

  // With smoothness times the neighbours of rows[place] added to the right-hand side. `pull` is the warp's
  // scratch.
  __device__ void solve(float (*rows)[Width], int place, float smoothness, float* pull) const {
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      const int i = Method::index(n);
      if (lane_index() < Width)
        pull[i] = smoothness * (rows[place - 1][i] + rows[place + 1][i]) * inverse_scales_[n];
    }
    __syncwarp();
    typename Method::Vector own;
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      float sums[2] = {};
#pragma unroll
      for (int j = 0; j < Width; ++j)
        sums[j % 2] += (fits ? inverse_[j] : kept_.inverse[j][Method::index(n)]) * pull[j];
      own[n] = unpulled_[n] + (sums[0] + sums[1]) * inverse_scales_[n];
    }
    Method::write_solution(own, rows[place]);
  }

 private:
  static constexpr bool fits = Width <= warp_lanes;

  const KeptSystem<Width>& kept_;
  typename Method::Vector inverse_scales_;
  typename Method::Vector unpulled_;
  float inverse_[Width];
};

// In a *step* the even bins, or the odd ones, are solved, and news travels one bin. So a block can take
// several steps on its own bins without hearing from the others, if it also works on a halo as wide as that.
constexpr int own_bins = 16;
constexpr int halo_bins = 12;
constexpr int span_bins = own_bins + 2 * halo_bins;
constexpr int smoothing_threads = span_bins / 2 * warp_lanes;

template <int Width>
__global__ void __launch_bounds__(smoothing_threads)
    smooth_rows(const KeptSystem<Width>* kept, FactorView factor, float smoothness, int steps) {
  static_assert(own_bins % 2 == 0 && halo_bins % 2 == 0 && banks::stride_ways(sizeof(float), 1) == 1);
  __shared__ float rows[span_bins][Width];
  __shared__ alignas(16) float pulls[span_bins / 2][Width];
  await_earlier_kernel();
  // Bins before the first wrap round, and so are outside the factor too.
  const std::size_t first_bin = std::size_t{blockIdx.x} * own_bins - halo_bins;
  const std::size_t even_bin = first_bin + 2 * uniform_warp_index();
  const HeldSystem<Width> even(kept[even_bin < factor.rows ? even_bin : 0]);
  const HeldSystem<Width> odd(kept[even_bin + 1 < factor.rows ? even_bin + 1 : 0]);
  for (int cell = threadIdx.x; cell < span_bins * Width; cell += smoothing_threads) {
    const std::size_t bin = first_bin + cell / Width;
    rows[cell / Width][cell % Width] = bin < factor.rows ? kept[bin].before[cell % Width] : 0;
  }
  __syncthreads();

  const auto take_step = [&](int step, const HeldSystem<Width>& system) {
    const int place = 2 * uniform_warp_index() + step % 2;
    const int reach = steps - 1 - step;
    if (first_bin + place < factor.rows && place >= halo_bins - reach && place < halo_bins + own_bins + reach)
      system.solve(rows, place, smoothness, pulls[warp_index()]);
    __syncthreads();
  };
  for (int step = 0; step < steps; step += 2) {
    take_step(step, even);
    take_step(step + 1, odd);
  }

  for (int cell = threadIdx.x; cell < own_bins * Width; cell += smoothing_threads) {
    const int place = halo_bins + cell / Width;
    const std::size_t bin = first_bin + place;
    if (bin < factor.rows) factor.values[bin * width_for(Width) + cell % Width] = rows[place][cell % Width];
  }
}

template <int Width>
void smooth_with_width(const Device& device, const Solving& solving, std::uint32_t rounds) {
  const FactorView& factor = solving.factor;
  auto* kept = reinterpret_cast<KeptSystem<Width>*>(solving.kept);
  for (std::int64_t steps = 2 * std::int64_t{rounds}; steps > 0; steps -= halo_bins) {
    launch(device, smooth_rows<Width>, {dim3(divide_up(factor.rows, own_bins)), smoothing_threads, 0, true},
           kept, factor, solving.smoothness, static_cast<int>(std::min<std::int64_t>(steps, halo_bins)));
    if (steps <= halo_bins) break;
    check(cudaMemcpy2DAsync(kept->before, sizeof *kept, factor.values, width_for(Width) * sizeof(float),
                            sizeof kept->before, factor.rows, cudaMemcpyDeviceToDevice, device.stream()),
          "copying the time factor");
  }
}

}  // namespace

void smooth(const Device& device, const Solving& solving, std::uint32_t rounds) {
  with_pass_width(solving.width, [&](auto width) { smooth_with_width<width()>(device, solving, rounds); });
}

}  // namespace lacuna::kernels::cuda
