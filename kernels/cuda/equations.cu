// One block for each row adds up its partial sums, and one of its warps solves the system. A smooth time
// factor is solved many times over with new right-hand sides, so its systems are factorised once and kept.
#include "kernels/cuda/equations.hpp"

#include <algorithm>

#include "kernels/cuda/cholesky.cuh"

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
};

// By columns, so that a warp's accesses coalesce.
template <int Width>
struct KeptSystem {
  float factorised[Width][Width];
  float inverse_pivots[Width];
  float right[Width];
};

// The row with the most partial sums sets the time of all, so many loads are started at once.
template <int Width, int Threads>
__device__ void add_partials(Equations equations, std::size_t row, float* total) {
  constexpr int quads = partial_floats(Width) / 4;
  constexpr int own_quads = divide_up(quads, Threads);
  constexpr int batch = 24 / own_quads;
  static_assert(banks::stride_ways(sizeof(float4), 1) == 1);
  const auto range_in = [&](PartialSums sums) {
    return sums.row_starts == nullptr ? uint2{} : uint2{sums.row_starts[row], sums.row_starts[row + 1]};
  };
  const uint2 sparse = range_in(equations.sparse);
  const uint2 dense = range_in(equations.dense);
  float4 sums[own_quads] = {};
  const auto add = [&](const float* partials, uint2 range) {
    for (std::uint32_t first = range.x; first < range.y; first += batch) {
      const float4* own =
          reinterpret_cast<const float4*>(partials) + std::size_t{first} * quads + threadIdx.x;
      float4 terms[batch * own_quads];
#pragma unroll
      for (int at = 0; at < batch * own_quads; ++at) {
        const int offset = at % own_quads * Threads;
        const bool is_there = first + at / own_quads < range.y && offset + threadIdx.x < quads;
        terms[at] = is_there ? __ldg(own + at / own_quads * quads + offset) : float4{};
      }
#pragma unroll
      for (int at = 0; at < batch * own_quads; ++at) {
        float4& sum = sums[at % own_quads];
        sum = {sum.x + terms[at].x, sum.y + terms[at].y, sum.z + terms[at].z, sum.w + terms[at].w};
      }
    }
  };
  add(equations.sparse.partials, sparse);
  add(equations.dense.partials, dense);
#pragma unroll
  for (int at = 0; at < own_quads; ++at) {
    if (at * Threads + threadIdx.x < quads)
      reinterpret_cast<float4*>(total)[at * Threads + threadIdx.x] = sums[at];
  }
}

// A lane's share of a system, unpacked and no longer in the scale of the half copies.
template <int Width>
struct System {
  using Method = Cholesky<Width>;
  float matrix[Method::held][Width];
  typename Method::Vector lift;  // what the guard and the ridge add to the diagonal
  typename Method::Vector right;
  typename Method::Vector inverse_pivots = {};

  __device__ System(const float* total, const float* scales, float ridge) {
    // Triangular numbers take every value once modulo a power of two, so the packed form needs no padding.
    static_assert(banks::ways(sizeof(float), [](int lane) { return triangle(lane); }) == 1);
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      const int i = Method::index(n);
      right[n] = total[triangle(Width) + i] * scales[i];
      lift[n] = diagonal_guard * total[triangle(i) + i] * scales[i] * scales[i] + ridge;
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const float left = total[triangle(i) + j];
        const float above = total[triangle(j) + i];
        matrix[n][j] = (j <= i ? left : above) * scales[i] * scales[j];
      }
    }
  }

  __device__ void keep(KeptSystem<Width>& kept) const {
    if (lane_index() >= Width) return;
#pragma unroll
    for (int n = 0; n < Method::held; ++n) {
      const int i = Method::index(n);
      kept.inverse_pivots[i] = inverse_pivots[n];
      kept.right[i] = right[n];
#pragma unroll
      for (int j = 0; j < Width; ++j) kept.factorised[j][i] = matrix[n][j];
    }
  }
};

// With `kept`, only factorises.
template <int Width, int Threads>
__global__ void __launch_bounds__(Threads) solve_rows(Problem problem, KeptSystem<Width>* kept) {
  __shared__ alignas(16) float total[partial_floats(Width)];
  __shared__ alignas(16) float scales[Width];
  __shared__ alignas(16) float columns[2][Cholesky<Width>::held * warp_lanes];
  await_earlier_kernel();
  const std::size_t row = blockIdx.x;
  const unsigned column = threadIdx.x % Width;
  const float scale = problem.first_scales[column] * problem.second_scales[column];
  add_partials<Width, Threads>(problem.equations, row, total);
  if (threadIdx.x < Width) scales[column] = scale;
  __syncthreads();
  if (uniform_warp_index() > 0) return;

  const float neighbours = (row > 0 ? 1.0F : 0.0F) + (row + 1 < problem.factor.rows ? 1.0F : 0.0F);
  System<Width> system(total, scales, problem.ridge + neighbours * problem.smoothness);
  Cholesky<Width>::factorise(system.matrix, system.lift, system.inverse_pivots, columns);
  if (kept != nullptr) return system.keep(kept[row]);
  Cholesky<Width>::substitute([&](int n, int k) { return system.matrix[n][k]; }, system.inverse_pivots,
                              system.right, problem.factor.values + row * Width);
}

