// The dense products on Hopper.
//
// One thread has the copy engine fetch both matrices, a step at a time, for two warp groups that each sum 64
// rows. While one of those works out its weights, the other has the tensor cores.
#pragma once

#include "kernels/cuda/dense/strips.cuh"
#include "kernels/cuda/dense/wgmma.cuh"

namespace lacuna::kernels::cuda {

inline constexpr int summing_groups = task_rows / step_terms;

template <int PassWidth>
struct WgmmaStages {
  static constexpr std::uint32_t stage_bytes = summing_groups * block_bytes + Strips<PassWidth>::step_bytes;
  static constexpr int count = PassWidth == narrow_width ? 8 : PassWidth <= 32 ? 4 : 3;

  alignas(square_bytes) std::byte bytes[count][stage_bytes];
  Barrier filled[count];
  Barrier emptied[count];
};

template <int PassWidth, bool OverBins, bool Robust>
class GroupProduct {
  using Task = StripTask<PassWidth, OverBins>;
  using Cut = Strips<PassWidth>;
  using Stages = WgmmaStages<PassWidth>;
  using Predictors = typename Task::Predictors;
  using Sums = typename Task::Sums;

 public:
  __device__ GroupProduct(const BlockProduct& product, Stages& stages) : product_(product), stages_(stages) {}

  __device__ void fetch() {
    for (std::uint32_t number = blockIdx.x; number < Task::count(product_); number += gridDim.x) {
      const Task task(product_, number);
      for (std::uint32_t step = task.first_step(), end = task.end_step(); step < end; ++step, ++taken_) {
        stages_.emptied[taken_ % Stages::count].wait(taken_ / Stages::count - 1);
        Barrier& filled = stages_.filled[taken_ % Stages::count];
        filled.arrive_and_expect(Stages::stage_bytes);
        for (int group = 0; group < summing_groups; ++group)
          filled.copy(cells_address(taken_) + group * block_bytes, task.cells(step, group), block_bytes);
        filled.copy(operand_address(taken_), task.operand(step), Cut::step_bytes);
      }
    }
  }

  // What a robust task needs from global memory is asked for during the one before.
  __device__ void sum() {
    Predictors predictors = {};
    if constexpr (Robust) {
      const Task first(product_, blockIdx.x);
      first.load_predictors(first.load_keys(), predictors);
    }
    for (std::uint32_t number = blockIdx.x; number < Task::count(product_); number += gridDim.x) {
      const Task task(product_, number);
      const Task next(product_, number + gridDim.x);
      const uint2 next_keys = Robust ? next.load_keys() : uint2{};
      Pair residuals[4 * beats] = {};
      if constexpr (Robust) {
        await(taken_);
        load_cells(taken_, residuals);
        begin_products();
        subtract_predictions(taken_, predictors, residuals);
        finish_products();
        pin(residuals);
      }
      Sums sums{};
      for (std::uint32_t left = task.end_step() - task.first_step(); left > 0; --left, ++taken_) {
        take_step(task, predictors, left > 1 ? taken_ + 1 : taken_, residuals, sums);
        if (lane_index() == 0) stages_.emptied[taken_ % Stages::count].arrive();
      }
      if constexpr (Robust) next.load_predictors(next_keys, predictors);
      task.write(sums);
    }
  }

 private:
  __device__ std::uint32_t cells_address(std::uint32_t step) const {
    return shared_address(stages_.bytes[step % Stages::count]);
  }
  __device__ std::uint32_t operand_address(std::uint32_t step) const {
    return cells_address(step) + summing_groups * block_bytes;
  }

  // Each four words are the A of one beat.
  __device__ void load_cells(std::uint32_t step, Pair (&cells)[4 * beats]) const {
    const std::uint32_t rows = warp_index() % 4 * 2 + lane_index() / 8 % 2;
    const std::uint32_t first = cells_address(step) + warp_index() / 4 * block_bytes +
                                lane_index() % 8 * sizeof(Octet) +
                                Task::square_of(rows, lane_index() / 16) * square_bytes;
#pragma unroll
    for (int beat = 0; beat < beats; ++beat) {
      const std::uint32_t address = first + Task::square_of(0, 2 * beat) * square_bytes;
      OverBins ? load_transposed(beat_of(cells, beat), address)
               : load_matrices(beat_of(cells, beat), address);
    }
    pin(cells);
  }

