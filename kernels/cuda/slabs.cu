#include "kernels/cuda/slabs.hpp"

#include <algorithm>
#include <vector>

#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {
namespace {

// A load is sorted in batches, which bounds its scratch memory.
constexpr std::size_t batch_entries = std::size_t{1} << 22;

__device__ Record make_record(std::uint32_t origin, std::uint32_t destination, float value, float weight) {
  return {make_key(origin, destination), __half_as_ushort(__float2half(fit_half(value))),
          __half_as_ushort(__float2half(sqrtf(weight)))};
}

__global__ void encode_entries(const Entry* entries, const float* weights, std::size_t size,
                               std::uint32_t* bins, Record* records) {
  const std::size_t index = thread_index();
  if (index >= size) return;
  const Entry entry = entries[index];
  bins[index] = entry.bin;
  records[index] = make_record(entry.origin, entry.destination, entry.value, weights ? weights[index] : 1);
}

__global__ void encode_slab(const SlabEntry* entries, std::size_t size, Tile* tiles) {
  const std::size_t index = thread_index();
  if (index >= size) return;
  const SlabEntry entry = entries[index];
  write_record(tiles, index, make_record(entry.origin, entry.destination, entry.value, entry.weight));
}

Grouping group_by_bin(const Device& device, std::span<const Entry> entries, std::span<const float> weights,
                      std::uint32_t bin_count) {
  Buffer<std::uint32_t> bins(device, entries.size());
  Buffer<Record> records(device, entries.size());
  launch(device, encode_entries, grid_over(entries.size()), Buffer<Entry>(device, entries).data(),
         Buffer<float>(device, weights).data(), entries.size(), bins.data(), records.data());
  return {device, std::move(bins), std::move(records), bin_count};
}

}  // namespace

Slab Slabs::blank_slab(std::uint32_t entries) {
  Slab slab{Buffer<Tile>(device_, divide_up(entries, tile_entries)), entries, ++revision_};
  slab.tiles.zero();
  return slab;
}

void Slabs::load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) {
  slabs_.clear();
  origins_ = shape.origins;
  destinations_ = shape.destinations;
  entry_count_ = entries.size();
  evicted_ = 0;
  ++revision_;

  std::vector<Grouping> batches;
  for (std::size_t first = 0; first < entries.size(); first += batch_entries) {
    const std::size_t size = std::min(batch_entries, entries.size() - first);
    batches.push_back(group_by_bin(device_, entries.subspan(first, size),
                                   weights.empty() ? weights : weights.subspan(first, size), shape.bins));
  }

  std::vector<Target> targets;
  for (std::uint32_t bin = 0; bin < shape.bins; ++bin) {
    std::uint32_t count = 0;
    for (const Grouping& batch : batches) count += batch.count(bin);
    slabs_.push_back(blank_slab(count));
    targets.push_back({.tiles = slabs_.back().tiles.data()});
  }
  for (const Grouping& batch : batches) {
    batch.deal(device_, targets);
    for (std::uint32_t bin = 0; bin < shape.bins; ++bin) targets[bin].first += batch.count(bin);
  }
}

void Slabs::append(std::span<const SlabEntry> entries) {
  slabs_.emplace_back();
  replace(slabs_.size() - 1, entries);
}

void Slabs::replace(std::uint32_t bin, std::span<const SlabEntry> entries) {
  Slab slab = blank_slab(entries.size());
  launch(device_, encode_slab, grid_over(entries.size()), Buffer<SlabEntry>(device_, entries).data(),
         entries.size(), slab.tiles.data());
  entry_count_ = entry_count_ - slabs_[bin].entries + slab.entries;
  slabs_[bin] = std::move(slab);
}

void Slabs::evict(std::uint32_t oldest_bins) {
  for (std::uint32_t bin = 0; bin < oldest_bins; ++bin) {
    entry_count_ -= slabs_.front().entries;
    slabs_.pop_front();
  }
  evicted_ += oldest_bins;
  ++revision_;
}

void Slabs::grow(std::uint32_t origins, std::uint32_t destinations) {
  origins_ = origins;
  destinations_ = destinations;
  ++revision_;
}

}  // namespace lacuna::kernels::cuda
