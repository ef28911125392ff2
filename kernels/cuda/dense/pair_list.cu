#include "kernels/cuda/dense/pair_list.hpp"

#include <algorithm>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/slabs.hpp"

namespace lacuna::kernels::cuda {
namespace {

__global__ void count_entries(const Tile* tiles, std::uint32_t entries, std::size_t origins,
                              std::uint32_t* counts) {
  const std::size_t entry = thread_index();
  if (entry >= entries) return;
  const std::uint32_t key = read_record(tiles, entry).key;
  atomicAdd(&counts[second_index(key) * origins + first_index(key)], 1);
}

struct CountedPair {
  std::uint32_t key;
  std::uint32_t entries;
};

// In any order.
__global__ void list_pairs(const std::uint32_t* counts, std::size_t pairs, std::size_t origins,
                           std::uint32_t least, CountedPair* listed, std::uint32_t* listed_count) {
  const std::size_t pair = thread_index();
  if (pair < pairs && counts[pair] >= least)
    listed[atomicAdd(listed_count, 1)] = {make_key(pair % origins, pair / origins), counts[pair]};
}

}  // namespace

FrequentPairs frequent_pairs(const Device& device, const Slabs& slabs, std::uint32_t least_entries) {
  const Shape shape = slabs.shape();
  Buffer<std::uint32_t> counts(device, std::size_t{shape.origins} * shape.destinations);
  counts.zero();
  for (std::uint32_t bin = 0; bin < shape.bins; ++bin) {
    launch(device, count_entries, grid_over(slabs[bin].entries), slabs[bin].tiles.data(), slabs[bin].entries,
           shape.origins, counts.data());
  }
  const Buffer<CountedPair> listed(device, std::min(slabs.entry_count() / least_entries, counts.size()));
  Buffer<std::uint32_t> listed_count(device, 1);
  listed_count.zero();
  launch(device, list_pairs, grid_over(counts.size()), counts.data(), counts.size(), shape.origins,
         least_entries, listed.data(), listed_count.data());
  std::vector<CountedPair> found = listed.download();
  found.resize(listed_count.download().front());
  FrequentPairs frequent;
  for (const CountedPair& pair : found) {
    frequent.keys.push_back(pair.key);
    frequent.entries += pair.entries;
  }
  std::ranges::sort(frequent.keys);
  return frequent;
}

}  // namespace lacuna::kernels::cuda
