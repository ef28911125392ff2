#include "kernels/cuda/bank_order.hpp"

#include <vector>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr int residues = banks::slots(sizeof(uint4));
constexpr int buckets = residues * residues;
constexpr int warps = 16;
constexpr int tiles_per_warp = bank_order_tiles / warps;

// What one block orders: every `stride`-th tile of a row. Neighbouring tiles share indices, and would leave
// most buckets empty.
struct Window {
  Tile* tiles;
  std::uint32_t stride;
  std::uint32_t entries;

  __device__ Tile* tile_of(std::uint32_t entry) const {
    return tiles + std::size_t{entry / tile_entries} * stride;
  }
};

__device__ int bucket_of(std::uint32_t key) {
  return static_cast<int>((second_index(key) - first_index(key)) % residues * residues +
                          first_index(key) % residues);
}

// Buckets with one difference are a *class*, and a round takes one entry from each of its buckets.
struct BucketCounts {
  std::uint32_t before[warps][buckets];  // the entries that earlier warps have in a bucket
  std::uint32_t sizes[buckets];
  std::uint32_t full_rounds[residues];
  std::uint32_t leftovers[residues];

  // From each warp's own counts, in `before`.
  __device__ void total() {
    static_assert(banks::stride_ways(sizeof(std::uint32_t), 1) == 1);
    if (threadIdx.x >= buckets) return;
    std::uint32_t size = 0;
    for (auto& counts : before) {
      const std::uint32_t own = counts[threadIdx.x];
      counts[threadIdx.x] = size;
      size += own;
    }
    sizes[threadIdx.x] = size;
    std::uint32_t least = size;
    for (int step = 1; step < residues; step *= 2) {
      least = min(least, __shfl_xor_sync(all_lanes, least, step));
      size += __shfl_xor_sync(all_lanes, size, step);
    }
    if (threadIdx.x % residues != 0) return;
    full_rounds[threadIdx.x / residues] = least;
    leftovers[threadIdx.x / residues] = size - residues * least;
  }

  // All full rounds come first, where they stay aligned to eight.
  __device__ std::uint32_t place(int bucket, std::uint32_t round) const {
    const int own_class = bucket / residues;
    const bool full = round < full_rounds[own_class];
    std::uint32_t place = 0;
    for (int other = 0; other < residues; ++other) {
      if (other < own_class || (!full && other > own_class)) place += residues * full_rounds[other];
      if (other < own_class && !full) place += leftovers[other];
      const std::uint32_t size = sizes[own_class * residues + other];
      place += min(size, round + (other < bucket % residues ? 1 : 0));
    }
    return place;
  }
};

__global__ void __launch_bounds__(warps* warp_lanes) order_windows(const Window* windows) {
  __shared__ BucketCounts totals;
  const Window window = windows[blockIdx.x];
  std::uint32_t* counts = totals.before[warp_index()];
  for (int bucket = lane_index(); bucket < buckets; bucket += warp_lanes) counts[bucket] = 0;
  __syncwarp();

  Record records[tiles_per_warp];
  std::uint32_t rounds[tiles_per_warp];
#pragma unroll
  for (int step = 0; step < tiles_per_warp; ++step) {
    const std::uint32_t entry = step * blockDim.x + threadIdx.x;
    const bool present = entry < window.entries;
    records[step] = present ? read_record(window.tile_of(entry), lane_index()) : Record{};
    const int bucket = bucket_of(records[step].key);
    const unsigned alike = __match_any_sync(all_lanes, present ? bucket : buckets);
    rounds[step] = counts[bucket] + __popc(alike & ((1U << lane_index()) - 1));
    __syncwarp();
    if (present && alike >> lane_index() == 1) counts[bucket] = rounds[step] + 1;
    __syncwarp();
  }
  __syncthreads();
  totals.total();
  __syncthreads();

#pragma unroll
  for (int step = 0; step < tiles_per_warp; ++step) {
    if (step * blockDim.x + threadIdx.x >= window.entries) break;
    const int bucket = bucket_of(records[step].key);
    const std::uint32_t place = totals.place(bucket, counts[bucket] + rounds[step]);
    write_record(window.tile_of(place), place % tile_entries, records[step]);
  }
}

}  // namespace

void order_for_banks(const Device& device, std::span<const RowEntries> rows) {
  std::vector<Window> windows;
  for (const RowEntries& row : rows) {
    const std::uint32_t tiles = divide_up(row.entries, tile_entries);
    const std::uint32_t stride = divide_up(tiles, bank_order_tiles);
    for (std::uint32_t first = 0; first < stride; ++first) {
      const std::uint32_t unused = (tiles - 1) % stride == first ? tiles * tile_entries - row.entries : 0;
      windows.push_back(
          {row.tiles + first, stride, divide_up(tiles - first, stride) * tile_entries - unused});
    }
  }
  launch(device, order_windows, {dim3(windows.size()), warps * warp_lanes},
         Buffer<Window>(device, windows).data());
}

}  // namespace lacuna::kernels::cuda
