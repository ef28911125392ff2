// The dense products with `mma.sync`, for any card.
//
// While a block sums one step, the next step's operand comes to shared memory, and its cells to registers.
#pragma once

#include "kernels/cuda/dense/strips.cuh"

namespace lacuna::kernels::cuda {

inline constexpr int mma_threads = task_rows / 16 * warp_lanes;

template <int PassWidth, bool OverBins, bool Robust>
class WarpProduct {
  using Task = StripTask<PassWidth, OverBins>;
  using Cut = Strips<PassWidth>;

 public:
  // `stages` has room for the operand of two steps.
  __device__ WarpProduct(const BlockProduct& product, uint4* stages)
      : product_(product),
        task_(product, blockIdx.x),
        stages_(stages),
        operand_(reinterpret_cast<const uint4*>(task_.operand(task_.first_step())) + threadIdx.x),
        cells_(own_cells(task_.first_step())),
        step_pairs_(own_cells(1) - own_cells(0)) {}

  __device__ void run() {
    const std::uint32_t end = task_.end_step();
    Pair coming[beats][4];
    fetch(task_.first_step(), coming);
    if constexpr (Robust) task_.load_predictors(task_.load_keys(), predictors_);
    for (std::uint32_t step = task_.first_step(); step < end; ++step) {
      Pair cells[beats][4];
#pragma unroll
      for (int word = 0; word < 4 * beats; ++word)
        cells[word / 4][word % 4] =
            OverBins ? transposed(coming[word / 4][word % 4]) : coming[word / 4][word % 4];
      wait_for_copies<0>();
      __syncthreads();
      if (step + 1 < end) fetch(step + 1, coming);
#pragma unroll
      for (int beat = 0; beat < beats; ++beat)
        add(cells[beat], shared_address(stage(step)) + 2 * beat * Cut::band_bytes);
    }
    task_.write(sums_);
  }

 private:
  static constexpr int step_octets = Cut::step_bytes / sizeof(uint4);

  __device__ uint4* stage(std::uint32_t step) const { return stages_ + step % 2 * step_octets; }

  // A square is one word for each lane.
  __device__ const Pair* own_cells(std::uint32_t step) const {
    return reinterpret_cast<const Pair*>(task_.cells(step, warp_index() / 4)) +
           Task::square_of(warp_index() % 4 * 2, 0) * warp_lanes + lane_index();
  }

  // Steps come in order, since stepping pointers is cheaper than working them out.
  __device__ void fetch(std::uint32_t step, Pair (&cells)[beats][4]) {
    uint4* own = stage(step) + threadIdx.x;
#pragma unroll
    for (int first = 0; first < step_octets; first += mma_threads) {
      if (first + mma_threads <= step_octets || first + threadIdx.x < step_octets)
        copy_async(own + first, operand_ + first);
    }
    commit_copies();
#pragma unroll
    for (int word = 0; word < 4 * beats; ++word)
      cells[word / 4][word % 4] = __ldg(cells_ + Task::square_of(word % 2, word / 2) * warp_lanes);
    operand_ += Cut::count * step_octets;
    cells_ += step_pairs_;
  }

  // Turns a beat's cells into w·x. `bands` is where its 16 terms of the operand lie.
  __device__ void reweight(Pair (&values)[4], Pair (&weights)[4], std::uint32_t bands) const {
    Pair residuals[2][2] = {{values[0], values[1]}, {values[2], values[3]}};
#pragma unroll
    for (int band = 0; band < Cut::width / 16; ++band) {
      Pair vectors[4];
      load_transposed(vectors, bands + lane_index() / 16 * Cut::band_bytes +
                                   (Cut::gram_columns + 16 * band + lane_index() % 16) * sizeof(Octet));
      mma(residuals[0], predictors_[band], vectors[0], vectors[1]);
      mma(residuals[1], predictors_[band], vectors[2], vectors[3]);
    }
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      weights[word] = product_.huber(residuals[word / 2][word % 2], values[word]);
      values[word] = multiply(values[word], weights[word]);
    }
  }

  __device__ void add(Pair (&values)[4], std::uint32_t bands) {
    Pair weights[4];
    if constexpr (Robust) {
      reweight(values, weights, bands);
    } else {
#pragma unroll
      for (int word = 0; word < 4; ++word) weights[word] = one_unless_zero(values[word]);
    }
    const int lane = lane_index();
    const std::uint32_t own =
        bands + lane / 8 % 2 * Cut::band_bytes + (lane / 16 * 8 + lane % 8) * sizeof(Octet);
    // Sums 16 columns, or the first 8 of them.
    const auto multiply_columns = [&](std::uint32_t column, const Pair(&left)[4], float* first,
                                      float* second) {
      Pair operand[4];
      load_matrices(operand, own + column * sizeof(Octet));
      mma(*reinterpret_cast<float (*)[4]>(first), left, operand[0], operand[1]);
      if (second != nullptr) mma(*reinterpret_cast<float (*)[4]>(second), left, operand[2], operand[3]);
    };
    const auto gram = [&](int column) {
      return column < Cut::gram_columns
                 ? &sums_.gram[column / Cut::span_columns][column % Cut::span_columns / 2]
                 : nullptr;
    };
#pragma unroll
    for (int column = 0; column < Cut::gram_columns; column += 16)
      multiply_columns(column, weights, gram(column), gram(column + 8));
    multiply_columns(task_.right_column(), values, &sums_.right[0], &sums_.right[4]);
  }

  const BlockProduct& product_;
  Task task_;
  uint4* stages_;
  const uint4* operand_;  // the thread's first part of the next step
  const Pair* cells_;
  std::ptrdiff_t step_pairs_;
  typename Task::Predictors predictors_ = {};
  typename Task::Sums sums_{};
};

template <int PassWidth, bool OverBins, bool Robust>
__global__ void __launch_bounds__(mma_threads, PassWidth == narrow_width ? 2 : 1)
    mma_product(const __grid_constant__ BlockProduct product) {
  extern __shared__ uint4 operand_stages[];
  await_earlier_kernel();
  WarpProduct<PassWidth, OverBins, Robust>(product, operand_stages).run();
}

}  // namespace lacuna::kernels::cuda
