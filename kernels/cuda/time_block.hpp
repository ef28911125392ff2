// The entries of a few consecutive bins, grouped by origin or by destination.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/slabs.hpp"
#include "kernels/cuda/tile.hpp"

namespace lacuna::kernels::cuda {

// Keys are (the other node, the bin counted from the block's first).
struct TimeBlock {
  Buffer<Tile> tiles;
  std::vector<std::uint32_t> row_starts;  // in tiles; one more than there were rows
};

TimeBlock make_time_block(const Device& device, const Slabs& slabs, std::uint32_t first_bin,
                          std::uint32_t end_bin, Mode mode, bool bank_order);

}  // namespace lacuna::kernels::cuda
