#include "ingest/mapping/prefix_table.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <tuple>
#include <utility>

namespace lacuna::mapping {
namespace {

constexpr unsigned stride_bits = 6;
constexpr unsigned most_path_bits = 30;

struct TrieSlot {
  NodeId node{};
  std::span<const PrefixRule> longer;  // the rules that end below this slot
};

wire::Address leading(const wire::Address& address) {
  return address.is_v4() ? wire::Address{address.low << 32U, 0} : address;
}

// Up to 63 bits, with zeros past the address's end.
std::uint64_t bits_at(wire::Address address, unsigned depth, unsigned count) {
  const __uint128_t whole = __uint128_t{address.high} << 64U | address.low;
  return static_cast<std::uint64_t>(whole << depth >> 65U) >> (63 - count);
}

// The whole strides, from `depth` on, that these sorted rules all share and go beyond.
unsigned skippable_bits(std::span<const PrefixRule> rules, unsigned depth) {
  const unsigned shortest =
      std::ranges::min(rules, {}, [](const PrefixRule& rule) { return rule.prefix.bits; }).prefix.bits;
  const auto shared = [&](unsigned count) {
    return depth + count < shortest && bits_at(rules.front().prefix.address, depth, count) ==
                                           bits_at(rules.back().prefix.address, depth, count);
  };
  unsigned count = 0;
  while (count < most_path_bits && shared(count + stride_bits)) count += stride_bits;
  return count;
}

// A prefix sorts before those inside it, so writing the rules in order leaves the longest match in each
// slot.
void fill_slots(std::span<TrieSlot> slots, std::span<const PrefixRule> rules, unsigned depth,
                NodeId inherited) {
  const unsigned stride = std::countr_zero(slots.size());
  std::ranges::fill(slots, TrieSlot{inherited});
  for (const PrefixRule& rule : rules) {
    const std::size_t first = bits_at(rule.prefix.address, depth, stride);
    if (rule.prefix.bits > depth + stride) {
      auto& longer = slots[first].longer;
      longer = {longer.empty() ? &rule : longer.data(), longer.size() + 1};
      continue;
    }
    for (TrieSlot& slot : slots.subspan(first, std::size_t{1} << (depth + stride - rule.prefix.bits))) {
      slot.node = rule.node;
    }
  }
}

bool is_for_v4(const PrefixRule& rule) {
  return rule.prefix.address.is_v4();
}

// Sorts IPv4 before IPv6, then by prefix, and then in the order given.
std::vector<PrefixRule> in_order(const std::vector<PrefixRule>& rules) {
  std::vector<std::tuple<bool, wire::Prefix, std::size_t>> keys;
  keys.reserve(rules.size());
  for (const PrefixRule& rule : rules) keys.emplace_back(!is_for_v4(rule), rule.prefix, keys.size());
  std::ranges::sort(keys);
  std::vector<PrefixRule> sorted;
  sorted.reserve(rules.size());
  for (const auto& [is_v6, prefix, position] : keys) sorted.push_back(rules[position]);
  return sorted;
}

// Searches land anywhere in the table, so with small pages nearly every step would miss the TLB too.
template <class Item>
void move_to_huge_pages(std::vector<Item>& items) {
  constexpr std::size_t page_bytes = 4096;
  std::vector<Item> moved;
  moved.reserve(items.size());
  void* start = moved.data();
  std::size_t bytes = items.size() * sizeof(Item);
  if (std::align(page_bytes, page_bytes, start, bytes) != nullptr) madvise(start, bytes, MADV_HUGEPAGE);
  moved.assign(items.begin(), items.end());
  items = std::move(moved);
}

}  // namespace

PrefixTable::PrefixTable(std::vector<PrefixRule> rules) {
  rules = in_order(rules);
  const std::span v6(std::ranges::find_if_not(rules, is_for_v4), rules.end());
  const std::span v4 = std::span(rules).first(rules.size() - v6.size());
  for (auto& [prefix, node] : v4) {
    prefix = {leading(prefix.address), static_cast<std::uint8_t>(prefix.bits - wire::v4_offset_bits)};
  }
  v4_top_ = build_top(v4);
  v6_top_ = build_top(v6);
  move_to_huge_pages(branches_);
}

// The top takes 4 kB, 256 kB or 16 MB. With each, the commonest lengths, /24 and /48, end at the bottom of a
// branch.
PrefixTable::Top PrefixTable::build_top(std::span<const PrefixRule> sorted) {
  constexpr std::size_t rules_for_two_levels = 64;
  constexpr std::size_t rules_for_three_levels = 32'768;
  const unsigned levels = sorted.size() < rules_for_two_levels     ? 1
                          : sorted.size() < rules_for_three_levels ? 2
                                                                   : 3;
  const Top top{branches_.size(), levels * stride_bits};
  std::vector<TrieSlot> slots(std::size_t{1} << top.bits);
  fill_slots(slots, sorted, 0, no_node);
  branches_.resize(top.first + slots.size());
  std::size_t index = top.first;
  for (const TrieSlot& slot : slots) build_branch(index++, slot.longer, top.bits, slot.node);
  return top;
}

void PrefixTable::build_child(std::size_t index, std::span<const PrefixRule> rules, unsigned depth,
                              NodeId inherited) {
  const unsigned skipped = skippable_bits(rules, depth);
  Branch& branch = branches_[index];
  branch.path = bits_at(rules.front().prefix.address, depth, skipped);
  branch.path_bits = skipped;
  branch.off_path = index_of(inherited);
  build_branch(index, rules, depth + skipped, inherited);
}

void PrefixTable::build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth,
                               NodeId inherited) {
  Branch& branch = branches_[index];
  branch.leaves[0] = index_of(inherited);
  if (rules.empty()) return;
  std::array<TrieSlot, std::size_t{1} << stride_bits> slots;
  fill_slots(slots, rules, depth, inherited);
  std::array<Leaf, slots.size()> leaves{};
  std::size_t count = 0;
  std::uint64_t bit = 1;
  branch.leaf_starts = 0;
  for (const TrieSlot& slot : slots) {
    if (!slot.longer.empty()) {
      branch.children |= bit;
    } else if (count == 0 || leaves[count - 1] != index_of(slot.node)) {
      branch.leaf_starts |= bit;
      leaves[count++] = index_of(slot.node);
    }
    bit <<= 1U;
  }
  if (count <= branch.leaves.size()) {
    std::copy_n(leaves.begin(), count, branch.leaves.begin());
  } else {
    branch.spill = spilled_.size();
    spilled_.insert(spilled_.end(), leaves.data(), leaves.data() + count);
  }
  std::size_t child = branch.first_child = branches_.size();
  branches_.resize(child + std::popcount(branch.children));  // which moves `branch`
  for (const TrieSlot& slot : slots) {
    if (!slot.longer.empty()) build_child(child++, slot.longer, depth + stride_bits, slot.node);
  }
}

