// The dense layout's two matrix products on Hopper.
//
// A cell is one half, x, and zero means that it is missing. The weights exist only in registers: each is 1
// for a cell that is there, times Huber's weight, for which the tensor cores first subtract the predictions
// from the cells. A robust product thus reads no more than a plain one, and writes nothing.
//
// Both matrices lie in global memory as they are wanted in shared memory. One thread has the copy engine
// fetch them, a *step* of 64 terms at a time, for two warp groups that each sum 64 rows. While one of those
// works out its weights, the other has the tensor cores.
#pragma once

#include "kernels/cuda/dense/vectors.cuh"
#include "kernels/cuda/dense/wgmma.cuh"

namespace lacuna::kernels::cuda {

inline constexpr int step_terms = 64;
inline constexpr int summing_groups = 2;
inline constexpr int task_rows = summing_groups * step_terms;

// The cells lie in *blocks* of 64 × 64, as [slot / 64][pair / 64][slot / 8][pair / 8][slot % 8][pair % 8].
inline constexpr std::uint32_t block_cells = step_terms * step_terms;
inline constexpr std::uint32_t block_bytes = block_cells * sizeof(std::uint16_t);

__device__ inline std::size_t place_of_cell(std::size_t slot, std::size_t pair, std::size_t pair_blocks) {
  return (slot / 64 * pair_blocks + pair / 64) * block_cells + slot / 8 % 8 * 512 + pair / 8 % 8 * 64 +
         slot % 8 * 8 + pair % 8;
}

// An operand's triangle is cut into *strips* of as many columns as the registers can sum, and each strip is
// followed by the whole vector. It lies as [row / 64][strip][row / 8][column][row % 8].
template <int PassWidth>
struct Strips {
  static constexpr int width = width_for(PassWidth);
  static constexpr int span_columns = PassWidth == narrow_width ? 40 : 136;  // of one instruction
  static constexpr int spans = triangle(PassWidth) > span_columns ? 2 : 1;
  static constexpr int gram_columns = spans * span_columns;
  static constexpr int columns = gram_columns + width;
  static constexpr int count = divide_up(triangle(PassWidth), gram_columns);
  static constexpr std::uint32_t band_bytes = columns * sizeof(Octet);  // of eight rows
  static constexpr std::uint32_t step_bytes = step_terms / 8 * band_bytes;
  // Within each whole 32 columns, a lane's sums are for eight neighbouring places, so one store writes them.
  static constexpr int shuffled_columns = gram_columns / 32 * 32;
  __device__ static int place_of(int column) {
    return column < shuffled_columns ? (column & ~30) | (column & 6) << 2 | (column & 24) >> 2 : column;
  }
  // Each of the first strips sums 16 columns of the vector.
  static_assert(16 * count >= width);

  static constexpr std::uint32_t stage_bytes = summing_groups * block_bytes + step_bytes;
  static constexpr int stages = PassWidth == narrow_width ? 8 : width <= 32 ? 4 : 3;
};

struct BlockProduct {
  const std::uint16_t* cells;
  std::uint32_t pair_blocks;
  const std::byte* operand;
  Vectors vectors;
  float huber;
  Gains gains;
  std::uint32_t row_tiles;
  std::uint32_t steps;  // of a whole sum
  std::uint32_t parts;
  void* sums;  // over bins, halves by pair; over pairs, partial sums
};

template <int PassWidth, bool OverBins, bool Robust>
class GroupProduct {
 public:
  using Cut = Strips<PassWidth>;
  static constexpr int width = Cut::width;

  // Tasks that read the same cells are neighbours, and so run at the same time.
  struct Task {
    __device__ Task(const BlockProduct& product, std::uint32_t number)
        : strip(number % Cut::count),
          row_tile(number / Cut::count % product.row_tiles),
          part(number / Cut::count / product.row_tiles),
          first_step(std::uint64_t{product.steps} * part / product.parts),
          end_step(std::uint64_t{product.steps} * (part + 1) / product.parts) {}

    std::uint32_t strip;
    std::uint32_t row_tile;
    std::uint32_t part;
    std::uint32_t first_step;
    std::uint32_t end_step;
  };

  struct Stages {
    alignas(square_bytes) std::byte bytes[Cut::stages][Cut::stage_bytes];
    Barrier filled[Cut::stages];
    Barrier emptied[Cut::stages];
  };

  __device__ GroupProduct(const BlockProduct& product, Stages& stages) : product_(product), stages_(stages) {}

  __device__ void fetch() {
    for (std::uint32_t number = blockIdx.x; number < task_count(); number += gridDim.x) {
      const Task task(product_, number);
      for (std::size_t step = task.first_step; step < task.end_step; ++step, ++taken_) {
        stages_.emptied[taken_ % Cut::stages].wait(taken_ / Cut::stages - 1);
        Barrier& filled = stages_.filled[taken_ % Cut::stages];
        filled.arrive_and_expect(Cut::stage_bytes);
        for (int group = 0; group < summing_groups; ++group) {
          const std::size_t rows = summing_groups * task.row_tile + group;
          const std::size_t block =
              OverBins ? step * product_.pair_blocks + rows : rows * product_.pair_blocks + step;
          filled.copy(cells_address(taken_) + group * block_bytes, product_.cells + block * block_cells,
                      block_bytes);
        }
        filled.copy(operand_address(taken_),
                    product_.operand + (step * Cut::count + task.strip) * Cut::step_bytes, Cut::step_bytes);
      }
    }
  }

