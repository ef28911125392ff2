// Volumes by pair, in an open-addressed table. Unlike a library's, it can be asked to fetch an entry ahead of
// its use, and waiting for entries is most of what counting costs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "ingest/flows/partial_bin.hpp"

namespace lacuna::flows {

class VolumeTable {
 public:
  std::size_t size() const { return size_; }
  bool contains(Pair pair) const { return slots_[slot_of(pair)].tally.pair == pair; }
  // Unless it is inlined first, g++ takes it for a function with no effect, and removes the call.
  [[gnu::always_inline]] void prefetch(Pair pair) const { __builtin_prefetch(&slots_[home_of(pair)], 1); }

  void add(Pair pair, const Volume& volume) {
    Tally& tally = slots_[slot_of(pair)].tally;
    tally.volume += volume;
    if (std::exchange(tally.pair, pair) != vacant || ++size_ * 8 <= slots_.size() * 5) return;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.tally.pair != vacant) slots_[slot_of(old.tally.pair)] = old;
    }
  }

  void append_to(std::vector<Tally>& tallies) const {
    if (tallies.empty()) tallies.reserve(size_);
    for (const Slot& slot : slots_) {
      if (slot.tally.pair != vacant) tallies.push_back(slot.tally);
    }
  }

  // Leaves the table empty.
  std::vector<Tally> take() {
    std::vector<Tally> tallies;
    std::exchange(*this, {}).append_to(tallies);
    return tallies;
  }

 private:
  static constexpr Pair vacant{any_node, any_node};

  struct alignas(32) Slot {  // never across two cache lines
    Tally tally{vacant};
  };

  std::size_t home_of(Pair pair) const { return PairHash{}(pair) & (slots_.size() - 1); }

  std::size_t slot_of(Pair pair) const {
    std::size_t slot = home_of(pair);
    while (slots_[slot].tally.pair != pair && slots_[slot].tally.pair != vacant)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(8);
  std::size_t size_ = 0;
};

}  // namespace lacuna::flows
