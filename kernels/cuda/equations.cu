// One block for each row adds up its partial sums, and one of its warps solves the system. A smooth time
// factor is solved many times over with new right-hand sides, so its systems are eliminated once and kept.
#include "kernels/cuda/equations.hpp"

#include <algorithm>

#include "kernels/cuda/elimination.cuh"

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
  float multiples[Width][Width];
  float inverse_pivots[Width];
  float right[Width];
};

template <int Width>
struct Kept {
  KeptSystem<Width>* systems;  // null unless the factor is to be smooth
  float* rows;                 // as they were before
};

// Of one row's partial sums.
struct Ranges {
  uint2 sparse;
  uint2 dense;
};

__device__ uint2 range_in(PartialSums sums, std::size_t row) {
  return sums.row_starts == nullptr ? uint2{} : uint2{sums.row_starts[row], sums.row_starts[row + 1]};
}

// The row with the most partial sums sets the time of all, so many loads are started at once.
template <int Width, int Threads>
__device__ void add_partials(Equations equations, Ranges ranges, float* total) {
  constexpr int quads = partial_floats(Width) / 4;
  constexpr int own_quads = divide_up(quads, Threads);
  constexpr int batch = 24 / own_quads;
  static_assert(banks::stride_ways(sizeof(float4), 1) == 1);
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
  add(equations.sparse.partials, ranges.sparse);
  add(equations.dense.partials, ranges.dense);
#pragma unroll
  for (int at = 0; at < own_quads; ++at) {
    if (at * Threads + threadIdx.x < quads)
      reinterpret_cast<float4*>(total)[at * Threads + threadIdx.x] = sums[at];
  }
}

// A lane's share of a system, unpacked and no longer in the scale of the half copies.
template <int Width>
struct System {
  using Method = Elimination<Width>;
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
      for (int j = 0; j < Width; ++j) kept.multiples[j][i] = matrix[n][j];
    }
  }
};

template <int Width, int Threads>
__global__ void __launch_bounds__(Threads) solve_rows(Problem problem, Kept<Width> kept) {
  using Method = Elimination<Width>;
  __shared__ alignas(16) float total[partial_floats(Width)];
  __shared__ alignas(16) float scales[Width];
  __shared__ alignas(16) float columns[2][Method::held * warp_lanes];
  const std::size_t row = blockIdx.x;
  const Ranges ranges{range_in(problem.equations.sparse, row), range_in(problem.equations.dense, row)};
  await_earlier_kernel();
  const unsigned column = threadIdx.x % Width;
  const float scale = problem.first_scales[column] * problem.second_scales[column];
  const float before = problem.factor.values[row * Width + column];
  add_partials<Width, Threads>(problem.equations, ranges, total);
  if (threadIdx.x < Width) {
    scales[column] = scale;
    if (kept.systems != nullptr) kept.rows[row * Width + column] = before;
  }
  __syncthreads();
  if (uniform_warp_index() > 0) return;

  const float neighbours = (row > 0 ? 1.0F : 0.0F) + (row + 1 < problem.factor.rows ? 1.0F : 0.0F);
  System<Width> system(total, scales, problem.ridge + neighbours * problem.smoothness);
  typename Method::Vector right;
  memcpy(right, system.right, sizeof right);
  Method::eliminate(system.matrix, system.lift, system.inverse_pivots, right, columns);
  if (kept.systems != nullptr) return system.keep(kept.systems[row]);
  Method::write_solution(system.inverse_pivots, right, problem.factor.values + row * Width);
}

// A lane's multiples, in its registers where two systems fit there.
template <int Width>
struct HeldSystem {
  static constexpr bool fits = Width <= warp_lanes;

  __device__ explicit HeldSystem(const KeptSystem<Width>& system) : kept(system) {
#pragma unroll
    for (int k = 0; k < (fits ? Width : 0); ++k)
      multiples[k] = system.multiples[k][Elimination<Width>::index(0)];
  }

  __device__ float operator()(int n, int k) const {
    return fits ? multiples[k] : kept.multiples[k][Elimination<Width>::index(n)];
  }

  const KeptSystem<Width>& kept;
  float multiples[Width];
};

// In a *step* the even bins, or the odd ones, are solved, and news travels one bin. So a block can take
// several steps on its own bins without hearing from the others, if it also works on a halo as wide as that.
constexpr int own_bins = 16;
constexpr int halo_bins = 12;
constexpr int span_bins = own_bins + 2 * halo_bins;
constexpr int smoothing_threads = span_bins / 2 * warp_lanes;

