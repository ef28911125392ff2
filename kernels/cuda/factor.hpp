// A factor matrix on the device, and the half-precision copies that the tensor cores read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/cuda/device.hpp"

namespace lacuna::kernels::cuda {

// Kernels exist for three *widths*; a rank is padded to the next with columns of zeros.
constexpr int width_for(std::size_t rank) {
  return rank <= 16 ? 16 : rank <= 32 ? 32 : 64;
}

// Calls `function` with the width as a compile-time constant.
template <typename Function>
void with_width(int width, Function function) {
  if (width == 16) return function(std::integral_constant<int, 16>());
  if (width == 32) return function(std::integral_constant<int, 32>());
  return function(std::integral_constant<int, 64>());
}

// Passes and solves have a fourth, narrower width. For it they use only the first half of each row of the
// narrowest factors, and the matching places of their partial sums.
inline constexpr int narrow_width = 8;

constexpr int pass_width_for(std::size_t rank) {
  return rank <= narrow_width ? narrow_width : width_for(rank);
}

template <typename Function>
void with_pass_width(int width, Function function) {
  if (width == narrow_width) return function(std::integral_constant<int, narrow_width>());
  with_width(width, function);
}

// Column r of the copies is divided by scales[r]; see scales.cuh. Both copies end with at least one row of
// zeros.
struct FactorView {
  float* values;  // [row][width]
  float* scales;
  // For shared memory: column 8c + g of a row is at [row / 8][c][row % 8][g].
  std::uint16_t* planes;
  // For global memory: column 8c + 2m + b is at [row][c / 4][m][c % 4][b], so that member m of a group takes
  // its share of up to four planes in one load. With two planes, the fourth dimension is two long.
  std::uint16_t* interleaved;
  std::uint32_t rows;

  constexpr std::size_t copy_rows() const { return divide_up(std::size_t{rows} + 1, 8) * 8; }
};

class Factor {
 public:
  Factor(const Device& device, std::size_t rank);

  // Drops the first `dropped` rows, then cuts the rest to `rows` or adds zeros.
  void reshape(std::uint32_t dropped, std::uint32_t rows);
  void append_copy_of_last_row();
  void assign(std::span<const float> values);
  std::vector<float> unpadded() const;

  // To be called when a kernel has written the values.
  void mark_changed() { stale_ = true; }
  // Remakes the copies and the scales if the values have changed.
  void refresh_copies();

  FactorView view() const;
  int width() const { return width_; }
  std::uint32_t rows() const { return rows_; }
  std::size_t rank() const { return rank_; }

 private:
  void copy_rows(float* to, const float* from, std::size_t rows) const;

  const Device& device_;
  std::size_t rank_;
  int width_;
  std::uint32_t rows_ = 0;
  Buffer<float> values_;
  Buffer<float> scales_;
  Buffer<float> peak_rows_;  // scratch
  Buffer<std::uint16_t> copies_;
  bool stale_ = true;
};

enum Mode : std::uint8_t { origin_mode, destination_mode, time_mode };
inline constexpr std::array modes{origin_mode, destination_mode, time_mode};
using FactorSet = std::array<Factor, modes.size()>;

// The other two modes, in the order of a key's indices.
constexpr Mode first_other(Mode mode) {
  return mode == origin_mode ? destination_mode : origin_mode;
}

constexpr Mode second_other(Mode mode) {
  return mode == time_mode ? destination_mode : time_mode;
}

}  // namespace lacuna::kernels::cuda
