// A *team* of threads adds up a row's partial sums, and one of its warps solves the system.
#include "kernels/cuda/equations.hpp"

#include <algorithm>

#include "kernels/cuda/row_system.cuh"

namespace lacuna::kernels::cuda {
namespace {

// Of one row's partial sums.
struct Ranges {
  uint2 sparse;
  uint2 dense;
};

__device__ uint2 range_in(PartialSums sums, std::size_t row) {
  return sums.row_starts == nullptr ? uint2{} : uint2{sums.row_starts[row], sums.row_starts[row + 1]};
}

// In fours of floats. A narrow system has the start of the triangle, and the start of the right-hand side.
constexpr int used_quads(int width) {
  return partial_floats(width) / 4;
}

template <int Width>
__device__ int place_of_quad(int quad) {
  return quad < triangle(Width) / 4 ? quad : quad + (triangle(width_for(Width)) - triangle(Width)) / 4;
}

// The row with the most partial sums sets the time of all, so many loads are started at once.
template <int Width, int Threads>
__device__ void add_partials(Equations equations, Ranges ranges, SystemRoom<Width>& room) {
  constexpr int stride = partial_floats(width_for(Width)) / 4;
  constexpr int own_quads = divide_up(used_quads(Width), Threads);
  constexpr int batch = std::clamp(20 / own_quads, 1, 12);
  static_assert(banks::stride_ways(sizeof(float4), 1) == 1);
  const int member = threadIdx.x % Threads;
  const auto quad = [&](int at) {
    return place_of_quad<Width>(min(at * Threads + member, used_quads(Width) - 1));
  };
  float4 sums[own_quads] = {};
  const auto add = [&](const float* partials, uint2 range) {
    for (std::uint32_t first = range.x; first < range.y; first += batch) {
      const float4* own = reinterpret_cast<const float4*>(partials) + std::size_t{first} * stride;
      float4 terms[batch][own_quads];
#pragma unroll
      for (int at = 0; at < batch * own_quads; ++at) {
        const int term = at / own_quads;
        terms[term][at % own_quads] =
            first + term < range.y ? __ldg(own + term * stride + quad(at % own_quads)) : float4{};
      }
#pragma unroll
      for (int at = 0; at < batch * own_quads; ++at)
        sums[at % own_quads] = sums[at % own_quads] + terms[at / own_quads][at % own_quads];
    }
  };
  add(equations.sparse.partials, ranges.sparse);
  add(equations.dense.partials, ranges.dense);
#pragma unroll
  for (int at = 0; at < own_quads; ++at) {
    if (at * Threads + member < used_quads(Width)) reinterpret_cast<float4*>(room.total)[quad(at)] = sums[at];
  }
}

// Few rows have many partial sums each, so a whole block is one's team.
constexpr int large_team(int width) {
  return std::min(round_up(used_quads(width), warp_lanes), 256);
}

// It keeps to few registers, so that the next kernel can start beside it.
template <int Width, bool Keeps>
__global__ void __maxnreg__(Width <= 32 ? 80 : 255) solve_few_rows(Equations equations, Solving solving) {
  __shared__ SystemRoom<Width> room;
  const std::size_t row = blockIdx.x;
  const Ranges ranges{range_in(equations.sparse, row), range_in(equations.dense, row)};
  await_earlier_kernel();
  const LaneInputs<Width> inputs(solving, equations.scales, row);
  add_partials<Width, large_team(Width)>(equations, ranges, room);
  __syncthreads();
  if (uniform_warp_index() == 0) solve_row<Width, Keeps>(solving, row, inputs, room);
}

// As many as the registers allow.
constexpr unsigned most_solving_warps(int width) {
  return width <= 32 ? 16 : 8;
}

// Otherwise a warp is. A block's rows lie far apart, since neighbours are often alike in their number of
// sums.
template <int Width, bool Keeps>
__global__ void __launch_bounds__(most_solving_warps(Width) * warp_lanes, 1)
    solve_many_rows(Equations equations, Solving solving) {
  extern __shared__ uint4 rooms[];
  const int warp = uniform_warp_index();
  const std::size_t row = std::size_t{gridDim.x} * warp + blockIdx.x;
  const Ranges ranges = row < solving.factor.rows
                            ? Ranges{range_in(equations.sparse, row), range_in(equations.dense, row)}
                            : Ranges{};
  await_earlier_kernel();
  if (row >= solving.factor.rows) return;
  const LaneInputs<Width> inputs(solving, equations.scales, row);
  SystemRoom<Width>& room = reinterpret_cast<SystemRoom<Width>*>(rooms)[warp];
  add_partials<Width, warp_lanes>(equations, ranges, room);
  __syncwarp();
  solve_row<Width, Keeps>(solving, row, inputs, room);
}

template <int Width, bool Keeps>
void launch_solve(const Device& device, Equations equations, const Solving& solving) {
  const std::uint32_t rows = solving.factor.rows;
  const unsigned share = divide_up(rows, device.multiprocessors());
  if (share <= 2)
    return launch(device, solve_few_rows<Width, Keeps>, {dim3(rows), large_team(Width), 0, true}, equations,
                  solving);
  // Blocks that start early go wherever there is room first, so small ones would crowd onto a few
  // multiprocessors.
  const unsigned warps = share <= most_solving_warps(Width) ? share : 1;
  launch(device, solve_many_rows<Width, Keeps>,
         {dim3(divide_up(rows, warps)), warps * warp_lanes, warps * sizeof(SystemRoom<Width>), true},
         equations, solving);
}

}  // namespace

Solving prepare_solving(const Device& device, const FactorSet& factors, Mode mode,
                        const SweepOptions& options, Buffer<float>& scratch) {
  const Factor& factor = factors[mode];
  Solving solving{.factor = factor.view(),
                  .width = pass_width_for(factor.rank()),
                  .ridge = mode == time_mode ? options.time_ridge : options.ridge,
                  .smoothness = mode == time_mode ? options.smoothness : 0,
                  .kept = nullptr};
  if (solving.smoothness == 0 || factor.rows() == 0) return solving;
  with_pass_width(solving.width, [&](auto width) {
    reserve(device, scratch, factor.rows() * sizeof(KeptSystem<width()>) / sizeof(float));
  });
  solving.kept = scratch.data();
  return solving;
}

void solve(const Device& device, Equations equations, const Solving& solving) {
  with_pass_width(solving.width, [&](auto width) {
    (solving.kept != nullptr ? launch_solve<width(), true> : launch_solve<width(), false>)(device, equations,
                                                                                           solving);
  });
}

}  // namespace lacuna::kernels::cuda
