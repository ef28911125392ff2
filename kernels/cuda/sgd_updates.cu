// The updates of SGD, each by a *team* of eight lanes.
//
// A thread block runs one block of the grid, with a team for each of its bins. The team keeps its row of C in
// registers, and the block's rows of P are in shared memory, so a batch touches no global memory but its
// slots.
#include "kernels/banks.hpp"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/sgd_kernels.hpp"

namespace lacuna::kernels::cuda::sgd {
namespace {

using descent::bins_per_block;
using descent::Slot;

constexpr int team_lanes = 8;
constexpr int block_threads = bins_per_block * team_lanes;
constexpr int batches_ahead = 8;  // of slots on their way from memory

// One lane's elements of a row, in pieces that the team reads side by side.
template <int Width>
struct Part {
  static constexpr int size = Width / team_lanes;
  static constexpr int piece_size = size < 4 ? size : 4;
  struct alignas(piece_size * sizeof(float)) Piece {
    float at[piece_size];
  };

  // A row never conflicts with itself. From width 32 on it fills a phase, so that the choice of rows cannot
  // matter; at 16, two teams share a phase, and their rows meet half the time.
  static_assert(banks::ways({.row_stride = Width / piece_size},
                            {.access_bytes = sizeof(Piece), .columns = team_lanes}) == 1);

  __device__ static std::size_t piece_index(std::size_t row, int piece) {
    return row * (Width / piece_size) + piece * team_lanes + threadIdx.x % team_lanes;
  }

  __device__ static Part of(const float* rows, std::size_t row) {
    Part part;
    for (int piece = 0; piece < size / piece_size; ++piece) {
      part.pieces[piece] = reinterpret_cast<const Piece*>(rows)[piece_index(row, piece)];
    }
    return part;
  }

  __device__ void store(float* rows, std::size_t row) const {
    for (int piece = 0; piece < size / piece_size; ++piece) {
      reinterpret_cast<Piece*>(rows)[piece_index(row, piece)] = pieces[piece];
    }
  }

  __device__ float& operator[](int k) { return pieces[k / piece_size].at[k % piece_size]; }

  Piece pieces[size / piece_size];
};

__device__ float sum_team(float value) {
#pragma unroll
  for (int bit = 1; bit < team_lanes; bit *= 2) value += __shfl_xor_sync(all_lanes, value, bit);
  return value;
}

template <int Width>
class Stepper {
 public:
  __device__ Stepper(const Matrix& matrix, float huber)
      : pair_pace_(Part<Width>::of(matrix.bins.powers, 0)),
        bin_pace_(Part<Width>::of(matrix.pairs.powers, 0)),
        huber_(huber) {
    for (int k = 0; k < Part<Width>::size; ++k) {
      pair_pace_[k] = descent::sgd_pace / pair_pace_[k];
      bin_pace_[k] = descent::sgd_pace / bin_pace_[k];
    }
  }

  // The whole warp calls this; a slot of no weight changes nothing.
  __device__ void update(Part<Width>& p, Part<Width>& c, const Slot& slot, float inverse_bin_mass) {
    Part<Width> pair_move;
    Part<Width> bin_move;
    float prediction = 0;
    float leverage = 0;
#pragma unroll
    for (int k = 0; k < Part<Width>::size; ++k) {
      pair_move[k] = pair_pace_[k] * slot.inverse_pair_mass * c[k];
      bin_move[k] = bin_pace_[k] * inverse_bin_mass * p[k];
      prediction += p[k] * c[k];
      leverage += pair_move[k] * c[k] + bin_move[k] * p[k];
    }
    const float residual = slot.value - sum_team(prediction);
    const float weight = slot.weight * fminf(1, __fdividef(huber_, fabsf(residual)));
    const float error = __fdividef(weight * residual, 1 + weight * sum_team(leverage));
#pragma unroll
    for (int k = 0; k < Part<Width>::size; ++k) {
      p[k] += error * pair_move[k];
      c[k] += error * bin_move[k];
    }
  }

 private:
  Part<Width> pair_pace_;
  Part<Width> bin_pace_;
  float huber_;
};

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

// Rows are read past the multiprocessor's own cache, which would not show the others' updates.
template <int Width>
__device__ Part<Width> latest(const float* rows, std::size_t row) {
  using Vector = std::conditional_t<Part<Width>::piece_size == 2, float2, float4>;
  Part<Width> part;
  for (int piece = 0; piece < Part<Width>::size / Part<Width>::piece_size; ++piece) {
    const Vector vector =
        __ldcg(reinterpret_cast<const Vector*>(rows) + Part<Width>::piece_index(row, piece));
    memcpy(&part.pieces[piece], &vector, sizeof vector);
  }
  return part;
}

template <int Width>
__global__ void __launch_bounds__(block_threads)
    lock_free_kernel(Matrix matrix, const Cell* cells, std::size_t count, float huber) {
  const std::size_t teams = std::size_t{gridDim.x} * bins_per_block;
  const std::size_t team = thread_index() / team_lanes;
  const auto cell_of = [&](std::size_t index) { return index < count ? cells[index] : Cell{}; };
  Stepper<Width> stepper(matrix, huber);
  Cell coming = cell_of(team);
  for (std::size_t first = 0; first < count; first += teams) {
    const Cell cell = coming;
    coming = cell_of(first + teams + team);
    Part<Width> p = latest<Width>(matrix.pairs.rows, cell.pair);
    Part<Width> c = latest<Width>(matrix.bins.rows, cell.bin);
    stepper.update(p, c, {0, cell.value, cell.weight, descent::inverse_mass(matrix.pairs.masses[cell.pair])},
                   descent::inverse_mass(matrix.bins.masses[cell.bin]));
    if (cell.weight == 0) continue;
    p.store(matrix.pairs.rows, cell.pair);
    c.store(matrix.bins.rows, cell.bin);
  }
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

void run_lock_free(const Device& device, const Matrix& matrix, std::span<const Cell> cells,
                   std::size_t concurrent_updates, float huber) {
  auto* kernel = lock_free_kernel<16>;
  if (matrix.width > 16) kernel = matrix.width == 32 ? lock_free_kernel<32> : lock_free_kernel<64>;
  const auto blocks = static_cast<unsigned>(divide_up(concurrent_updates, bins_per_block));
  launch(device, kernel, {.blocks = dim3(blocks), .threads = block_threads}, matrix, cells.data(),
         cells.size(), huber);
}

}  // namespace lacuna::kernels::cuda::sgd