// In a *step* the even bins, or the odd ones, are solved, and news travels one bin. So a block can take
// several steps on its own bins without hearing from the others, if it also works on a halo as wide as that.
constexpr int own_bins = 16;
constexpr int halo_bins = 12;
constexpr int span_bins = own_bins + 2 * halo_bins;
constexpr int smoothing_threads = span_bins / 2 * warp_lanes;

template <int Width>
__global__ void __launch_bounds__(smoothing_threads)
    smooth_rows(const KeptSystem<Width>* __restrict__ kept, const float* before, FactorView factor,
                float smoothness, int steps) {
  using Method = Cholesky<Width>;
  static_assert(own_bins % 2 == 0 && halo_bins % 2 == 0 && banks::stride_ways(sizeof(float), 1) == 1);
  __shared__ float rows[span_bins][Width];
  // Bins before the first wrap round, and so are outside the factor too.
  const std::size_t first_bin = std::size_t{blockIdx.x} * own_bins - halo_bins;
  for (int cell = threadIdx.x; cell < span_bins * Width; cell += smoothing_threads) {
    const std::size_t bin = first_bin + cell / Width;
    rows[cell / Width][cell % Width] = bin < factor.rows ? before[bin * Width + cell % Width] : 0;
  }
  __syncthreads();

  for (int step = 0; step < steps; ++step) {
    const int place = 2 * uniform_warp_index() + step % 2;
    const int reach = steps - 1 - step;
    if (first_bin + place < factor.rows && place >= halo_bins - reach &&
        place < halo_bins + own_bins + reach) {
      const KeptSystem<Width>& system = kept[first_bin + place];
      typename Method::Vector right;
      typename Method::Vector inverse_pivots;
#pragma unroll
      for (int n = 0; n < Method::held; ++n) {
        const int i = Method::index(n);
        right[n] = system.right[i] + smoothness * (rows[place - 1][i] + rows[place + 1][i]);
        inverse_pivots[n] = system.inverse_pivots[i];
      }
      Method::substitute([&](int n, int k) { return system.factorised[k][Method::index(n)]; }, inverse_pivots,
                         right, rows[place]);
    }
    __syncthreads();
  }

  for (int cell = threadIdx.x; cell < own_bins * Width; cell += smoothing_threads) {
    const int place = halo_bins + cell / Width;
    const std::size_t bin = first_bin + place;
    if (bin < factor.rows) factor.values[bin * Width + cell % Width] = rows[place][cell % Width];
  }
}

template <int Width>
void solve_with_width(const Device& device, const Problem& problem, std::uint32_t smoothing_rounds) {
  const FactorView& factor = problem.factor;
  // Few rows have many partial sums each, and want many threads; many rows want many blocks in flight.
  const bool has_few = factor.rows <= 2 * device.multiprocessors();
  constexpr unsigned few_threads = std::max<unsigned>(Width, warp_lanes);
  const Grid grid{dim3(factor.rows), has_few ? max_threads : few_threads, 0, true};
  const Buffer<KeptSystem<Width>> kept(device, problem.smoothness > 0 ? factor.rows : 0);
  launch(device, has_few ? solve_rows<Width, max_threads> : solve_rows<Width, few_threads>, grid, problem,
         kept.data());
  if (kept.size() == 0) return;

  const Buffer<float> before(device, std::size_t{factor.rows} * Width);
  for (std::int64_t steps = 2 * std::int64_t{smoothing_rounds}; steps > 0; steps -= halo_bins) {
    check(cudaMemcpyAsync(before.data(), factor.values, before.size() * sizeof(float),
                          cudaMemcpyDeviceToDevice, device.stream()),
          "copying the time factor");
    launch(device, smooth_rows<Width>, {dim3(divide_up(factor.rows, own_bins)), smoothing_threads},
           kept.data(), before.data(), factor, problem.smoothness,
           static_cast<int>(std::min<std::int64_t>(steps, halo_bins)));
  }
}

}  // namespace

void solve(const Device& device, Equations equations, const FactorSet& factors, Mode mode,
           const SweepOptions& options) {
  const Problem problem{.equations = equations,
                        .factor = factors[mode].view(),
                        .first_scales = factors[first_other(mode)].view().scales,
                        .second_scales = factors[second_other(mode)].view().scales,
                        .ridge = mode == time_mode ? options.time_ridge : options.ridge,
                        .smoothness = mode == time_mode ? options.smoothness : 0};
  with_width(factors[mode].width(),
             [&](auto constant) { solve_with_width<constant()>(device, problem, options.smoothing_rounds); });
}

}  // namespace lacuna::kernels::cuda
