#include "kernels/descent/block_grid.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace lacuna::kernels::descent {
namespace {

// With fewer pairs than this, a block's batches would be mostly vacant.
constexpr std::uint32_t least_members = 2 * bins_per_block;

// The entries of a block, by bin.
using Columns = std::array<std::vector<Slot>, bins_per_block>;

// Numbers the pairs and weighs them and the bins. Returns the pair of each entry, by bin.
std::vector<std::vector<std::uint32_t>> number_pairs(const Tensor& tensor, BlockGrid& grid) {
  std::unordered_map<std::uint64_t, std::uint32_t> arrivals;
  std::vector<std::uint64_t> keys;
  std::vector<float> masses;
  std::vector<std::vector<std::uint32_t>> pairs;
  for (const std::vector<SlabEntry>& slab : tensor.slabs) {
    pairs.emplace_back().reserve(slab.size());
    double bin_mass = 0;
    for (const SlabEntry& entry : slab) {
      const auto [known, is_new] =
          arrivals.try_emplace(pair_key(entry.origin, entry.destination), keys.size());
      if (is_new) {
        keys.push_back(known->first);
        masses.push_back(0);
      }
      masses[known->second] += entry.weight;
      bin_mass += entry.weight;
      pairs.back().push_back(known->second);
    }
    grid.bin_masses.push_back(static_cast<float>(bin_mass));
  }
  std::vector<std::uint32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t arrival) { return std::pair(-masses[arrival], arrival); });
  std::vector<std::uint32_t> numbers(keys.size());
  for (const std::uint32_t arrival : order) {
    numbers[arrival] = grid.pair_keys.size();
    grid.pair_keys.push_back(keys[arrival]);
    grid.pair_masses.push_back(masses[arrival]);
  }
  for (std::vector<std::uint32_t>& of_bin : pairs) {
    for (std::uint32_t& pair : of_bin) pair = numbers[pair];
  }
  return pairs;
}

// Square where it can be, since the shorter side is the number of blocks that run at once.
GridShape cut(std::uint32_t pairs, std::uint32_t bins, std::uint32_t most_members) {
  const std::uint32_t bin_groups = (bins + bins_per_block - 1) / bins_per_block;
  const std::uint32_t fewest_groups = (pairs + most_members - 1) / most_members;
  return {pairs, bins, std::max(fewest_groups, std::min(pairs / least_members, bin_groups)), bin_groups};
}

// Appends a block's batches: each entry takes the first one that has neither its bin nor its pair. The bins
// begin at different points of their lists, or all would ask for the same pairs at once.
void add_batches(const Columns& columns, std::vector<Slot>& slots) {
  const std::size_t start = slots.size();
  for (std::size_t column = 0; column < bins_per_block; ++column) {
    const std::vector<Slot>& entries = columns[column];
    std::size_t first_open = start;
    for (std::size_t e = 0; e < entries.size(); ++e) {
      const Slot& entry = entries[(e + column * entries.size() / bins_per_block) % entries.size()];
      const auto is_taken = [&](std::size_t batch) { return slots[batch + column].member != Slot::vacant; };
      const auto has_pair = [&](std::size_t batch) {
        const std::span earlier(&slots[batch], column);
        return std::ranges::find(earlier, entry.member, &Slot::member) != earlier.end();
      };
      while (first_open < slots.size() && is_taken(first_open)) first_open += bins_per_block;
      std::size_t batch = first_open;
      while (batch < slots.size() && (is_taken(batch) || has_pair(batch))) batch += bins_per_block;
      if (batch == slots.size()) slots.resize(batch + bins_per_block);
      slots[batch + column] = entry;
    }
  }
}

}  // namespace

BlockGrid::BlockGrid(const Tensor& tensor, std::uint32_t most_members) : starts{0} {
  const std::vector<std::vector<std::uint32_t>> pairs = number_pairs(tensor, *this);
  shape = cut(pair_keys.size(), tensor.slabs.size(), most_members);
  slots.reserve(tensor.entry_count() * 3 / 2);
  std::vector<Columns> blocks(shape.pair_groups);
  for (std::uint32_t bin_group = 0; bin_group < shape.bin_groups; ++bin_group) {
    for (std::uint32_t column = 0; column < bins_per_block; ++column) {
      for (Columns& block : blocks) block[column].clear();
      const std::uint32_t bin = shape.bin({.bin_group = bin_group}, column);
      if (bin >= shape.bins) continue;
      const std::vector<SlabEntry>& slab = tensor.slabs[bin];
      for (std::size_t e = 0; e < slab.size(); ++e) {
        const std::uint32_t pair = pairs[bin][e];
        blocks[pair % shape.pair_groups][column].push_back(
            {pair / shape.pair_groups, slab[e].value, slab[e].weight, inverse_mass(pair_masses[pair])});
      }
    }
    for (const Columns& block : blocks) {
      add_batches(block, slots);
      starts.push_back(slots.size());
    }
  }
}

}  // namespace lacuna::kernels::descent
