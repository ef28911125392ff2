// A pass over the dense cells of a small tensor, whose time is mostly latency. A block takes some terms of a
// bundle of fibres to shared memory, and each warp sums two fibres from there.
#pragma once

#include <algorithm>

#include "kernels/cuda/dense/fibre_grams.cuh"
#include "kernels/cuda/dense/fibre_stage.cuh"
#include "kernels/cuda/row_system.cuh"

namespace lacuna::kernels::cuda {

// Over bins, a task has one partial sum. Over pairs, each bin has one for every part.
struct FibrePass {
  FibreInputs inputs;
  std::uint32_t parts;
  float* partials;  // null if the bins are to be solved instead
  Solving solving;
};

template <int PassWidth, bool OverBins, bool Robust>
class FibreBlock {
  static constexpr int width = width_for(PassWidth);
  static constexpr int bands = width / 16;
  using Grams = FibreGrams<PassWidth>;
  using Stage = FibreStage<width, OverBins, Robust>;
  using WarpSquares = float2[Grams::squares][warp_lanes];

 public:
  // The stage's panels follow it, and later the warps' sums take their place.
  struct Shared {
    typename Stage::Shared stage;
    float rights[bundle_fibres][width];  // Σ w·x·h
  };

  static constexpr std::size_t shared_bytes(int terms) {
    const std::size_t sums =
        OverBins ? fibre_warps * sizeof(WarpSquares) : bundle_fibres * sizeof(SystemRoom<PassWidth>);
    return sizeof(Shared) + std::max(Stage::panel_bytes(terms), sums);
  }

  __device__ FibreBlock(const FibrePass& pass, Shared& shared)
      : pass_(pass), shared_(shared), stage_(pass.inputs, shared.stage, &shared + 1) {}

  __device__ void run() const {
    stage_.fill();
    sum_rights();
    Grams grams;
    if (stage_.warp_has_fibres()) sum_grams(grams);
    OverBins ? write_node(grams) : finish_bins(grams);
  }

 private:
  // The last warps, which are the likeliest to have no fibres, each take 16 columns of 16 fibres.
  __device__ void sum_rights() const {
    const int job = fibre_warps - 1 - stage_.warp;
    const std::uint32_t first_fibre = job / bands * 16;
    const int first_column = job % bands * 16;
    if (first_fibre >= stage_.task.fibres) return;
    const int lane = lane_index();
    const std::uint32_t own_values = stage_.values.address(first_fibre + lane % 16, lane / 16 * 8);
    const std::uint32_t own_vectors = stage_.vectors.address(lane % 16, first_column + lane / 16 * 8);
    float sums[2][4] = {};
#pragma unroll 4
    for (int term = 0; term < stage_.terms; term += step_cells) {
      Pair values[4];
      Pair vectors[4];
      load_matrices(values, own_values + term * sizeof(std::uint16_t));
      load_transposed(vectors, own_vectors + term * vector_bytes);
      mma(sums[0], values, vectors[0], vectors[1]);
      mma(sums[1], values, vectors[2], vectors[3]);
    }
#pragma unroll
    for (int cell = 0; cell < 8; ++cell) {
      const int fibre = first_fibre + cell / 2 % 2 * 8 + group_index();
      const int column = first_column + cell / 4 * 8 + 2 * member_index() + cell % 2;
      shared_.rights[fibre][column] = sums[cell / 4][cell % 4] * shared_.stage.gains[fibre][column];
    }
  }

  __device__ void sum_grams(Grams& grams) const {
    const int lane = lane_index();
    const std::uint32_t own_weights =
        (Robust ? stage_.weights : stage_.values).address(2 * stage_.warp + lane / 8 % 2, lane / 16 * 8);
    const std::uint32_t own_vectors = stage_.vectors.address(lane % 16, lane / 16 * 8);
#pragma unroll 4
    for (int term = 0; term < stage_.terms; term += step_cells) {
      Pair vectors[bands][4];
#pragma unroll
      for (int band = 0; band < bands; ++band)
        load_transposed(vectors[band], own_vectors + term * vector_bytes + 16 * band * sizeof(std::uint16_t));
      Pair weights[4];
      load_matrices(weights, own_weights + term * sizeof(std::uint16_t));
#pragma unroll
      for (Pair& weight : weights) weight = Robust ? weight : one_unless_zero(weight);
      grams.add(vectors, weights);
    }
  }

