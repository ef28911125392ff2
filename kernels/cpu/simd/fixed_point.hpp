// Σ h·hᵀ in 16-bit integers, of which AVX2 multiplies twice as many at once as it does floats.
//
// Within a batch, each component of h is scaled to a length of just under 2¹⁵ and rounded. Every value then
// fits 16 bits, and by the Cauchy-Schwarz inequality every sum of products fits 32, so the sums are exact and
// the matrix cannot turn indefinite. The rounding error is under 10⁻⁴ of a component's root mean square.
#if defined(LACUNA_SIMD_FIXED_POINT) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_FIXED_POINT
#undef LACUNA_SIMD_FIXED_POINT
#else
#define LACUNA_SIMD_FIXED_POINT
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/products.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

// For narrower rows, the conversion costs as much as it saves.
template <std::size_t width>
inline constexpr bool suits_fixed_point = HWY_TARGET == HWY_AVX2 && width >= 24;

template <std::size_t width>
class FixedPointBatch;

#if HWY_TARGET == HWY_AVX2

template <std::size_t width>
class FixedPointBatch {
 public:
  // `h` has batch_entries rows, and `squares` holds the sum of each column's squares.
  HWY_INLINE FixedPointBatch(const float* h, const hn::Vec256<float>* squares) {
    // Adding this leaves the nearest integer, in two's complement, in a float's lowest bits.
    const auto shifter = hn::Set(floats, 0x1.8p23F);
    const auto full_length = hn::Set(floats, 32'000);
#pragma GCC unroll 8
    for (std::size_t r = 0; r < width; r += n) {
      const auto length = hn::Sqrt(hn::Max(squares[r / n], hn::Set(floats, 1e-28F)));
      const auto scale = hn::Div(full_length, length);
      hn::Store(hn::Div(length, full_length), floats, units_ + r);
#pragma GCC unroll 4
      for (std::size_t e = 0; e < batch_entries; e += 2) {
        const auto even = hn::MulAdd(hn::Load(floats, h + e * width + r), scale, shifter);
        const auto odd = hn::MulAdd(hn::Load(floats, h + (e + 1) * width + r), scale, shifter);
        const auto high = hn::ShiftLeft<16>(hn::BitCast(words, odd));
        const auto both = hn::OddEven(hn::BitCast(halves, high), hn::BitCast(halves, even));
        hn::Store(hn::BitCast(words, both), words, pairs_ + e / 2 * width + r);
      }
    }
  }

  // Adds the band of the lower triangle that begins at `row`.
  HWY_INLINE void add_band(std::size_t row, float* gram) const {
    std::size_t column = 0;
    for (; column + n <= row; column += 2 * n) {
      add_tile<band_rows / 2, 2>(row, column, gram);
      add_tile<band_rows / 2, 2>(row + band_rows / 2, column, gram);
    }
    if (column == row) add_tile<band_rows, 1>(row, column, gram);
  }

 private:
  static constexpr hn::Full256<float> floats{};
  static constexpr hn::Full256<std::int32_t> words{};
  static constexpr hn::Full256<std::int16_t> halves{};
  static constexpr std::size_t n = lanes<hn::Full256<float>>;

  template <std::size_t rows, std::size_t vectors>
  HWY_NOINLINE void add_tile(std::size_t row, std::size_t column, float* gram) const {
    // In Highway's type, GCC would keep each sum twice and copy between the two in every round.
    using Sum [[gnu::vector_size(32)]] = std::int32_t;
    Sum sums[rows * vectors];
#pragma GCC unroll 8
    for (Sum& sum : sums) sum = Sum{};
    const std::int32_t* left = pairs_ + row;
    const std::int32_t* right = pairs_ + column;
#pragma GCC unroll 2
    for (std::size_t at = 0; at < batch_entries / 2 * width; at += width) {
      for (std::size_t k = 0; k < rows * vectors; ++k) {
        const auto scale = hn::Set(words, left[at + k / vectors]);
        const auto columns = hn::Load(words, right + at + k % vectors * n);
        sums[k] += reinterpret_cast<Sum>(_mm256_madd_epi16(scale.raw, columns.raw));
      }
    }
#pragma GCC unroll 8
    for (std::size_t k = 0; k < rows * vectors; ++k) {
      const std::size_t r = row + k / vectors;
      const std::size_t s = column + k % vectors * n;
      const auto unit = hn::Mul(hn::Set(floats, units_[r]), hn::Load(floats, units_ + s));
      float* total = gram + r * width + s;
      const hn::Vec256<std::int32_t> sum{reinterpret_cast<__m256i>(sums[k])};
      hn::Store(hn::MulAdd(hn::ConvertTo(floats, sum), unit, hn::Load(floats, total)), floats, total);
    }
  }

  // Each word holds one component of two entries.
  alignas(line_bytes) std::int32_t pairs_[batch_entries / 2 * width];
  alignas(line_bytes) float units_[width];
};

#endif

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
