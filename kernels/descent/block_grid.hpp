// The order in which block SGD visits the pairs × time matrix, such that no two updates that may run at the
// same time share a pair or a bin.
//
// Pairs and bins are each dealt out to groups, which cuts the matrix into a grid of blocks. An epoch is a
// sequence of *stages*; a stage is a wrapped diagonal of the grid, and its blocks run side by side. A block
// is a sequence of *batches*; a batch has a slot for each of the block's bins, and names no pair twice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "kernels/descent/engine.hpp"

namespace lacuna::kernels::descent {

inline constexpr std::uint32_t bins_per_block = 16;

// A mass is the sum of a pair's or a bin's weights. One below 1 takes no longer steps than 1 does.
constexpr float inverse_mass(float mass) {
  return mass > 1 ? 1 / mass : 1;
}

struct alignas(16) Slot {
  static constexpr std::uint32_t vacant = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t member = vacant;  // the pair's place in its group
  float value = 0;
  float weight = 0;
  float inverse_pair_mass = 0;
};

struct Block {
  std::uint32_t pair_group = 0;
  std::uint32_t bin_group = 0;
};

struct GridShape {
  std::uint32_t pairs = 0;
  std::uint32_t bins = 0;
  std::uint32_t pair_groups = 0;
  std::uint32_t bin_groups = 0;

  constexpr std::uint32_t stages() const { return pair_groups > bin_groups ? pair_groups : bin_groups; }
  constexpr std::uint32_t blocks_per_stage() const {
    return pair_groups > bin_groups ? bin_groups : pair_groups;
  }
  constexpr Block block(std::uint32_t stage, std::uint32_t place) const {
    const std::uint32_t shifted = (place + stage) % stages();
    return pair_groups > bin_groups ? Block{shifted, place} : Block{place, shifted};
  }
  constexpr std::size_t number(Block of) const {
    return std::size_t{of.bin_group} * pair_groups + of.pair_group;
  }

  constexpr std::uint32_t members(Block of) const {
    return (pairs - of.pair_group + pair_groups - 1) / pair_groups;
  }
  constexpr std::uint32_t pair(Block of, std::uint32_t member) const {
    return member * pair_groups + of.pair_group;
  }
  // A block's last bin may lie outside the matrix; its slots are then vacant.
  constexpr std::uint32_t bin(Block of, std::uint32_t slot) const { return slot * bin_groups + of.bin_group; }
};

struct BlockGrid {
  BlockGrid() = default;
  // No group of pairs gets more than `most_members`.
  BlockGrid(const Tensor& tensor, std::uint32_t most_members);

  // Calls visit(pair, bin, slot) for each entry, stage by stage and batch by batch.
  template <typename Visit>
  void for_each_entry(Visit visit) const {
    for (std::uint32_t stage = 0; stage < shape.stages(); ++stage) {
      for (std::uint32_t place = 0; place < shape.blocks_per_stage(); ++place) {
        const Block block = shape.block(stage, place);
        for (std::size_t s = starts[shape.number(block)]; s < starts[shape.number(block) + 1]; ++s) {
          if (slots[s].member == Slot::vacant) continue;
          visit(shape.pair(block, slots[s].member), shape.bin(block, s % bins_per_block), slots[s]);
        }
      }
    }
  }

  GridShape shape;
  // The pairs that have entries, heaviest first, so that dealing them out balances the groups.
  std::vector<std::uint64_t> pair_keys;
  std::vector<float> pair_masses;
  std::vector<float> bin_masses;
  std::vector<Slot> slots;          // by block, then batch
  std::vector<std::size_t> starts;  // of each block's slots, by number, and their end
};

}  // namespace lacuna::kernels::descent