template <int Width>
__global__ void __launch_bounds__(smoothing_threads)
    smooth_rows(const KeptSystem<Width>* kept, const float* before, FactorView factor, float smoothness,
                int steps) {
  using Method = Elimination<Width>;
  static_assert(own_bins % 2 == 0 && halo_bins % 2 == 0 && banks::stride_ways(sizeof(float), 1) == 1);
  __shared__ float rows[span_bins][Width];
  await_earlier_kernel();
  // Bins before the first wrap round, and so are outside the factor too.
  const std::size_t first_bin = std::size_t{blockIdx.x} * own_bins - halo_bins;
  for (int cell = threadIdx.x; cell < span_bins * Width; cell += smoothing_threads) {
    const std::size_t bin = first_bin + cell / Width;
    rows[cell / Width][cell % Width] = bin < factor.rows ? before[bin * Width + cell % Width] : 0;
  }
  __syncthreads();

  const auto take_step = [&](int step, const auto& system) {
    const int place = 2 * uniform_warp_index() + step % 2;
    const int reach = steps - 1 - step;
    if (first_bin + place < factor.rows && place >= halo_bins - reach &&
        place < halo_bins + own_bins + reach) {
      typename Method::Vector right;
      typename Method::Vector inverse_pivots;
#pragma unroll
      for (int n = 0; n < Method::held; ++n) {
        const int i = Method::index(n);
        right[n] = system.kept.right[i] + smoothness * (rows[place - 1][i] + rows[place + 1][i]);
        inverse_pivots[n] = system.kept.inverse_pivots[i];
      }
      Method::repeat(system, right);
      Method::write_solution(inverse_pivots, right, rows[place]);
    }
    __syncthreads();
  };
  const std::size_t even_bin = first_bin + 2 * uniform_warp_index();
  const HeldSystem<Width> even(kept[even_bin < factor.rows ? even_bin : 0]);
  const HeldSystem<Width> odd(kept[even_bin + 1 < factor.rows ? even_bin + 1 : 0]);
  for (int step = 0; step < steps; step += 2) {
    take_step(step, even);
    take_step(step + 1, odd);
  }

  for (int cell = threadIdx.x; cell < own_bins * Width; cell += smoothing_threads) {
    const int place = halo_bins + cell / Width;
    const std::size_t bin = first_bin + place;
    if (bin < factor.rows) factor.values[bin * Width + cell % Width] = rows[place][cell % Width];
  }
}

template <int Width>
void solve_with_width(const Device& device, const Problem& problem, std::uint32_t smoothing_rounds,
                      Buffer<float>& scratch) {
  const FactorView& factor = problem.factor;
  // Few rows have many partial sums each, and want many threads; many rows want many blocks in flight.
  const bool has_few = factor.rows <= 2 * device.multiprocessors();
  constexpr unsigned few_threads = std::max<unsigned>(Width, warp_lanes);
  const Grid grid{dim3(factor.rows), has_few ? max_threads : few_threads, 0, true};
  const std::size_t values = std::size_t{factor.rows} * Width;
  Kept<Width> kept{};
  if (problem.smoothness > 0) {
    reserve(device, scratch, values + factor.rows * sizeof(KeptSystem<Width>) / sizeof(float));
    kept = {reinterpret_cast<KeptSystem<Width>*>(scratch.data() + values), scratch.data()};
  }
  launch(device, has_few ? solve_rows<Width, max_threads> : solve_rows<Width, few_threads>, grid, problem,
         kept);
  if (kept.systems == nullptr) return;

  for (std::int64_t steps = 2 * std::int64_t{smoothing_rounds}; steps > 0; steps -= halo_bins) {
    launch(device, smooth_rows<Width>, {dim3(divide_up(factor.rows, own_bins)), smoothing_threads, 0, true},
           kept.systems, kept.rows, factor, problem.smoothness,
           static_cast<int>(std::min<std::int64_t>(steps, halo_bins)));
    if (steps <= halo_bins) break;
    check(cudaMemcpyAsync(kept.rows, factor.values, values * sizeof(float), cudaMemcpyDeviceToDevice,
                          device.stream()),
          "copying the time factor");
  }
}

}  // namespace

void solve(const Device& device, Equations equations, const FactorSet& factors, Mode mode,
           const SweepOptions& options, Buffer<float>& scratch) {
  const Problem problem{.equations = equations,
                        .factor = factors[mode].view(),
                        .first_scales = factors[first_other(mode)].view().scales,
                        .second_scales = factors[second_other(mode)].view().scales,
                        .ridge = mode == time_mode ? options.time_ridge : options.ridge,
                        .smoothness = mode == time_mode ? options.smoothness : 0};
  with_width(factors[mode].width(), [&](auto constant) {
    solve_with_width<constant()>(device, problem, options.smoothing_rounds, scratch);
  });
}

}  // namespace lacuna::kernels::cuda
