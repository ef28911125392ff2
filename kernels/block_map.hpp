// The λ(ω) block map (Navarro, Vernier, Bustos and Hitschfeld, IEEE TPDS 2018).
//
// A launch over all pairs or all triplets of tiles numbers only the blocks inside the triangle or the
// tetrahedron, and finds a block's coordinates by inverting the figurate numbers. A root in single precision
// comes within one of the answer, and integers settle it, so the map is exact for every block number.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/banks.hpp"

namespace lacuna::kernels {

// row >= column
struct TrianglePlace {
  std::uint32_t row = 0;
  std::uint32_t column = 0;

  bool operator==(const TrianglePlace&) const = default;
};

// layer >= row >= column
struct TetrahedronPlace {
  std::uint32_t layer = 0;
  std::uint32_t row = 0;
  std::uint32_t column = 0;

  bool operator==(const TetrahedronPlace&) const = default;
};

LACUNA_HOST_DEVICE constexpr std::uint64_t triangle_size(std::uint64_t side) {
  return side * (side + 1) / 2;
}

LACUNA_HOST_DEVICE constexpr std::uint64_t tetrahedron_size(std::uint64_t side) {
  return side * (side + 1) * (side + 2) / 6;
}

LACUNA_HOST_DEVICE inline TrianglePlace place_in_triangle(std::uint32_t block) {
  auto row = static_cast<std::uint32_t>(sqrtf(2 * static_cast<float>(block) + 0.25F) - 0.5F);
  while (triangle_size(row) > block) --row;
  while (triangle_size(row + 1) <= block) ++row;
  return {row, static_cast<std::uint32_t>(block - triangle_size(row))};
}

LACUNA_HOST_DEVICE inline TetrahedronPlace place_in_tetrahedron(std::uint32_t block) {
  auto layer = static_cast<std::uint32_t>(cbrtf(6 * static_cast<float>(block)));
  while (tetrahedron_size(layer) > block) --layer;
  while (tetrahedron_size(layer + 1) <= block) ++layer;
  const TrianglePlace place = place_in_triangle(static_cast<std::uint32_t>(block - tetrahedron_size(layer)));
  return {layer, place.row, place.column};
}

}  // namespace lacuna::kernels
