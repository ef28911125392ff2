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
  for (auto& row : sums) {
    for (auto& sum : row) sum = hn::Zero(d);
  }
  for (std::size_t e = 0; e < count; ++e, left += entry_step, right += width) {
    hn::Vec<RowTag<width>> columns[vectors];
    for (std::size_t v = 0; v < vectors; ++v) columns[v] = hn::Load(d, right + v * n);
    for (std::size_t i = 0; i < rows; ++i) {
      const auto scale = hn::Set(d, left[i * row_step]);
      for (std::size_t v = 0; v < vectors; ++v) sums[i][v] = hn::MulAdd(scale, columns[v], sums[i][v]);
    }
  }
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t v = 0; v < vectors; ++v) {
      float* at = out + i * width + v * n;
      hn::Store(hn::Add(hn::Load(d, at), sums[i][v]), d, at);
    }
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

// min(1, huber / |residual|)
HWY_INLINE hn::Vec<LineTag> robustness(hn::Vec<LineTag> residual, float huber) {
  const auto threshold = hn::Set(LineTag(), huber);
  return hn::Div(threshold, hn::Max(hn::Abs(residual), threshold));
}

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
