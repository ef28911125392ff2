// Sums of outer products, held in registers a tile at a time. Like every header in this folder, it is read
// once for each instruction set.
#if defined(LACUNA_SIMD_PRODUCTS) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_PRODUCTS
#undef LACUNA_SIMD_PRODUCTS
#else
#define LACUNA_SIMD_PRODUCTS
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "kernels/cpu/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The widest vector that divides a factor row.
template <std::size_t width>
using RowTag = hn::CappedTag<float, width % 16 == 0 ? 16 : 8>;

// For loops along entries, cells or systems.
using LineTag = hn::CappedTag<float, line_floats>;

template <class Tag>
inline constexpr std::size_t lanes = hn::MaxLanes(Tag());

inline constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

// Entries are summed in batches that stay in the first-level cache. Each batch is summed from zero, which
// also slows the growth of rounding errors.
inline constexpr std::size_t batch_entries = 64;

// Rows of a product come in bands of this many.
inline constexpr std::size_t band_rows = 8;

// out[i][·] += Σₑ left[e · entry_step + i · row_step] · right[e][·], for one tile.
template <std::size_t width, std::size_t entry_step, std::size_t row_step, std::size_t rows,
          std::size_t vectors>
HWY_NOINLINE void add_tile(const float* left, const float* right, std::size_t count, float* out) {
  const RowTag<width> d;
  constexpr std::size_t n = lanes<RowTag<width>>;
  hn::Vec<RowTag<width>> sums[rows][vectors];
  // Unrolled by hand, or GCC turns the loop into memset and gives the sums a home in memory.
#pragma GCC unroll 24
  for (std::size_t k = 0; k < rows * vectors; ++k) sums[k / vectors][k % vectors] = hn::Zero(d);
  for (std::size_t e = 0; e < count; ++e, left += entry_step, right += width) {
    hn::Vec<RowTag<width>> columns[vectors];
    for (std::size_t v = 0; v < vectors; ++v) columns[v] = hn::Load(d, right + v * n);
    for (std::size_t i = 0; i < rows; ++i) {
      const auto scale = hn::Set(d, left[i * row_step]);
      for (std::size_t v = 0; v < vectors; ++v) sums[i][v] = hn::MulAdd(scale, columns[v], sums[i][v]);
    }
  }
#pragma GCC unroll 24
  for (std::size_t k = 0; k < rows * vectors; ++k) {
    float* at = out + k / vectors * width + k % vectors * n;
    hn::Store(hn::Add(hn::Load(d, at), sums[k / vectors][k % vectors]), d, at);
  }
}

// The same for the first `columns` of a band. A tile keeps at least eight sums in flight, and leaves
// registers for its operands.
template <std::size_t width, std::size_t entry_step, std::size_t row_step>
void add_band(const float* left, const float* right, std::size_t count, std::size_t columns, float* out) {
  constexpr std::size_t n = lanes<RowTag<width>>;
  constexpr std::size_t rows = has_32_registers ? band_rows : band_rows / 2;
  for (std::size_t column = 0; column < columns;) {
    const std::size_t remaining = divide_up(columns - column, n);
    const std::size_t vectors = remaining == 4 ? 2 : std::min<std::size_t>(remaining, 3);
    if (vectors == 1)
      add_tile<width, entry_step, row_step, band_rows, 1>(left, right + column, count, out + column);
    for (std::size_t i = 0; vectors > 1 && i < band_rows; i += rows) {
      const auto tile =
          vectors == 2 ? add_tile<width, entry_step, row_step, rows, std::min<std::size_t>(2, width / n)>
                       : add_tile<width, entry_step, row_step, rows, std::min<std::size_t>(3, width / n)>;
      tile(left + i * row_step, right + column, count, out + i * width + column);
    }
    column += vectors * n;
  }
}

// gram += Σₑ left[e] · right[e]ᵀ, in the lower triangle. What lies above it is not to be read.
template <std::size_t width>
void add_outer_products(const float* left, const float* right, std::size_t count, std::size_t rank,
                        float* gram) {
  for (std::size_t row = 0; row < rank; row += band_rows) {
    add_band<width, width, 1>(left + row, right, count, row + band_rows, gram + row * width);
  }
}

// Each row's last vector spills into the next row, which is written after it.
template <std::size_t width>
void pack_system(const float* gram, const float* sums, std::size_t rank, float* system) {
  const RowTag<width> d;
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t s = 0; s <= r; s += hn::Lanes(d)) {
      hn::StoreU(hn::Load(d, gram + r * width + s), d, system + triangle(r) + s);
    }
  }
  std::copy_n(sums, width, system + triangle(rank));
}

// Transposes a square of one vector a row. Each round rotates an element's position by one bit, until its row
// and its column have changed places.
template <class Tag, class Lane>
HWY_INLINE void transpose(Tag d, const Lane* from, std::size_t from_stride, Lane* to, std::size_t to_stride) {
  constexpr std::size_t n = lanes<Tag>;
  constexpr std::size_t last = std::countr_zero(n);
  hn::Vec<Tag> rounds[last + 1][n];
#pragma GCC unroll 16
  for (std::size_t r = 0; r < n; ++r) rounds[0][r] = hn::Load(d, from + r * from_stride);
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (std::size_t round = 0; round < last; ++round) {
    const auto& before = rounds[round];
    for (std::size_t r = 0; r < n / 2; ++r) {
      rounds[round + 1][r] = hn::ConcatEven(d, before[2 * r + 1], before[2 * r]);
      rounds[round + 1][r + n / 2] = hn::ConcatOdd(d, before[2 * r + 1], before[2 * r]);
    }
  }
#endif
#pragma GCC unroll 16
  for (std::size_t r = 0; r < n; ++r) hn::Store(rounds[last][r], d, to + r * to_stride);
}

// The same for line_floats rows of `columns` values, a multiple of the vector's length.
template <class Tag>
void transpose_rows(Tag d, const float* from, std::size_t columns, float* to) {
  for (std::size_t column = 0; column < columns; column += lanes<Tag>) {
    for (std::size_t row = 0; row < line_floats; row += lanes<Tag>) {
      transpose(d, from + row * columns + column, columns, to + column * line_floats + row, line_floats);
    }
  }
}

// min(1, huber / |residual|)
template <class Tag>
HWY_INLINE hn::Vec<Tag> robustness(Tag d, hn::Vec<Tag> residual, float huber) {
  return hn::Div(hn::Set(d, huber), hn::Max(hn::Abs(residual), hn::Set(d, huber)));
}

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
