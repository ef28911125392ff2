// Writing slabs into dense cells, however those lie.
#pragma once

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/slab_list.cuh"

namespace lacuna::kernels::cuda {

template <typename Cells>
__global__ void clear_cells(const SlabList::Item* slabs, PairList pairs, Ring ring, Cells cells) {
  for_own_share(pairs.count,
                [&](std::size_t pair) { cells.set(ring.slot_of(slabs[blockIdx.x].bin), pair, 0); });
}

// A value of zero becomes the least half that is not.
template <typename Cells>
__global__ void fill_cells(const SlabList::Item* slabs, PairList pairs, Ring ring, Cells cells) {
  for_own_records(slabs, [&](Record record, std::size_t /*entry*/) {
    const std::uint32_t pair = pairs.find(record.key);
    if (pair < pairs.count)
      cells.set(ring.slot_of(slabs[blockIdx.x].bin), pair, (record.value & 0x7FFFU) == 0 ? 1 : record.value);
  });
}

// `cells` has set(slot, pair, half).
template <typename Cells>
void write_cells(const CellSpace& space, const SlabList& slabs, Cells cells) {
  const Buffer<SlabList::Item> items = slabs.on(space.device);
  launch(space.device, clear_cells<Cells>, grid_over_lists(items.size(), space.pairs.count), items.data(),
         space.pairs, space.ring, cells);
  launch(space.device, fill_cells<Cells>, grid_over(slabs), items.data(), space.pairs, space.ring, cells);
}

}  // namespace lacuna::kernels::cuda
