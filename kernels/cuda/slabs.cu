#include "kernels/cuda/slabs.hpp"

#include <algorithm>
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

// An entry's row is its bin counted from `first_bin`, or `listed_row` if its pair is listed.
__global__ void sort_out(const SlabList::Item* slabs, PairList pairs, std::uint32_t first_bin,
                         std::uint32_t listed_row, std::uint32_t* rows, Record* records) {
  for_own_records(slabs, [&](Record record, std::size_t entry) {
    records[entry] = record;
    rows[entry] = pairs.find(record.key) < pairs.count ? listed_row : slabs[blockIdx.x].bin - first_bin;
  });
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
  std::vector<SlabList::Item> items;
  for (std::uint32_t bin = first; bin < end; ++bin) {
    const Slab& slab = slabs_[bin];
    if (slab.revision <= revision) continue;
    items.push_back({slab.tiles.data(), slab.entries, bin, list.entries});
    list.entries += slab.entries;
    list.most_entries = std::max(list.most_entries, slab.entries);
  }
  list.items = Buffer<SlabList::Item>(device_, items);
  return list;
}

void Slabs::copy_unlisted(const Slabs& whole, PairList pairs) {
  evict(std::min<std::uint64_t>(whole.evicted_ - evicted_, slabs_.size()));
  evicted_ = whole.evicted_;
  grow(whole.origins_, whole.destinations_);
  is_weighted_ = whole.is_weighted_;
  slabs_.resize(whole.slabs_.size());
  for (std::uint32_t first = 0, end = 0; first < slabs_.size(); first = end) {
    std::size_t entries = 0;
    for (; end < slabs_.size() && entries < batch_entries; ++end)
      entries += whole[end].revision > copied_revision_ ? whole[end].entries : 0;
    copy_batch(whole, pairs, first, end);
  }
  copied_revision_ = whole.revision_;
}

void Slabs::copy_batch(const Slabs& whole, PairList pairs, std::uint32_t first_bin, std::uint32_t end_bin) {
  const SlabList changed = whole.list(first_bin, end_bin, copied_revision_);
  if (changed.items.size() == 0) return;
  const std::uint32_t bins = end_bin - first_bin;
  Buffer<std::uint32_t> rows(device_, changed.entries);
  Buffer<Record> records(device_, changed.entries);
  launch(device_, sort_out, grid_over(changed), changed.items.data(), pairs, first_bin, bins, rows.data(),
         records.data());
  const Grouping grouping(device_, std::move(rows), std::move(records), bins + 1);
  std::vector<Target> targets(bins + 1);
  for (std::uint32_t row = 0; row < bins; ++row) {
    if (whole[first_bin + row].revision <= copied_revision_) continue;
    Slab& slab = slabs_[first_bin + row];
    entry_count_ = entry_count_ - slab.entries + grouping.count(row);
    slab = blank_slab(grouping.count(row));
    targets[row].tiles = slab.tiles.data();
  }
  grouping.deal(device_, targets);
}

}  // namespace lacuna::kernels::cuda