  __device__ void sum() {
    for (std::uint32_t number = blockIdx.x; number < task_count(); number += gridDim.x) {
      const Task task(product_, number);
      const std::uint32_t row = task.row_tile * task_rows + 16 * warp_index() + group_index();
      Pair own[width / 16][4] = {};
      Pair residuals[4 * beats] = {};
      if constexpr (Robust) {
        load_vectors(row, own);
        await_cells(taken_, residuals);
        begin_products();
        subtract_predictions(taken_, own, residuals);
        finish_products();
        pin(residuals);
      }
      Sums sums{};
      for (std::uint32_t step = task.first_step; step < task.end_step; ++step, ++taken_) {
        take_step(own, task.strip, step + 1 < task.end_step ? taken_ + 1 : taken_, residuals, sums);
        if (lane_index() == 0) stages_.emptied[taken_ % Cut::stages].arrive();
      }
      write(task, row, 0, sums);
      write(task, row + 8, 2, sums);
    }
  }

 private:
  static constexpr int beats = step_terms / 16;

  struct Sums {
    float gram[Cut::spans][Cut::span_columns / 2];
    float right[8];
  };

  __device__ static int group() { return warp_index() / 4; }
  __device__ std::uint32_t task_count() const { return product_.parts * product_.row_tiles * Cut::count; }
  __device__ std::uint32_t cells_address(std::uint32_t step) const {
    return shared_address(stages_.bytes[step % Cut::stages]);
  }
  __device__ std::uint32_t operand_address(std::uint32_t step) const {
    return cells_address(step) + summing_groups * block_bytes;
  }

  // Those of a lane's two rows, scaled so that their product with the operand's vectors is the prediction.
  __device__ void load_vectors(std::uint32_t first_row, Pair (&own)[width / 16][4]) const {
    const auto& [of_slots, of_pairs] = product_.vectors;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::uint32_t row = first_row + 8 * half;
      // What stands in for a pair that is only padding does not matter, since it has no cells.
      const std::uint32_t key = OverBins ? of_pairs.pairs.keys[min(row, of_pairs.pairs.count - 1)] : 0;
#pragma unroll
      for (int plane = 0; plane < width / 8; ++plane) {
        const int column = 8 * plane + 2 * member_index();
        const auto two_of = [&](const float* values, std::size_t of) {
          return __ldg(reinterpret_cast<const float2*>(values + of * width + column));
        };
        const auto product = [](float2 one, float2 other) {
          return float2{one.x * other.x, one.y * other.y};
        };
        const float2 terms =
            OverBins
                ? product(product(two_of(of_pairs.origin.values, first_index(key)),
                                  two_of(of_pairs.destination.values, second_index(key))),
                          two_of(of_slots.factor.scales, 0))
                : product(product(two_of(of_pairs.origin.scales, 0), two_of(of_pairs.destination.scales, 0)),
                          of_slots.ring.bin_of(row) < of_slots.factor.rows
                              ? two_of(of_slots.factor.values, of_slots.ring.bin_of(row))
                              : float2{});
        constexpr float gain = 1 / (OverBins ? row_gain : pair_gain);
        own[plane / 2][plane % 2 * 2 + half] = to_pair(fit_half(gain * terms.x), fit_half(gain * terms.y));
      }
    }
  }

  // Each four words are the A of one beat.
  __device__ void load_cells(std::uint32_t step, Pair (&cells)[4 * beats]) const {
    const std::uint32_t rows = warp_index() % 4 * 2 + lane_index() / 8 % 2;
    const std::uint32_t first =
        cells_address(step) + group() * block_bytes + lane_index() % 8 * sizeof(Octet);
#pragma unroll
    for (int beat = 0; beat < beats; ++beat) {
      const std::uint32_t terms = 2 * beat + lane_index() / 16;
      if constexpr (OverBins) {
        load_transposed(beat_of(cells, beat), first + (8 * terms + rows) * square_bytes);
      } else {
        load_matrices(beat_of(cells, beat), first + (8 * rows + terms) * square_bytes);
      }
    }
    pin(cells);
  }

  __device__ static auto& beat_of(Pair (&cells)[4 * beats], int beat) {
    return reinterpret_cast<Pair(&)[4]>(cells[4 * beat]);
  }

  __device__ void await_cells(std::uint32_t step, Pair (&cells)[4 * beats]) const {
    stages_.filled[step % Cut::stages].wait(step / Cut::stages);
    load_cells(step, cells);
  }

  __device__ void subtract_predictions(std::uint32_t step, const Pair (&own)[width / 16][4],
                                       Pair (&cells)[4 * beats]) const {
#pragma unroll
    for (int beat = 0; beat < width / 16; ++beat) {
      const std::uint32_t vectors = operand_address(step) + (Cut::gram_columns + 16 * beat) * sizeof(Octet);
      subtract_async(cells, own[beat], describe_matrix(vectors, square_bytes, Cut::band_bytes));
    }
  }

