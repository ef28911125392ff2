// Orders a row's entries so that gathering their factor rows from shared memory is nearly free of conflicts.
//
// Eight entries are gathered at once, and two rows conflict if they are equal modulo 8; at random the worst
// bank is asked 2.6 times. Among entries with the same (second − first) mod 8, eight whose first indices
// differ modulo 8 have second indices that differ too. So the entries are dealt into 8 × 8 buckets by those
// two residues, and taken out again in rounds.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/tile.hpp"

namespace lacuna::kernels::cuda {

// At most this many tiles of a row are ordered together.
inline constexpr std::uint32_t bank_order_tiles = 256;

struct RowEntries {
  Tile* tiles;
  std::uint32_t entries;
};

void order_for_banks(const Device& device, std::span<const RowEntries> rows);

}  // namespace lacuna::kernels::cuda
