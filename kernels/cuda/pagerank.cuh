// A thread takes one walk after another. Walks crowd around the seeds, and atomics on one address take turns,
// so each block counts the vertices that it meets first in shared memory and adds them up at its end.
#pragma once

#include <algorithm>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/stopwatch.hpp"
#include "kernels/pagerank.hpp"

namespace lacuna::kernels::cuda {

inline constexpr unsigned block_threads = 512;
inline constexpr unsigned blocks_per_multiprocessor = 3;
inline constexpr unsigned tally_bits = 11;
inline constexpr unsigned tally_slots = 1U << tally_bits;
inline constexpr std::uint32_t no_vertex = UINT32_MAX;

// Clearing and adding up go along the two arrays. The walks decide where the visits fall.
struct Tally {
  std::uint32_t vertices[tally_slots];
  std::uint32_t counts[tally_slots];
};
static_assert(banks::stride_ways(sizeof(std::uint32_t), 1) == 1);

template <typename Source>
__device__ void take_walks(const Paths& paths, const Source& draws, std::uint32_t walks,
                           std::uint32_t* counts) {
  __shared__ Tally tally;
  for (unsigned slot = threadIdx.x; slot < tally_slots; slot += block_threads) {
    tally.vertices[slot] = no_vertex;
    tally.counts[slot] = 0;
  }
  __syncthreads();
  const auto visit = [&](std::uint32_t vertex) {
    const std::uint32_t slot = vertex * 0x9e3779b9U >> (32 - tally_bits);
    const std::uint32_t owner = atomicCAS(&tally.vertices[slot], no_vertex, vertex);
    if (owner == vertex || owner == no_vertex) {
      atomicAdd(&tally.counts[slot], 1);
    } else {
      atomicAdd(counts + vertex, 1);
    }
  };
  // Neighbouring warps are in different blocks, which shares out the long walks at the front.
  const unsigned first = (warp_index() * gridDim.x + blockIdx.x) * warp_lanes + lane_index();
  for (std::uint32_t walk = first; walk < walks; walk += gridDim.x * block_threads) {
    take_walk(paths, draws, walk, visit);
  }
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < tally_slots; slot += block_threads) {
    if (tally.counts[slot] > 0) atomicAdd(counts + tally.vertices[slot], tally.counts[slot]);
  }
}

// All of a walker but its draws.
class CudaWalker : public Walker {
 protected:
  const Device& device() const { return device_; }

  template <typename Draws>
  Visits run(void (*kernel)(Paths, Draws, std::uint32_t, std::uint32_t*), Draws draws, const WalkTable& table,
             std::span<const Choice> seeds, std::uint32_t walks) {
    const Buffer<std::uint32_t> starts(device_, table.starts);
    const Buffer<Choice> choices(device_, table.choices);
    const Buffer<Choice> seed_choices(device_, seeds);
    Buffer<std::uint32_t> counts(device_, table.numbers.size());
    counts.zero();
    const Paths paths{starts.data(), choices.data(), seed_choices.data(),
                      static_cast<std::uint32_t>(starts.size() - 1),
                      static_cast<std::uint32_t>(seeds.size())};
    const unsigned blocks =
        std::min(divide_up(walks, block_threads), blocks_per_multiprocessor * device_.multiprocessors());
    stopwatch_.start();
    launch(device_, kernel, {.blocks = dim3(blocks), .threads = block_threads}, paths, draws, walks,
           counts.data());
    stopwatch_.stop();
    return {counts.download(), stopwatch_.seconds()};
  }

 private:
  Device device_;
  Stopwatch stopwatch_{device_};
};

}  // namespace lacuna::kernels::cuda
