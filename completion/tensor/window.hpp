// The sliding origin × destination × time tensor, as it was measured: eight bytes an entry.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "completion/tensor/slots.hpp"
#include "core/bin.hpp"
#include "core/workers.hpp"
#include "kernels/resident_window.hpp"

namespace lacuna::completion {

using kernels::Measurement;
using Slab = kernels::MeasuredBin;

// Leaves out lower bounds, which say too little to fit.
Slab make_slab(std::span<const Cell> cells, const Workers& workers = {});

class Window {
 public:
  explicit Window(std::int64_t length_bins = 1) : length_(length_bins) {}

  // A full window of these bins.
  Window(BinIndex first, std::vector<Slab> slabs);

  // A bin after the newest is appended, and evicts those that no longer fit; one inside the window is
  // replaced; an older one is ignored.
  void put(BinIndex bin, Slab slab);

  // Evicts the oldest bin.
  void drop_oldest();

  // The window's place in time, without its slabs.
  template <typename Archive>
  void serialize(Archive& archive) {
    std::uint64_t bins = slabs_.size();
    archive(first_, bins);
    slabs_.resize(std::min<std::uint64_t>(bins, length_));
  }

  BinIndex first() const { return first_; }
  BinIndex end() const { return first_ + static_cast<std::int64_t>(slabs_.size()); }
  const Slab& at(BinIndex bin) const { return slabs_.at(static_cast<std::size_t>(bin - first_)); }
  const std::deque<Slab>& slabs() const { return slabs_; }
  std::size_t entries() const { return entries_; }
  std::size_t measured_bins() const { return measured_bins_; }

 private:
  void replace(Slab& held, Slab slab);

  std::int64_t length_;
  BinIndex first_{};
  std::deque<Slab> slabs_;
  std::size_t entries_ = 0;
  std::size_t measured_bins_ = 0;
};

// A hash whose every bit depends on all of a number's, for choosing cells to hold back.
constexpr std::uint64_t mixed_bits(std::uint64_t number) {
  for (int round = 0; round < 2; ++round) number = (number ^ (number >> 31U)) * 0x9e3779b97f4a7c15ULL;
  return number ^ (number >> 32U);
}

// The same hash as a share, from 0 up to 1.
constexpr float mixed_share(std::uint64_t number) {
  return static_cast<float>(mixed_bits(number) >> 40U) / (1U << 24U);
}

// The number of a window's bins that are worth handing to another core together.
inline std::size_t bins_per_group(const Window& window) {
  constexpr std::size_t entries_per_group = 100'000;
  return entries_per_group * window.slabs().size() / (window.entries() + 1) + 1;
}

// Calls visit(index into `pairs`, value) for each measurement of one of `pairs`, which ascend by `key`.
template <typename Pairs, typename Visit>
void for_each_match(const Slab& slab, const Pairs& pairs, Visit visit) {
  if (!slab || pairs.empty()) return;
  std::size_t next = 0;
  const auto first = std::ranges::lower_bound(*slab, pairs.front().key, {}, &Measurement::key);
  for (const Measurement& measurement : std::span(first, slab->end())) {
    while (next < pairs.size() && pairs[next].key < measurement.key) ++next;
    if (next == pairs.size()) return;
    if (pairs[next].key == measurement.key) visit(next, measurement.value);
  }
}

}  // namespace lacuna::completion
