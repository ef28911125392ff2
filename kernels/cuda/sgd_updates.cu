// The updates of block SGD.
//
// A thread block runs one block of the grid, with a team for each of its bins. The team keeps its row of C in
// registers, and the block's rows of P are in shared memory, so a batch touches no global memory but its
// slots.
#include "kernels/cuda/sgd_step.cuh"

namespace lacuna::kernels::cuda::sgd {
namespace {

constexpr int batches_ahead = 8;  // of slots on their way from memory

// Calls visit(quad in the group, quad in P) for every four floats of the block's rows of P.
template <int Width, typename Visit>
__device__ void for_each_quad(descent::GridShape shape, descent::Block block, Visit visit) {
  constexpr int row_quads = Width / 4;
  static_assert(banks::stride_ways(sizeof(uint4), 1) == 1);
  const std::uint32_t quads = shape.members(block) * row_quads;
#pragma unroll 4
  for (std::uint32_t quad = threadIdx.x; quad < quads; quad += block_threads) {
    visit(quad, std::size_t{shape.pair(block, quad / row_quads)} * row_quads + quad % row_quads);
  }
}

template <int Width>
__global__ void __launch_bounds__(block_threads)
    stage_kernel(Matrix matrix, descent::GridShape shape, std::uint32_t stage, const Slot* all_slots,
                 const std::size_t* starts, float huber) {
  extern __shared__ uint4 group_quads[];
  auto* group = reinterpret_cast<float*>(group_quads);
  auto* pair_quads = reinterpret_cast<uint4*>(matrix.pairs.rows);
  const descent::Block block = shape.block(stage, blockIdx.x);
  const std::size_t start = starts[shape.number(block)];
  for_each_quad<Width>(shape, block, [&](std::uint32_t here, std::size_t there) {
    copy_async(group_quads + here, pair_quads + there);
  });
  commit_copies();

  const std::uint32_t column = threadIdx.x / team_lanes;
  const auto batches = static_cast<std::uint32_t>((starts[shape.number(block) + 1] - start) / bins_per_block);
  const Slot* slots = all_slots + start + column;
  const auto slot_of = [&](std::uint32_t batch) {
    return batch < batches ? slots[batch * bins_per_block] : Slot{};
  };
  Slot coming[batches_ahead];
  for (int k = 0; k < batches_ahead; ++k) coming[k] = slot_of(k);

  const std::uint32_t bin = shape.bin(block, column);
  const bool has_bin = bin < shape.bins;
  Part<Width> c = has_bin ? Part<Width>::of(matrix.bins.rows, bin) : Part<Width>{};
  const float inverse_bin_mass = has_bin ? descent::inverse_mass(matrix.bins.masses[bin]) : 0;
  Stepper<Width> stepper(matrix, huber);
  wait_for_copies<0>();
  __syncthreads();

  for (std::uint32_t first = 0; first < batches; first += batches_ahead) {
    Slot present[batches_ahead];
#pragma unroll
    for (int k = 0; k < batches_ahead; ++k) {
      present[k] = coming[k];
      coming[k] = slot_of(first + batches_ahead + k);
    }
#pragma unroll
    for (int k = 0; k < batches_ahead; ++k) {
      if (first + k >= batches) break;
      const bool is_taken = present[k].member != Slot::vacant;
      Part<Width> p = is_taken ? Part<Width>::of(group, present[k].member) : Part<Width>{};
      stepper.update(p, c, present[k], inverse_bin_mass);
      if (is_taken) p.store(group, present[k].member);
      __syncthreads();
    }
  }
  if (has_bin) c.store(matrix.bins.rows, bin);
  for_each_quad<Width>(shape, block,
                       [&](std::uint32_t here, std::size_t there) { pair_quads[there] = group_quads[here]; });
}

}  // namespace

void run_stages(const Device& device, const Matrix& matrix, descent::GridShape shape, const Slot* slots,
                const std::size_t* starts, float huber) {
  if (shape.blocks_per_stage() == 0) return;
  auto* kernel = stage_kernel<16>;
  if (matrix.width > 16) kernel = matrix.width == 32 ? stage_kernel<32> : stage_kernel<64>;
  const Grid grid{.blocks = dim3(shape.blocks_per_stage()),
                  .threads = block_threads,
                  .shared_bytes = shape.members({}) * matrix.width * sizeof(float)};
  for (std::uint32_t stage = 0; stage < shape.stages(); ++stage) {
    launch(device, kernel, grid, matrix, shape, stage, slots, starts, huber);
  }
}

}  // namespace lacuna::kernels::cuda::sgd