  __device__ static auto& beat_of(Pair (&cells)[4 * beats], int beat) {
    return reinterpret_cast<Pair(&)[4]>(cells[4 * beat]);
  }

  __device__ void await(std::uint32_t step) const {
    stages_.filled[step % Stages::count].wait(step / Stages::count);
  }

  __device__ void subtract_predictions(std::uint32_t step, const Predictors& predictors,
                                       Pair (&cells)[4 * beats]) const {
#pragma unroll
    for (int beat = 0; beat < Cut::width / 16; ++beat) {
      const std::uint32_t vectors = operand_address(step) + (Cut::gram_columns + 16 * beat) * sizeof(Octet);
      multiply_async(cells, predictors[beat], describe_matrix(vectors, square_bytes, Cut::band_bytes));
    }
  }

  // A robust step takes its own residuals and leaves those of the `next`, so that it waits for the tensor
  // cores only once.
  __device__ void take_step(const Task& task, const Predictors& predictors, std::uint32_t next,
                            Pair (&residuals)[4 * beats], Sums& sums) const {
    Pair values[4 * beats];
    Pair weights[4 * beats];
    await(Robust ? next : taken_);
    load_cells(taken_, values);
#pragma unroll
    for (int word = 0; word < 4 * beats; ++word) {
      weights[word] = Robust ? product_.huber(residuals[word], values[word]) : one_unless_zero(values[word]);
      if constexpr (Robust) values[word] = multiply(values[word], weights[word]);
    }
    pin(weights);
    pin(values);
    if constexpr (Robust) load_cells(next, residuals);
    pin(sums.gram);
    pin(sums.right);
    begin_products();
    if constexpr (Robust) subtract_predictions(next, predictors, residuals);
    const std::uint64_t first = describe_matrix(operand_address(taken_), Cut::band_bytes, square_bytes);
#pragma unroll
    for (int beat = 0; beat < beats; ++beat) {
      // A description counts addresses in octets, and so in columns.
      const std::uint64_t band = first + 2 * beat * Cut::columns;
#pragma unroll
      for (int span = 0; span < Cut::spans; ++span)
        multiply_async(sums.gram[span], beat_of(weights, beat), band + span * Cut::span_columns);
      multiply_async(sums.right, beat_of(values, beat), band + task.right_column());
    }
    finish_products();
    if constexpr (Robust) pin(residuals);
    pin(sums.gram);
    pin(sums.right);
  }

  const BlockProduct& product_;
  Stages& stages_;
  std::uint32_t taken_ = 0;  // steps, in all tasks
};

inline constexpr int wgmma_threads = (summing_groups + 1) * warp_group_threads;

// Each block takes every so many tasks.
template <int PassWidth, bool OverBins, bool Robust>
__global__ void __launch_bounds__(wgmma_threads, 1)
    wgmma_product(const __grid_constant__ BlockProduct product) {
  using Group = GroupProduct<PassWidth, OverBins, Robust>;
  extern __shared__ __align__(square_bytes) std::byte stage_bytes[];
  auto& stages = *reinterpret_cast<WgmmaStages<PassWidth>*>(stage_bytes);
  if (threadIdx.x < stages.count) {
    stages.filled[threadIdx.x].start(1);
    stages.emptied[threadIdx.x].start(summing_groups * warp_group_threads / warp_lanes);
  }
  __syncthreads();
  await_earlier_kernel();
  if (uniform_warp_index() < summing_groups * warp_group_threads / warp_lanes) {
    take_registers<240>();
    Group(product, stages).sum();
  } else {
    give_up_registers<24>();
    if (threadIdx.x % warp_group_threads == 0) Group(product, stages).fetch();
  }
}

}  // namespace lacuna::kernels::cuda
