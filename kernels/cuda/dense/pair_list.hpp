// The pairs that the dense layout holds, and how they are chosen.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/tile.hpp"

namespace lacuna::kernels::cuda {

class Slabs;

// Keys of pairs, ascending, in device memory.
struct PairList {
  const std::uint32_t* keys = nullptr;
  std::uint32_t count = 0;

  // Returns `count` for a key that is not listed.
  LACUNA_HOST_DEVICE std::uint32_t find(std::uint32_t key) const {
    const std::uint32_t place = count_below(keys, count, key);
    return place < count && keys[place] == key ? place : count;
  }
};

struct CountedPair {
  std::uint32_t key;
  std::uint32_t entries;
};

// Those with at least this many entries, by key. It takes four bytes of scratch memory for every pair of the
// shape.
std::vector<CountedPair> frequent_pairs(const Device& device, const Slabs& slabs,
                                        std::uint32_t least_entries);

}  // namespace lacuna::kernels::cuda
