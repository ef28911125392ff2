// The vector kernels of a sweep, compiled for each instruction set and chosen at run time.
//
// Factor rows are padded with zeros to a width that suits the vectors, and begin on vector boundaries. A
// "system" is one row's normal equations, or a share of them: G's lower triangle by rows, then Σ w·x·h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/cpu/dense_block.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cpu {

inline constexpr std::size_t segment_cells = 2048;  // of a fibre; each segment is summed alone
inline constexpr std::size_t bundle_fibres = 8;     // that share each read of their basis
inline constexpr std::size_t group_systems = 16;    // solved side by side, one in each lane

constexpr std::size_t padded_width(std::size_t rank) {
  return round_up(rank, rank <= 32 ? 8 : 16);
}

constexpr std::size_t triangle(std::size_t rows) {
  return rows * (rows + 1) / 2;
}

constexpr std::size_t system_size(std::size_t rank) {
  return triangle(rank) + rank;
}

// Systems are read and written in whole vectors, which may reach this far.
constexpr std::size_t system_stride(std::size_t rank) {
  return round_up(triangle(rank) + padded_width(rank), line_floats);
}

// Consecutive entries of one row. An entry's h is first_factor[first] ∘ second_factor[second − second_base].
struct EntryRun {
  std::size_t count = 0;
  const std::uint32_t* first = nullptr;
  const std::uint32_t* second = nullptr;
  const float* values = nullptr;
  const float* weights = nullptr;  // null for all 1
  const float* first_factor = nullptr;
  const float* second_factor = nullptr;
  std::uint32_t second_base = 0;
  const float* own_row = nullptr;
};

// The h of each cell in one segment, which all fibres that run the same way share. It is padded with zeros to
// a multiple of line_floats cells.
struct Basis {
  std::size_t cells = 0;
  float* rows = nullptr;   // [cell][width]
  float* tiles = nullptr;  // [cell / line_floats][width][cell % line_floats]; for residuals
  float* gram = nullptr;   // Σ h·hᵀ over every cell, [width][width]
};

// One segment of several fibres. The model's value for a cell is its fibre's coefficients times its h.
struct Bundle {
  std::size_t count = 0;
  std::array<Fibre, bundle_fibres> fibres{};
  std::array<float*, bundle_fibres> systems{};
  std::array<std::array<float, max_rank>, bundle_fibres> coefficients{};
};

// The system of a pair's cells over their rows of C, and the factor row of the pair's other node.
struct PairSystem {
  const float* system = nullptr;
  const float* other_row = nullptr;
};

// What one thread needs to work on a bundle. The extra line keeps the fibres out of one another's cache sets.
struct alignas(line_bytes) BundleScratch {
  std::array<std::array<float, segment_cells + line_floats>, bundle_fibres> weights;
};

class Arithmetic {
 public:
  virtual ~Arithmetic() = default;

  virtual void form_listed(const EntryRun& run, float huber, float* system) const = 0;

  // Fills in the basis's Gram matrix, and its tiles if `huber` is finite, from its rows.
  virtual void complete_basis(const Basis& basis, float huber) const = 0;
  virtual void form_dense(const Bundle& bundle, const Basis& basis, float huber,
                          BundleScratch& scratch) const = 0;

  // A node's system from those of its pairs: Σ G ∘ b·bᵀ and Σ y ∘ b.
  virtual void fold_pairs(std::span<const PairSystem> pairs, float* system) const = 0;

  // Adds `count` consecutive systems, in order, to `total`.
  virtual void add_systems(const float* systems, std::size_t count, float* total) const = 0;

  // Interleaves group_systems consecutive systems as a group, [system_stride][group_systems], and turns each
  // G into the Cholesky factor of G + guard·diag(G) + ridge·I.
  virtual void factorise(const float* systems, std::span<const float, group_systems> ridges,
                         float* group) const = 0;

  // `rows` is [rank][group_systems]: on entry what to add to each right-hand side, on return the solutions.
  virtual void substitute(const float* group, float* rows) const = 0;
};

std::unique_ptr<Arithmetic> make_arithmetic(std::size_t rank);

}  // namespace lacuna::kernels::cpu
