// Volumes by pair, in an open-addressed table. Unlike a library's, it can be asked to fetch an entry ahead of
// its use, and waiting for entries is most of what counting costs.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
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

  // Returns whether the pair is new.
  bool add(Pair pair, const Volume& volume) {
    PairTally& tally = slots_[slot_of(pair)].tally;
    tally.volume += volume;
    if (word_of(tally.pair) != word_of(vacant)) return false;
    tally.pair = pair;
    if (++size_ * 8 > slots_.size() * 5) grow();
    return true;
  }

  void append_to(std::vector<PairTally>& tallies) const {
    if (tallies.empty()) tallies.reserve(size_);
    for (const Slot& slot : slots_) {
      if (slot.tally.pair != vacant) tallies.push_back(slot.tally);
    }
  }

  // Leaves the table empty.
  std::vector<PairTally> take() {
    std::vector<PairTally> tallies;
    std::exchange(*this, {}).append_to(tallies);
    return tallies;
  }

 private:
  static constexpr Pair vacant{any_node, any_node};

  struct alignas(32) Slot {  // never across two cache lines
    PairTally tally{vacant};
  };

  static std::uint64_t word_of(Pair pair) { return std::bit_cast<std::uint64_t>(pair); }

  // The high bits of this product spread runs of nodes more evenly than chance would.
  std::size_t home_of(Pair pair) const { return word_of(pair) * 0x9e3779b97f4a7c15ULL >> unused_bits_; }

  std::size_t slot_of(Pair pair) const {
    for (std::size_t slot = home_of(pair);; slot = (slot + 1) & (slots_.size() - 1)) {
      const std::uint64_t found = word_of(slots_[slot].tally.pair);
      if (found == word_of(pair) || found == word_of(vacant)) return slot;
    }
  }

  [[gnu::noinline]] void grow() {
    --unused_bits_;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.tally.pair != vacant) slots_[slot_of(old.tally.pair)] = old;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(8);
  unsigned unused_bits_ = 64 - 3;
  std::size_t size_ = 0;
};

}  // namespace lacuna::flows
