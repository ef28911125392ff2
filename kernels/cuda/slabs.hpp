// The tensor itself, on the device: one slab of entries for each bin. The layouts derive from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "kernels/cuda/dense/pair_list.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/tile.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// Keys are (origin, destination). The order of the entries means nothing, and a layout may change it.
struct Slab {
  Buffer<Tile> tiles;
  std::uint32_t entries = 0;
  std::uint64_t revision = 0;  // of the tensor, when this slab was written
};

// Some slabs, for one kernel to go through; see slab_list.cuh.
struct SlabList {
  struct Item {
    const Tile* tiles;
    std::uint32_t entries;
    std::uint32_t bin;
    std::size_t entries_before;  // in the list
  };

  // For a kernel to read.
  Buffer<Item> on(const Device& device) const { return {device, items}; }

  std::vector<Item> items;
  std::size_t entries = 0;
  std::uint32_t most_entries = 0;  // of one slab
};

// Arguments have been checked by the caller.
class Slabs {
 public:
  explicit Slabs(const Device& device) : device_(device) {}

  void clear(Shape shape);  // every bin is then empty
  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights);
  void append(std::span<const SlabEntry> entries);
  void replace(std::uint32_t bin, std::span<const SlabEntry> entries);
  void evict(std::uint32_t oldest_bins);
  void grow(std::uint32_t origins, std::uint32_t destinations);

  // Replaces each source's `bin` by those of its `size` records for which select(index, record) is true; see
  // slab_selection.cuh.
  template <typename Source>
  void write_selected(const std::vector<Source>& sources);

  // Becomes a copy of `whole` without the listed pairs. It copies only what has changed since the last call,
  // which must have had the same arguments.
  void copy_unlisted(const Slabs& whole, PairList pairs);

  // Of the bins from `first` up to `end`, those written after `revision`.
  SlabList list(std::uint32_t first, std::uint32_t end, std::uint64_t revision = 0) const;

  const Slab& operator[](std::uint32_t bin) const { return slabs_[bin]; }
  Shape shape() const { return {origins_, destinations_, static_cast<std::uint32_t>(slabs_.size())}; }
  std::size_t entry_count() const { return entry_count_; }

  // Whether any weight since the load has been other than 1.
  bool is_weighted() const { return is_weighted_; }

  // How many entries have been written or evicted, in all.
  std::size_t turnover() const { return turnover_; }

  // Bins evicted since the load. Added to a bin, it gives a number that stays as the window slides.
  std::uint64_t evicted() const { return evicted_; }

  // Rises with every change.
  std::uint64_t revision() const { return revision_; }

 private:
  // Gives a bin a blank slab for this many entries.
  Tile* renew(std::uint32_t bin, std::uint32_t entries);

  const Device& device_;
  std::deque<Slab> slabs_;
  std::uint32_t origins_ = 0;
  std::uint32_t destinations_ = 0;
  std::size_t entry_count_ = 0;
  std::size_t turnover_ = 0;
  bool is_weighted_ = false;
  std::uint64_t evicted_ = 0;
  std::uint64_t copied_revision_ = 0;  // of the whole
  std::uint64_t revision_ = 0;
};

}  // namespace lacuna::kernels::cuda
