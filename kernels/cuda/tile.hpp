// How entries are kept on the device: 8 bytes each, in tiles of 32 that one warp takes at a time.
#pragma once

#include <cstdint>

#include "kernels/banks.hpp"

namespace lacuna::kernels::cuda {

inline constexpr std::uint32_t tile_entries = 32;

// An index in a key has 16 bits.
inline constexpr std::uint32_t max_nodes = 1U << 16;

// An entry of some row. The key holds its other two indices, the *first* in the low bits and the *second*
// in the high ones. The value and the root of the weight are halves.
struct alignas(8) Record {
  std::uint32_t key;
  std::uint16_t value;
  std::uint16_t root_weight;
};

LACUNA_HOST_DEVICE constexpr std::uint32_t make_key(std::uint32_t first, std::uint32_t second) {
  return first | (second << 16);
}

LACUNA_HOST_DEVICE constexpr std::uint32_t first_index(std::uint32_t key) {
  return key & 0xFFFFU;
}

LACUNA_HOST_DEVICE constexpr std::uint32_t second_index(std::uint32_t key) {
  return key >> 16;
}

// How many of the ascending `values` are below `bound`.
LACUNA_HOST_DEVICE inline std::uint32_t count_below(const std::uint32_t* values, std::uint32_t size,
                                                    std::uint32_t bound) {
  std::uint32_t low = 0;
  for (std::uint32_t high = size; low < high;) {
    const std::uint32_t middle = low + (high - low) / 2;
    if (values[middle] < bound) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Entries of one row. Unused places are all zero, and so have no weight.
struct alignas(256) Tile {
  std::uint32_t keys[tile_entries];
  std::uint16_t values[tile_entries];
  std::uint16_t root_weights[tile_entries];
};

// Where a tile keeps its entry number 8q + 2m + b: at 8m + 2q + b, so that the eight entries which the tensor
// cores want from member m of a group lie side by side.
LACUNA_HOST_DEVICE constexpr std::uint32_t place_in_tile(std::uint32_t entry) {
  return ((entry & 6U) << 2) | ((entry & 24U) >> 2) | (entry & 1U);
}

LACUNA_HOST_DEVICE inline Record read_record(const Tile* tiles, std::uint32_t entry) {
  const Tile& tile = tiles[entry / tile_entries];
  const std::uint32_t place = place_in_tile(entry);
  return {tile.keys[place], tile.values[place], tile.root_weights[place]};
}

LACUNA_HOST_DEVICE inline void write_record(Tile* tiles, std::uint32_t entry, Record record) {
  Tile& tile = tiles[entry / tile_entries];
  const std::uint32_t place = place_in_tile(entry);
  tile.keys[place] = record.key;
  tile.values[place] = record.value;
  tile.root_weights[place] = record.root_weight;
}

}  // namespace lacuna::kernels::cuda
