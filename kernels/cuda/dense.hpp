// The kernels of the dense layout; dense_layout.cpp has the method. All matrices are of halves, by rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/slabs.hpp"

namespace lacuna::kernels::cuda {

// Slots and pairs are padded to a multiple of this.
inline constexpr std::uint32_t dense_tile = 256;

// Each bin has a slot, a row of the cells; the slots form a ring.
struct Ring {
  std::uint32_t slots = 0;
  std::uint32_t oldest_slot = 0;

  constexpr std::uint32_t slot_of(std::uint32_t bin) const { return (oldest_slot + bin) % slots; }
  constexpr std::uint32_t bin_of(std::uint32_t slot) const { return (slot + slots - oldest_slot) % slots; }
};

// [slot][pair] for w and for w·x, where pair = origin · destinations + destination. Both are 0 if missing.
struct Cells {
  std::uint16_t* weights;
  std::uint16_t* values;
  Ring ring;
  std::size_t pairs;
};

// Writes into a slot of zeros.
void scatter_slab(const Device& device, const Slab& slab, std::uint32_t destinations, Cells cells,
                  std::uint32_t bin);

// An *operand* has one row for each vector u, packed as a partial sum is: the lower triangle of u·uᵀ, then u.
// To use the range of a half, u is a row in the scale of the factor's copies times row_gain, or the product
// of two such times pair_gain. Rows with no vector are zero.
inline constexpr float row_gain = 8;
inline constexpr float pair_gain = 0.5F;

// The products read this far past an operand's last row.
inline constexpr std::size_t operand_slack = 256;

void make_row_operand(const Device& device, const Factor& factor, Ring ring, std::uint16_t* operand);
void make_pair_operand(const Device& device, const FactorSet& factors, std::size_t pairs,
                       std::uint16_t* operand);

// Copies `cells` to `reweighted`, times Huber's weights under the factors as they stand.
void reweight_cells(const Device& device, Cells cells, const FactorSet& factors,
                    const std::uint16_t* time_operand, float huber, Cells reweighted);

// Multipliers for the two parts of a packed row.
struct Gains {
  float gram;
  float right;
};

// pair_sums[pair] = gains · Σ over slots of (w · the operand's triangle, w·x · its vector).
void sum_over_bins(const Device& device, Cells cells, const std::uint16_t* time_operand, int width,
                   Gains gains, std::uint16_t* pair_sums);

// The like over pairs, as `parts` partial sums for each of the first `bins` bins.
std::uint32_t parts_over_pairs(const Device& device, Cells cells, int width);
void sum_over_pairs(const Device& device, Cells cells, const std::uint16_t* pair_operand, int width,
                    Gains gains, std::uint32_t bins, std::uint32_t parts, float* partials);

// For each row of a node mode, `parts` partial sums of gains · Σ over the other node of its pair's sums ∘ its
// operand row.
void fold_pairs(const Device& device, const std::uint16_t* pair_sums, const std::uint16_t* other_operand,
                const FactorSet& factors, Mode mode, Gains gains, std::uint32_t parts, float* partials);

}  // namespace lacuna::kernels::cuda
