// Writes slabs with those records of other lists that a test on the device selects, in their order.
#pragma once

#include <cub/block/block_scan.cuh>
#include <utility>
#include <vector>

#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/slab_list.cuh"

namespace lacuna::kernels::cuda {

__device__ inline Record make_record(std::uint32_t origin, std::uint32_t destination, float value,
                                     float weight) {
  return {make_key(origin, destination), __half_as_ushort(__float2half(fit_half(value))),
          __half_as_ushort(__float2half(sqrtf(weight)))};
}

// Each block takes one stretch of a list. Without `targets` it sets its number in `places` to how many it
// selects. With them, it copies those to the list's target, from that place on.
template <typename Source>
__global__ void select_records(const Source* sources, std::uint32_t* places, const Target* targets) {
  using Scan = cub::BlockScan<std::uint32_t, grid_threads>;
  __shared__ Scan::TempStorage room;
  const Source source = sources[blockIdx.x];
  const std::uint32_t stretch = round_up(divide_up(source.size, gridDim.y), grid_threads);
  std::uint32_t& own_place = places[std::size_t{blockIdx.x} * gridDim.y + blockIdx.y];
  std::uint32_t next = targets != nullptr ? own_place : 0;
  for (std::uint32_t first = blockIdx.y * stretch; first < min((blockIdx.y + 1) * stretch, source.size);
       first += grid_threads) {
    Record record{};
    const bool is_taken = first + threadIdx.x < source.size && source.select(first + threadIdx.x, record);
    std::uint32_t before = 0;
    std::uint32_t taken = 0;
    Scan(room).ExclusiveSum(is_taken ? 1 : 0, before, taken);
    if (is_taken && targets != nullptr) write_record(targets[blockIdx.x].tiles, next + before, record);
    next += taken;
    __syncthreads();
  }
  if (targets == nullptr && threadIdx.x == 0) own_place = next;
}

template <typename Source>
void Slabs::write_selected(const std::vector<Source>& sources) {
  if (sources.empty()) return;
  const Buffer<Source> device_sources(device_, sources);
  const Grid grid = grid_over_lists(sources.size(), std::ranges::max(sources, {}, &Source::size).size);
  Buffer<std::uint32_t> device_places(device_, sources.size() * grid.blocks.y);
  launch(device_, select_records<Source>, grid, device_sources.data(), device_places.data(), nullptr);

  std::vector<std::uint32_t> places = device_places.download();
  std::vector<Target> targets;
  for (const Source& source : sources) {
    std::uint32_t entries = 0;
    for (std::uint32_t& place : std::span(places).subspan(targets.size() * grid.blocks.y, grid.blocks.y))
      place = std::exchange(entries, entries + place);
    targets.push_back({.tiles = renew(source.bin, entries)});
  }
  if (entry_count_ == 0) return;
  device_places.upload(places);
  launch(device_, select_records<Source>, grid, device_sources.data(), device_places.data(),
         Buffer<Target>(device_, targets).data());
}

}  // namespace lacuna::kernels::cuda
