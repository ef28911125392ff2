// Σ h·hᵀ on Intel's matrix unit (AMX), in BF16 with float32 sums.
//
// One instruction adds a 16 × 16 block of the outer products of 32 entries. Its right operand holds a pair of
// entries in each row, their components interleaved; its left operand is the transpose of that, in 32-bit
// words. h is rounded once, and Σ x·h uses the rounded value too: the result is then the exact least-squares
// system of slightly different h, and cannot turn indefinite.
#if defined(LACUNA_SIMD_TILES) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_TILES
#undef LACUNA_SIMD_TILES
#else
#define LACUNA_SIMD_TILES
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/matrix_unit.hpp"
#include "kernels/cpu/simd/products.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

template <std::size_t width>
inline constexpr bool suits_tiles = HWY_TARGET == HWY_AVX3 && width >= min_matrix_unit_rank;

inline constexpr std::size_t tile_entries = 32;

template <std::size_t width>
class TileGram;

#if HWY_TARGET == HWY_AVX3

inline constexpr std::size_t tile_rows = 16;

struct alignas(line_bytes) Tile {
  std::uint32_t words[tile_rows * line_floats];
};

// GCC 12's intrinsics for these do not tell the compiler that they touch memory.
template <int tile>
HWY_INLINE void load_tile(const Tile& from) {
  asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "n"(tile), "r"(&from), "r"(line_bytes), "m"(from));
}

template <int tile>
HWY_INLINE void store_tile(Tile& to) {
  asm volatile("tilestored %%tmm%c1, (%2,%3,1)" : "=m"(to) : "n"(tile), "r"(&to), "r"(line_bytes));
}

template <int sum, int left, int right>
HWY_INLINE void multiply_tiles() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(sum), "n"(left), "n"(right));
}

// Makes all eight tile registers 16 rows of 64 bytes, and zero, for its lifetime.
class TileRegisters {
 public:
  TileRegisters() {
    struct alignas(line_bytes) {
      std::array<std::uint8_t, 16> palette{1};
      std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    } const shapes;
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  ~TileRegisters() { asm volatile("tilerelease"); }
  TileRegisters(const TileRegisters&) = delete;
  TileRegisters& operator=(const TileRegisters&) = delete;
};

template <std::size_t width>
class TileGram {
 public:
  using Vector = hn::Vec512<float>;
  using Row = Vector[width / line_floats];

  // Takes two of a set of tile_entries entries, and rounds them in place.
  HWY_INLINE void put(std::size_t pair, Row& even, Row& odd) {
    for (std::size_t v = 0; v < vectors; ++v) {
      const auto low = round_to_bf16(even[v]);
      const auto high = round_to_bf16(odd[v]);
      hn::Store(hn::Or(hn::ShiftRight<16>(low), high), words,
                &operands_[filling_].right[v].words[pair * line_floats]);
    }
  }

  // A tile load must wait for earlier stores to reach the cache, so the set before this one is multiplied.
  HWY_INLINE void end_set() {
    Operands& filled = operands_[filling_];
    filling_ ^= 1;
    multiply(operands_[filling_]);
    for (std::size_t v = 0; v < vectors; ++v) {
      transpose(words, filled.right[v].words, line_floats, filled.left[v].words, line_floats);
    }
  }

  // Adds the lower triangle of the result to `gram`.
  void finish(float* gram) {
    multiply(operands_[filling_ ^ 1]);
    if constexpr (sums_stay_in_registers) store_square(0, 0);
    const hn::Full512<float> d;
    for (std::size_t r = 0; r < width; ++r) {
      for (std::size_t v = 0; v <= r / tile_rows; ++v) {
        float* at = gram + r * width + v * line_floats;
        const auto sum =
            hn::BitCast(d, hn::Load(words, &sums_[r / tile_rows][v].words[r % tile_rows * line_floats]));
        hn::Store(hn::Add(hn::Load(d, at), sum), d, at);
      }
    }
  }

 private:
  static constexpr hn::Full512<std::uint32_t> words{};
  static constexpr std::size_t vectors = width / line_floats;
  // The eight registers hold a square of 2 × 2 sums and its operands.
  static constexpr std::size_t blocks = round_up(vectors, 2);
  static constexpr bool sums_stay_in_registers = blocks == 2;

  struct Operands {
    Tile left[blocks];
    Tile right[blocks];
  };

  HWY_INLINE static hn::Vec512<std::uint32_t> round_to_bf16(Vector& value) {
    const auto bits =
        hn::And(hn::Add(hn::BitCast(words, value), hn::Set(words, 0x8000)), hn::Set(words, 0xFFFF0000));
    value = hn::BitCast(hn::Full512<float>(), bits);
    return bits;
  }

  HWY_INLINE void multiply(const Operands& operands) {
    for (std::size_t row = 0; row < blocks; row += 2) {
      load_tile<4>(operands.left[row]);
      load_tile<5>(operands.left[row + 1]);
      for (std::size_t column = 0; column <= row; column += 2) {
        if constexpr (!sums_stay_in_registers) load_square(row, column);
        load_tile<6>(operands.right[column]);
        load_tile<7>(operands.right[column + 1]);
        multiply_tiles<0, 4, 6>();
        if (column < row) multiply_tiles<1, 4, 7>();
        multiply_tiles<2, 5, 6>();
        multiply_tiles<3, 5, 7>();
        if constexpr (!sums_stay_in_registers) store_square(row, column);
      }
    }
  }

  HWY_INLINE void load_square(std::size_t row, std::size_t column) {
    load_tile<0>(sums_[row][column]);
    if (column < row) load_tile<1>(sums_[row][column + 1]);
    load_tile<2>(sums_[row + 1][column]);
    load_tile<3>(sums_[row + 1][column + 1]);
  }

  HWY_INLINE void store_square(std::size_t row, std::size_t column) {
    store_tile<0>(sums_[row][column]);
    if (column < row) store_tile<1>(sums_[row][column + 1]);
    store_tile<2>(sums_[row + 1][column]);
    store_tile<3>(sums_[row + 1][column + 1]);
  }

  Operands operands_[2] = {};
  Tile sums_[blocks][blocks] = {};
  std::size_t filling_ = 0;
  TileRegisters registers_;
};

#endif

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
