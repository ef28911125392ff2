// Going through the entries of many slabs in one launch.
#pragma once

#include <algorithm>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/slabs.hpp"

namespace lacuna::kernels::cuda {

// The first dimension is the list, and blocks along the second share `count` things of it.
inline Grid grid_over_lists(std::size_t lists, std::size_t count) {
  constexpr unsigned most_blocks_per_list = 256;
  Grid grid = grid_over(count);
  grid.blocks = dim3(lists, std::min(grid.blocks.x, most_blocks_per_list));
  return grid;
}

inline Grid grid_over(const SlabList& slabs) {
  return grid_over_lists(slabs.items.size(), slabs.most_entries);
}

// Calls `visit` with the numbers of this thread's share of those things.
template <typename Visit>
__device__ void for_own_share(std::size_t count, Visit visit) {
  for (std::size_t index = blockIdx.y * blockDim.x + threadIdx.x; index < count;
       index += gridDim.y * blockDim.x)
    visit(index);
}

// Calls `visit` with each of this thread's records, and its number in the list.
template <typename Visit>
__device__ void for_own_records(const SlabList::Item* slabs, Visit visit) {
  const SlabList::Item slab = slabs[blockIdx.x];
  for_own_share(slab.entries, [&](std::size_t entry) {
    visit(read_record(slab.tiles, entry), slab.entries_before + entry);
  });
}

}  // namespace lacuna::kernels::cuda