#ifdef __x86_64__
[[gnu::target("popcnt")]]  // in every x86-64 processor since 2008, but not in the compiler's baseline
#endif
void PrefixTable::find_together(std::span<const Search> searches) const {
  struct Descent {
    const Search* search;
    const Branch* branch;
    unsigned depth;
  };
  struct SpilledLeaf {
    const Leaf* leaf;
    NodeId* node;
  };
  std::array<Descent, searches_together> descents;
  std::array<SpilledLeaf, searches_together> spills;
  std::size_t descending = 0;
  std::size_t spill_count = 0;
  const auto step = [&](const Search& search, const Branch& branch, unsigned depth,
                        std::uint64_t slot) __attribute__((always_inline)) {
    const std::uint64_t bit = std::uint64_t{1} << slot;
    const unsigned leaf = std::popcount(branch.leaf_starts << (63 - slot)) - 1;
    if ((branch.children & bit) != 0) {
      const Branch* child = &branches_[branch.first_child + std::popcount(branch.children & (bit - 1))];
      __builtin_prefetch(child);
      descents[descending++] = {&search, child, depth + stride_bits};
    } else if (branch.spill == 0) {
      *search.node = NodeId{branch.leaves[leaf]};
    } else {
      __builtin_prefetch(&spilled_[branch.spill + leaf]);
      spills[spill_count++] = {&spilled_[branch.spill + leaf], search.node};
    }
  };
  const unsigned v4_bits = v4_top_.bits;
  const unsigned v6_bits = v6_top_.bits;
  for (const Search& search : searches) {
    const wire::Address& address = *search.address;
    if (address.is_v4()) {
      step(search, top_branch(address), v4_bits, address.v4() << v4_bits >> (32 - stride_bits));
    } else {
      step(search, top_branch(address), v6_bits, address.high << v6_bits >> (64 - stride_bits));
    }
  }
  while (descending > 0) {
    for (const auto [search, branch, depth] : std::span(descents).first(std::exchange(descending, 0))) {
      const std::uint64_t bits = bits_at(leading(*search->address), depth, branch->path_bits + stride_bits);
      if (bits >> stride_bits == branch->path) {
        step(*search, *branch, depth + branch->path_bits, bits % (1U << stride_bits));
      } else {
        *search->node = NodeId{branch->off_path};
      }
    }
  }
  for (const auto& [leaf, node] : std::span(spills).first(spill_count)) *node = NodeId{*leaf};
}

void PrefixTable::find(std::span<const Search> searches) const {
  for (std::size_t first = 0; first < searches.size(); first += searches_together) {
    find_together(searches.subspan(first, std::min(searches_together, searches.size() - first)));
  }
}

}  // namespace lacuna::mapping
