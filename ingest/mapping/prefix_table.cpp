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
constexpr std::size_t searches_together = 64;
constexpr std::uint32_t branch_mark = 0x8000'0000;

struct Slot {
  NodeId node{};
  std::span<const PrefixRule> longer;  // the rules that end below this slot
};

std::size_t bits_at(wire::Address address, unsigned depth, unsigned count) {
  const __uint128_t whole = __uint128_t{address.high} << 64U | address.low;
  return static_cast<std::size_t>(whole << depth >> (128 - count));
}

// A prefix sorts before those inside it, so painting the rules in order leaves the longest match in each
// slot.
void paint(std::span<Slot> slots, std::span<const PrefixRule> rules, unsigned depth, NodeId inherited) {
  const unsigned stride = std::countr_zero(slots.size());
  std::ranges::fill(slots, Slot{inherited});
  for (const PrefixRule& rule : rules) {
    const std::size_t first = bits_at(rule.prefix.address, depth, stride);
    if (rule.prefix.bits > depth + stride) {
      auto& longer = slots[first].longer;
      longer = {longer.empty() ? &rule : longer.data(), longer.size() + 1};
      continue;
    }
    for (Slot& slot : slots.subspan(first, std::size_t{1} << (depth + stride - rule.prefix.bits))) {
      slot.node = rule.node;
    }
  }
}

bool is_for_v4(const PrefixRule& rule) {
  return rule.prefix.address.is_v4();
}

// IPv4 first, then by prefix, then as they were given.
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

// With either size of the top, the commonest lengths, /24 and /48, end at the bottom of a branch.
PrefixTable::PrefixTable(std::vector<PrefixRule> rules)
    : top_bits_(rules.size() < 64 ? stride_bits : 3 * stride_bits) {
  rules = in_order(rules);
  const std::span v6(std::ranges::find_if_not(rules, is_for_v4), rules.end());
  const std::span v4 = std::span(rules).first(rules.size() - v6.size());
  for (auto& [prefix, node] : v4) {
    prefix = {{prefix.address.low << 32U, 0}, static_cast<std::uint8_t>(prefix.bits - wire::v4_offset_bits)};
  }
  v4_top_ = build_top(v4);
  v6_top_ = build_top(v6);
  move_to_huge_pages(branches_);
  move_to_huge_pages(leaves_);
}

std::vector<std::uint32_t> PrefixTable::build_top(std::span<const PrefixRule> sorted) {
  std::vector<Slot> slots(std::size_t{1} << top_bits_);
  paint(slots, sorted, 0, no_node);
  std::vector<std::uint32_t> top;
  top.reserve(slots.size());
  for (const Slot& slot : slots) {
    top.push_back(slot.longer.empty() ? index_of(slot.node) : branch_mark | branches_.size());
    if (slot.longer.empty()) continue;
    branches_.emplace_back();
    build_branch(branches_.size() - 1, slot.longer, top_bits_, slot.node);
  }
  return top;
}

void PrefixTable::build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth,
                               NodeId inherited) {
  std::array<Slot, std::size_t{1} << stride_bits> slots;
  paint(slots, rules, depth, inherited);
  Branch branch{.first_child = static_cast<std::uint32_t>(branches_.size()),
                .first_leaf = static_cast<std::uint32_t>(leaves_.size())};
  std::uint64_t bit = 1;
  for (const Slot& slot : slots) {
    if (!slot.longer.empty()) {
      branch.children |= bit;
      branches_.emplace_back();
    } else if (branch.leaf_starts == 0 || leaves_.back() != slot.node) {
      branch.leaf_starts |= bit;
      leaves_.push_back(slot.node);
    }
    bit <<= 1U;
  }
  branches_[index] = branch;
  std::size_t child = branch.first_child;
  for (const Slot& slot : slots) {
    if (!slot.longer.empty()) build_branch(child++, slot.longer, depth + stride_bits, slot.node);
  }
}

#ifdef __x86_64__
[[gnu::target("popcnt")]]  // in every x86-64 processor since 2008, but not in the compiler's baseline
#endif
void PrefixTable::find_together(std::span<const Search> searches) const {
  struct Walk {
    __uint128_t bits;  // those not yet used
    const std::uint32_t* top;
    const Branch* branch;
    NodeId* node;
  };
  struct Arrival {
    const NodeId* leaf;
    NodeId* node;
  };
  std::array<Walk, searches_together> walks;
  std::array<Arrival, searches_together> arrivals;
  std::size_t walking = 0;
  std::size_t arrived = 0;
  for (const auto& [address, node] : searches) {
    const bool is_v4 = address->is_v4();
    const __uint128_t bits =
        is_v4 ? __uint128_t{address->low} << 96U : __uint128_t{address->high} << 64U | address->low;
    const std::uint32_t* top =
        &(is_v4 ? v4_top_ : v6_top_)[static_cast<std::uint64_t>(bits >> 64U) >> (64 - top_bits_)];
    __builtin_prefetch(top);
    walks[walking++] = {bits << top_bits_, top, nullptr, node};
  }
  for (Walk walk : std::span(walks).first(std::exchange(walking, 0))) {
    *walk.node = NodeId{*walk.top};
    if ((*walk.top & branch_mark) == 0) continue;
    walk.branch = &branches_[*walk.top & ~branch_mark];
    __builtin_prefetch(walk.branch);
    walks[walking++] = walk;
  }
  while (walking > 0) {
    for (const auto [bits, top, branch, node] : std::span(walks).first(std::exchange(walking, 0))) {
      const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(bits >> (128 - stride_bits));
      if ((branch->children & bit) != 0) {
        const Branch* child = &branches_[branch->first_child + std::popcount(branch->children & (bit - 1))];
        __builtin_prefetch(child);
        walks[walking++] = {bits << stride_bits, top, child, node};
      } else {
        const NodeId* leaf =
            &leaves_[branch->first_leaf + std::popcount(branch->leaf_starts & (bit | (bit - 1))) - 1];
        __builtin_prefetch(leaf);
        arrivals[arrived++] = {leaf, node};
      }
    }
  }
  for (const auto& [leaf, node] : std::span(arrivals).first(arrived)) *node = *leaf;
}

void PrefixTable::find(std::span<const Search> searches) const {
  for (std::size_t first = 0; first < searches.size(); first += searches_together) {
    find_together(searches.subspan(first, std::min(searches_together, searches.size() - first)));
  }
}

}  // namespace lacuna::mapping
