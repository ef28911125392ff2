// The dense layout's two matrix products, cells × operand: how their matrices lie, and what a warp does
// before and after its sums. wgmma_products.cuh and mma_products.cuh have the rest.
//
// The weights exist only in registers: each is 1 for a cell that is there, times Huber's weight, for which
// the tensor cores first subtract the predictions from the cells. A robust product thus reads no more than a
// plain one, and writes nothing.
#pragma once

#include "kernels/cuda/dense/huber.cuh"
#include "kernels/cuda/dense/vectors.cuh"

namespace lacuna::kernels::cuda {

// A block sums the rows of a *task*, 16 in each warp. It takes the terms in *steps*, and a step in *beats*
// of 16.
inline constexpr int task_rows = strip_tile;
inline constexpr int step_terms = 64;
inline constexpr int beats = step_terms / 16;

// Both matrices lie in *squares* of 8 × 8 halves, as the tensor cores want them.
inline constexpr std::uint32_t square_bytes = 128;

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
};

struct BlockProduct {
  const std::uint16_t* cells;
  std::uint32_t pair_blocks;
  const std::byte* operand;
  Vectors vectors;
  HuberWeights huber;
  Gains gains;
  std::uint32_t row_tiles;
  std::uint32_t steps;  // of a whole sum
  std::uint32_t parts;
  void* sums;  // over bins, halves by pair; over pairs, partial sums
};

template <int PassWidth, bool OverBins>
class StripTask {
 public:
  using Cut = Strips<PassWidth>;
  static constexpr int width = Cut::width;

  struct Sums {
    float gram[Cut::spans][Cut::span_columns / 2];
    float right[8];
  };

  // For a lane's two rows, as an A. Times the operand's vectors, they give the predictions, negated.
  using Predictors = Pair[width / 16][4];

  LACUNA_HOST_DEVICE static std::uint32_t count(const BlockProduct& product) {
    return product.parts * product.row_tiles * Cut::count;
  }

  // Tasks that read the same cells are neighbours, and so run at the same time.
  __device__ StripTask(const BlockProduct& product, std::uint32_t number)
      : product_(product),
        strip_(number % Cut::count),
        row_tile_(number / Cut::count % product.row_tiles),
        part_(number / Cut::count / product.row_tiles) {}

  __device__ std::uint32_t first_step() const {
    return std::uint64_t{product_.steps} * part_ / product_.parts;
  }
  __device__ std::uint32_t end_step() const {
    return std::uint64_t{product_.steps} * (part_ + 1) / product_.parts;
  }

  // The block of cells for the task's first 64 rows, or its second.
  __device__ const std::uint16_t* cells(std::size_t step, int half) const {
    const std::size_t rows = 2 * row_tile_ + half;
    return product_.cells +
           (OverBins ? step * product_.pair_blocks + rows : rows * product_.pair_blocks + step) * block_cells;
  }

  // The square of a block that has these eight rows and eight terms. Over bins, it must be transposed.
  __device__ static std::uint32_t square_of(std::uint32_t rows, std::uint32_t terms) {
    return OverBins ? 8 * terms + rows : 8 * rows + terms;
  }

  __device__ const std::byte* operand(std::size_t step) const {
    return product_.operand + (step * Cut::count + strip_) * Cut::step_bytes;
  }

  // The operand's first column for the right-hand side.
  __device__ std::uint32_t right_column() const { return Cut::gram_columns + 16 * strip_ % width; }

  // Of a lane's two rows, if those are pairs. What stands in for one that is only padding does not matter,
  // since it has no cells.
  __device__ uint2 load_keys() const {
    const PairList& pairs = product_.vectors.of_pairs.pairs;
    const auto key = [&](std::uint32_t row) { return __ldg(&pairs.keys[min(row, pairs.count - 1)]); };
    return OverBins ? uint2{key(first_row()), key(first_row() + 8)} : uint2{};
  }

  __device__ void load_predictors(uint2 keys, Predictors& predictors) const {
    const auto& [of_slots, of_pairs] = product_.vectors;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::uint32_t row = first_row() + 8 * half;
      const std::uint32_t key = half == 0 ? keys.x : keys.y;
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
        constexpr float gain = -1 / (OverBins ? row_gain : pair_gain);
        predictors[plane / 2][plane % 2 * 2 + half] =
            to_pair(fit_half(gain * terms.x), fit_half(gain * terms.y));
      }
    }
  }

  __device__ void write(const Sums& sums) const {
    write_row(first_row(), 0, sums);
    write_row(first_row() + 8, 2, sums);
  }

 private:
  __device__ std::uint32_t first_row() const {
    return row_tile_ * task_rows + 16 * warp_index() + group_index();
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
  __device__ void write_row(std::size_t row, int half, const Sums& sums) const {
    if constexpr (!OverBins) {
      const RowVectors& time = product_.vectors.of_slots;
      const std::size_t bin = time.ring.bin_of(row);
      if (bin >= time.factor.rows) return;
      row = bin * product_.parts + part_;
    }
    const std::size_t first = row * partial_floats(width);
    const int strip = static_cast<int>(strip_);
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
  std::uint32_t strip_;
  std::uint32_t row_tile_;
  std::uint32_t part_;
};

}  // namespace lacuna::kernels::cuda
