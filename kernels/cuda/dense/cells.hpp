// The cells of the dense layout, and the matrix products over them; layout.cpp has the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/cuda/dense/pair_list.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/slabs.hpp"

namespace lacuna::kernels::cuda {

// Slots and pairs are padded to a multiple of this.
inline constexpr std::uint32_t dense_tile = 256;

constexpr std::uint32_t padded_to_tiles(std::uint32_t count) {
  return divide_up(count, dense_tile) * dense_tile;
}

// Each bin has a slot; the slots form a ring.
struct Ring {
  std::uint32_t slots = 0;
  std::uint32_t oldest_slot = 0;

  constexpr std::uint32_t slot_of(std::uint32_t bin) const { return (oldest_slot + bin) % slots; }
  constexpr std::uint32_t bin_of(std::uint32_t slot) const { return (slot + slots - oldest_slot) % slots; }
};

// An *operand* has one row of halves for each vector u, packed as a partial sum is: the lower triangle of
// u·uᵀ, then u. To use the range of a half, u is a row in the scale of the factor's copies times row_gain, or
// the product of two such times pair_gain. Rows with no vector are zero.
inline constexpr float row_gain = 8;
inline constexpr float pair_gain = 0.5F;

// Multipliers for the two parts of a packed row.
struct Gains {
  float gram;
  float right;
};

// What the cells are multiplied with. All of it outlives them.
struct CellSpace {
  const Device& device;
  const FactorSet& factors;
  PairList pairs;
  const Ring& ring;  // whose slots stay as many
};

// A weight w and a value x for each listed pair in each slot, all missing at first. In the sums, w is also
// multiplied by Huber's weight under the factors as they stand, if `huber` is finite.
class DenseCells {
 public:
  virtual ~DenseCells() = default;

  // An evicted slot needs no clearing: its row of the time operand is zero.
  virtual void clear(std::uint32_t slot) = 0;
  // Into a slot that is clear. Pairs that are not listed are left out.
  virtual void write(const Slab& slab, std::uint32_t slot) = 0;

  // Must follow each change of the time factor.
  virtual void make_time_operand() = 0;

  // By pair, gains · Σ over slots of (w · the time operand's triangle, w·x · its vector). The halves last
  // until the next sum.
  virtual const std::uint16_t* sum_over_bins(float huber, Gains gains) = 0;

  // The like over pairs, as parts() partial sums for each bin.
  virtual std::uint32_t parts() const = 0;
  virtual void sum_over_pairs(float huber, Gains gains, float* partials) = 0;
};

// Tensor cores round their sums toward zero, which does no harm in a sum of up to this many terms.
inline constexpr std::uint32_t max_dense_terms = 65536;

// For any card and any weights.
std::unique_ptr<DenseCells> make_mma_cells(const CellSpace& space);
// For Hopper cards, and weights that are all 1.
std::unique_ptr<DenseCells> make_wgmma_cells(const CellSpace& space);

}  // namespace lacuna::kernels::cuda