  // A robust step takes its own residuals and leaves those of the `next`, so that it waits for the tensor
  // cores only once.
  __device__ void take_step(const Pair (&own)[width / 16][4], std::uint32_t strip, std::uint32_t next,
                            Pair (&residuals)[4 * beats], Sums& sums) const {
    Pair values[4 * beats];
    Pair weights[4 * beats];
    Robust ? load_cells(taken_, values) : await_cells(taken_, values);
#pragma unroll
    for (int word = 0; word < 4 * beats; ++word) {
      if constexpr (Robust) {
        const Pair robustness = huber_weights(residuals[word], product_.huber);
        weights[word] = zero_where_zero(robustness, values[word]);
        values[word] = multiply(values[word], robustness);
      } else {
        weights[word] = one_unless_zero(values[word]);
      }
    }
    pin(weights);
    pin(values);
    if constexpr (Robust) await_cells(next, residuals);
    pin(sums.gram);
    pin(sums.right);
    begin_products();
    if constexpr (Robust) subtract_predictions(next, own, residuals);
    const std::uint64_t first = describe_matrix(operand_address(taken_), Cut::band_bytes, square_bytes);
#pragma unroll
    for (int beat = 0; beat < beats; ++beat) {
      // A description counts addresses in octets, and so in columns.
      const std::uint64_t band = first + 2 * beat * Cut::columns;
#pragma unroll
      for (int span = 0; span < Cut::spans; ++span)
        multiply_async(sums.gram[span], beat_of(weights, beat), band + span * Cut::span_columns);
      multiply_async(sums.right, beat_of(values, beat), band + Cut::gram_columns + 16 * strip % width);
    }
    finish_products();
    if constexpr (Robust) pin(residuals);
    pin(sums.gram);
    pin(sums.right);
  }

  // Of a lane's `Count` neighbouring places from `place` on, where sum(n) gives the nth two.
  template <int Count, typename Sum>
  __device__ void store(std::size_t place, float gain, Sum sum) const {
    constexpr int words = OverBins ? Count / 2 : Count;
    struct alignas(words < 4 ? 4 * words : 16) {
      std::uint32_t at[words];
    } stored;
#pragma unroll
    for (int two = 0; two < Count / 2; ++two) {
      const float2 own{sum(two)[0] * gain, sum(two)[1] * gain};
      if constexpr (OverBins) {
        stored.at[two] = to_pair(fit_half(own.x), fit_half(own.y));
      } else {
        memcpy(&stored.at[2 * two], &own, sizeof own);
      }
    }
    static_cast<decltype(stored)*>(product_.sums)[place / Count] = stored;
  }

  // Writes one of a lane's two rows, which has two of each four sums from number `half` on.
  __device__ void write(const Task& task, std::size_t row, int half, const Sums& sums) const {
    if constexpr (!OverBins) {
      const RowVectors& time = product_.vectors.of_slots;
      const std::size_t bin = time.ring.bin_of(row);
      if (bin >= time.factor.rows) return;
      row = bin * product_.parts + task.part;
    }
    const std::size_t first = row * partial_floats(width);
    const int strip = static_cast<int>(task.strip);
    const auto gram = [&](int column) {
      return &sums.gram[column / Cut::span_columns][column % Cut::span_columns / 2 + half];
    };
#pragma unroll
    for (int column = 0; column < Cut::shuffled_columns; column += 32) {
      const int place = strip * Cut::gram_columns + column + 8 * member_index();
      if (place < triangle(width))
        store<8>(first + place, product_.gains.gram, [&](int two) { return gram(column + 8 * two); });
    }
#pragma unroll
    for (int column = Cut::shuffled_columns; column < Cut::gram_columns; column += 8) {
      const int place = strip * Cut::gram_columns + column + 2 * member_index();
      if (place < triangle(width))
        store<2>(first + place, product_.gains.gram, [&](int) { return gram(column); });
    }
#pragma unroll
    for (int column = 0; column < 16; column += 8) {
      const int place = 16 * strip + column + 2 * member_index();
      if (place < width)
        store<2>(first + triangle(width) + place, product_.gains.right,
                 [&](int) { return &sums.right[column / 2 + half]; });
    }
  }

  const BlockProduct& product_;
  Stages& stages_;
  std::uint32_t taken_ = 0;  // steps, in all tasks
};

inline constexpr int product_threads = (summing_groups + 1) * warp_group_threads;

// Each block takes every so many tasks.
template <int PassWidth, bool OverBins, bool Robust>
__global__ void __launch_bounds__(product_threads, 1)
    block_product(const __grid_constant__ BlockProduct product) {
  using Group = GroupProduct<PassWidth, OverBins, Robust>;
  extern __shared__ __align__(square_bytes) std::byte stage_bytes[];
  auto& stages = *reinterpret_cast<typename Group::Stages*>(stage_bytes);
  if (threadIdx.x < Strips<PassWidth>::stages) {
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
