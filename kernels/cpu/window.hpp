#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "kernels/cpu/dense_block.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/sparse_row.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cpu {

enum Mode : std::uint8_t { origin_mode, destination_mode, time_mode };

// The sliding tensor. Pairs measured in most bins lie in a dense block; every other entry is listed three
// times, once in each of its rows:
//
//     row of        first          second         ascending by
//     an origin     destination    bin's stamp    stamp
//     a destination origin         bin's stamp    stamp
//     a bin         origin         destination    origin, then destination
//
// A stamp is a bin's index plus oldest_stamp(), modulo 2³², so eviction renumbers nothing. Arguments have
// passed kernels/checks.hpp.
class Window {
 public:
  // With fewer than `min_dense_bins` bins, no pair is held dense.
  Window(std::size_t min_dense_bins, Memory& memory, Team& team);

  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights);
  void append(std::span<const SlabEntry> slab);
  void replace(std::uint32_t bin, std::span<const SlabEntry> slab);
  void evict(std::uint32_t oldest_bins);
  void grow(std::uint32_t origins, std::uint32_t destinations);

  // Once an eighth of the window is new, sees whether other pairs should be dense, and lays it out afresh if
  // that saves enough.
  void review();

  Shape shape() const;
  std::size_t entry_count() const { return entry_count_; }
  std::uint32_t oldest_stamp() const { return oldest_stamp_; }
  const std::deque<SparseRow>& rows(Mode mode) const { return rows_[mode]; }
  const DenseBlock& dense() const { return dense_; }

 private:
  std::vector<SlabEntry> slab(std::size_t bin) const;
  std::size_t slab_size(std::size_t bin) const;
  Cells split(std::span<const SlabEntry> slab, std::span<const Pair> dense_pairs, SparseRow& sparse) const;
  std::size_t position_of(const SparseRow& node_row, std::uint32_t bin) const;
  void relist(Mode mode, std::uint32_t bin);
  void lay_out(std::vector<Pair> dense_pairs);
  void list_by_node(Mode mode);

  std::size_t min_dense_bins_;
  Memory& memory_;
  Team& team_;
  std::array<std::deque<SparseRow>, 3> rows_;
  DenseBlock dense_;
  std::uint32_t oldest_stamp_ = 0;
  std::size_t entry_count_ = 0;
  std::size_t edits_since_review_ = 0;
};

}  // namespace lacuna::kernels::cpu
