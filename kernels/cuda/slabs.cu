#include "kernels/cuda/slabs.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/slab_selection.cuh"

namespace lacuna::kernels::cuda {
namespace {

// A load is sorted in batches, which bounds its scratch memory.
constexpr std::size_t batch_entries = std::size_t{1} << 22;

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

struct UnlistedRecords {
  __device__ bool select(std::uint32_t index, Record& record) const {
    record = read_record(tiles, index);
    return pairs.find(record.key) == pairs.count;
  }

  std::uint32_t bin;
  std::uint32_t size;
  const Tile* tiles;
  PairList pairs;
};

Grouping group_by_bin(const Device& device, std::span<const Entry> entries, std::span<const float> weights,
                      std::uint32_t bin_count) {
  Buffer<std::uint32_t> bins(device, entries.size());
  Buffer<Record> records(device, entries.size());
  launch(device, encode_entries, grid_over(entries.size()), Buffer<Entry>(device, entries).data(),
         Buffer<float>(device, weights).data(), entries.size(), bins.data(), records.data());
  return {device, std::move(bins), std::move(records), bin_count};
}

}  // namespace

Tile* Slabs::renew(std::uint32_t bin, std::uint32_t entries) {
  Slab slab{Buffer<Tile>(device_, divide_up(entries, tile_entries)), entries, ++revision_};
  slab.tiles.zero();
  turnover_ += entries;
  entry_count_ = entry_count_ - slabs_[bin].entries + entries;
  slabs_[bin] = std::move(slab);
  return slabs_[bin].tiles.data();
}

void Slabs::clear(Shape shape) {
  slabs_.clear();
  slabs_.resize(shape.bins);
  grow(shape.origins, shape.destinations);
  entry_count_ = 0;
  is_weighted_ = false;
  evicted_ = 0;
}

void Slabs::load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) {
  clear(shape);
  is_weighted_ = std::ranges::any_of(weights, [](float weight) { return weight != 1; });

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
    targets.push_back({.tiles = renew(bin, count)});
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
  launch(device_, encode_slab, grid_over(entries.size()), Buffer<SlabEntry>(device_, entries).data(),
         entries.size(), renew(bin, entries.size()));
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
  std::vector<UnlistedRecords> sources;
  sources.reserve(changed.items.size());
  for (const SlabList::Item& item : changed.items)
    sources.push_back({item.bin, item.entries, item.tiles, pairs});
  write_selected(sources);
}

}  // namespace lacuna::kernels::cuda