  template <typename Take>
  __device__ void for_own_squares(const Grams& grams, Take take) const {
    if (stage_.warp_has_fibres())
      grams.for_each_square(shared_.stage.gains[2 * stage_.warp], shared_.stage.gains[2 * stage_.warp + 1],
                            take);
  }

  // The warps add up their fibres through shared memory, each for some of the squares.
  __device__ void write_node(const Grams& grams) const {
    auto* room = reinterpret_cast<WarpSquares*>(&shared_ + 1);
    __syncthreads();
    for_own_squares(grams, [&](int row, int column, float2 first, float2 second) {
      room[stage_.warp][triangle(row) + column][lane_index()] = {first.x + second.x, first.y + second.y};
    });
    __syncthreads();
    float* partial = pass_.partials + std::size_t{blockIdx.x} * partial_floats(width);
    for (int square = stage_.warp; square < Grams::squares; square += fibre_warps) {
      float2 sum{};
#pragma unroll
      for (std::uint32_t warp = 0; warp < fibre_warps; ++warp) {
        const float2 term = 2 * warp < stage_.task.fibres ? room[warp][square][lane_index()] : float2{};
        sum = {sum.x + term.x, sum.y + term.y};
      }
      const int2 planes = place_in_triangle(square);
      Grams::pack(planes.x, planes.y, sum, partial);
    }
    if (const int column = fibre_threads - 1 - threadIdx.x; column < width) {
      float sum = 0;
#pragma unroll
      for (std::uint32_t fibre = 0; fibre < bundle_fibres; ++fibre)
        sum += fibre < stage_.task.fibres ? shared_.rights[fibre][column] : 0;
      partial[triangle(width) + column] = sum;
    }
  }

  // Packs each bin's system in shared memory. Then a warp solves it, or writes it out.
  __device__ void finish_bins(const Grams& grams) const {
    auto* rooms = reinterpret_cast<SystemRoom<PassWidth>*>(&shared_ + 1);
    __syncthreads();
    for_own_squares(grams, [&](int row, int column, float2 first, float2 second) {
      Grams::pack(row, column, first, rooms[2 * stage_.warp].total);
      Grams::pack(row, column, second, rooms[2 * stage_.warp + 1].total);
    });
    if (const std::uint32_t row = threadIdx.x / (width / 4); row < stage_.task.fibres)
      reinterpret_cast<float4*>(rooms[row].total + triangle(width))[own_quad<width>()] =
          load_quad<width>(shared_.rights[0], row);
    __syncthreads();
#pragma unroll 1
    for (std::uint32_t fibre = stage_.warp; fibre < stage_.task.fibres; fibre += fibre_warps) {
      const std::size_t bin = stage_.task.first_fibre + fibre;
      if (pass_.partials != nullptr) {
        float* partial =
            pass_.partials + (bin * pass_.parts + blockIdx.x % pass_.parts) * partial_floats(width);
        for (int place = lane_index(); place < partial_floats(width); place += warp_lanes)
          partial[place] = rooms[fibre].total[place];
        continue;
      }
      const LaneInputs<PassWidth> inputs(pass_.solving, {}, bin);
      if (pass_.solving.kept != nullptr) {
        solve_row<PassWidth, true>(pass_.solving, bin, inputs, rooms[fibre]);
      } else {
        solve_row<PassWidth, false>(pass_.solving, bin, inputs, rooms[fibre]);
      }
    }
  }

  static constexpr int vector_bytes = Panel::stride_for(width) * sizeof(std::uint16_t);

  const FibrePass& pass_;
  Shared& shared_;
  Stage stage_;
};

// It leaves enough registers for the solve before it, beside which it starts.
template <int PassWidth, bool OverBins, bool Robust>
__global__ void __maxnreg__(96) fibre_pass(const __grid_constant__ FibrePass pass) {
  using Block = FibreBlock<PassWidth, OverBins, Robust>;
  extern __shared__ uint4 fibre_room[];
  Block(pass, *reinterpret_cast<typename Block::Shared*>(fibre_room)).run();
}

}  // namespace lacuna::kernels::cuda
