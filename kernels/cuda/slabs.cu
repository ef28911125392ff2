#include "kernels/cuda/slabs.hpp"

#include <algorithm>
#include <cub/block/block_scan.cuh>
#include <utility>
#include <vector>

#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/slab_list.cuh"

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

// Each block takes one stretch of a slab, so that its unlisted entries keep their order. Without `targets` it
// sets its number in `places` to how many they are. With them, it copies them to the slab's target, from that
// place on.
__global__ void take_unlisted(const SlabList::Item* slabs, PairList pairs, std::uint32_t* places,
                              const Target* targets) {
  using Scan = cub::BlockScan<std::uint32_t, grid_threads>;
  __shared__ Scan::TempStorage room;
  const SlabList::Item slab = slabs[blockIdx.x];
  const std::uint32_t stretch = round_up(divide_up(slab.entries, gridDim.y), grid_threads);
  std::uint32_t& own_place = places[std::size_t{blockIdx.x} * gridDim.y + blockIdx.y];
  std::uint32_t next = targets != nullptr ? own_place : 0;
  for (std::uint32_t first = blockIdx.y * stretch; first < min((blockIdx.y + 1) * stretch, slab.entries);
       first += grid_threads) {
    const bool is_there = first + threadIdx.x < slab.entries;
    const Record record = is_there ? read_record(slab.tiles, first + threadIdx.x) : Record{};
    const bool is_taken = is_there && pairs.find(record.key) == pairs.count;
    std::uint32_t before = 0;
    std::uint32_t taken = 0;
    Scan(room).ExclusiveSum(is_taken ? 1 : 0, before, taken);
    if (is_taken && targets != nullptr) write_record(targets[blockIdx.x].tiles, next + before, record);
    next += taken;
    __syncthreads();
  }
  if (targets == nullptr && threadIdx.x == 0) own_place = next;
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
  turnover_ += entries;
  return slab;
}

void Slabs::load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) {
  slabs_.clear();
  origins_ = shape.origins;
  destinations_ = shape.destinations;
  entry_count_ = entries.size();
  is_weighted_ = std::ranges::any_of(weights, [](float weight) { return weight != 1; });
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
  is_weighted_ |= std::ranges::any_of(entries, [](const SlabEntry& entry) { return entry.weight != 1; });
  Slab slab = blank_slab(entries.size());
  launch(device_, encode_slab, grid_over(entries.size()), Buffer<SlabEntry>(device_, entries).data(),
         entries.size(), slab.tiles.data());
  entry_count_ = entry_count_ - slabs_[bin].entries + slab.entries;
  slabs_[bin] = std::move(slab);
}

void Slabs::evict(std::uint32_t oldest_bins) {
  for (std::uint32_t bin = 0; bin < oldest_bins; ++bin) {
    entry_count_ -= slabs_.front().entries;
    turnover_ += slabs_.front().entries;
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

SlabList Slabs::list(std::uint32_t first, std::uint32_t end, std::uint64_t revision) const {
  SlabList list;
  for (std::uint32_t bin = first; bin < end; ++bin) {
    const Slab& slab = slabs_[bin];
    if (slab.revision <= revision) continue;
    list.items.push_back({slab.tiles.data(), slab.entries, bin, list.entries});
    list.entries += slab.entries;
    list.most_entries = std::max(list.most_entries, slab.entries);
  }
  return list;
}

void Slabs::copy_unlisted(const Slabs& whole, PairList pairs) {
  evict(std::min<std::uint64_t>(whole.evicted_ - evicted_, slabs_.size()));
  evicted_ = whole.evicted_;
  grow(whole.origins_, whole.destinations_);
  is_weighted_ = whole.is_weighted_;
  slabs_.resize(whole.slabs_.size());
  const SlabList changed = whole.list(0, slabs_.size(), std::exchange(copied_revision_, whole.revision_));
  const Buffer<SlabList::Item> items = changed.on(device_);
  const Grid grid = grid_over(changed);
  Buffer<std::uint32_t> device_places(device_, items.size() * grid.blocks.y);
  launch(device_, take_unlisted, grid, items.data(), pairs, device_places.data(), nullptr);

  std::vector<std::uint32_t> places = device_places.download();
  std::vector<Target> targets;
  for (const SlabList::Item& item : changed.items) {
    std::uint32_t entries = 0;
    for (std::uint32_t& place : std::span(places).subspan(targets.size() * grid.blocks.y, grid.blocks.y))
      place = std::exchange(entries, entries + place);
    entry_count_ = entry_count_ - slabs_[item.bin].entries + entries;
    slabs_[item.bin] = blank_slab(entries);
    targets.push_back({.tiles = slabs_[item.bin].tiles.data()});
  }
  if (entry_count_ == 0) return;
  device_places.upload(places);
  launch(device_, take_unlisted, grid, items.data(), pairs, device_places.data(),
         Buffer<Target>(device_, targets).data());
}

}  // namespace lacuna::kernels::cuda
