#include "kernels/cuda/dense/pair_list.hpp"

#include <algorithm>

#include "kernels/cuda/slab_list.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void count_entries(const SlabList::Item* slabs, std::size_t origins, std::uint32_t* counts) {
  for_own_records(slabs, [&](Record record, std::size_t /*entry*/) {
    atomicAdd(&counts[second_index(record.key) * origins + first_index(record.key)], 1);
  });
}

// In any order.
__global__ void list_pairs(const std::uint32_t* counts, std::size_t pairs, std::size_t origins,
                           std::uint32_t least, CountedPair* listed, std::uint32_t* listed_count) {
  const std::size_t pair = thread_index();
  if (pair < pairs && counts[pair] >= least)
    listed[atomicAdd(listed_count, 1)] = {make_key(pair % origins, pair / origins), counts[pair]};
}

}  // namespace

std::vector<CountedPair> frequent_pairs(const Device& device, const Slabs& slabs,
                                        std::uint32_t least_entries) {
  const Shape shape = slabs.shape();
  Buffer<std::uint32_t> counts(device, std::size_t{shape.origins} * shape.destinations);
  counts.zero();
  const SlabList all = slabs.list(0, shape.bins);
  launch(device, count_entries, grid_over(all), all.on(device).data(), shape.origins, counts.data());
  const Buffer<CountedPair> listed(device, std::min(slabs.entry_count() / least_entries, counts.size()));
  Buffer<std::uint32_t> listed_count(device, 1);
  listed_count.zero();
  launch(device, list_pairs, grid_over(counts.size()), counts.data(), counts.size(), shape.origins,
         least_entries, listed.data(), listed_count.data());
  std::vector<CountedPair> found = listed.download();
  found.resize(listed_count.download().front());
  std::ranges::sort(found, {}, &CountedPair::key);
  return found;
}

}  // namespace lacuna::kernels::cuda
