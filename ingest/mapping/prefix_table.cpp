#include "ingest/mapping/prefix_table.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace lacuna::mapping {
namespace {

constexpr unsigned stride_bits = 6;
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

}  // namespace

PrefixTable::PrefixTable(std::vector<PrefixRule> rules) {
  std::ranges::stable_sort(rules, {}, &PrefixRule::prefix);
  const auto v6 = std::ranges::stable_partition(
      rules, [](const PrefixRule& rule) { return rule.prefix.address.is_v4(); });
  const std::span v4(rules.begin(), v6.begin());
  for (auto& [prefix, node] : v4) {
    prefix = {{prefix.address.low << 32U, 0}, static_cast<std::uint8_t>(prefix.bits - wire::v4_offset_bits)};
  }
  v4_.build(v4);
  v6_.build(v6);
}

void PrefixTable::Trie::build(std::span<const PrefixRule> sorted) {
  // Either way, the commonest lengths, /24 and /48, end at the bottom of a branch.
  top_bits_ = sorted.size() < 64 ? stride_bits : 3 * stride_bits;
  std::vector<Slot> slots(std::size_t{1} << top_bits_);
  paint(slots, sorted, 0, no_node);
  top_.reserve(slots.size());
  for (const Slot& slot : slots) {
    top_.push_back(slot.longer.empty() ? index_of(slot.node) : branch_mark | branches_.size());
    if (slot.longer.empty()) continue;
    branches_.emplace_back();
    build_branch(branches_.size() - 1, slot.longer, top_bits_, slot.node);
  }
  branches_.shrink_to_fit();
  leaves_.shrink_to_fit();
}

void PrefixTable::Trie::build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth,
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
NodeId PrefixTable::Trie::find(wire::Address address) const {
  const std::uint32_t entry = top_[address.high >> (64 - top_bits_)];
  if ((entry & branch_mark) == 0) return NodeId{entry};
  const Branch* branch = &branches_[entry & ~branch_mark];
  for (unsigned used = top_bits_;; used = stride_bits) {
    address = {address.high << used | address.low >> (64 - used), address.low << used};
    const std::uint64_t bit = std::uint64_t{1} << (address.high >> (64 - stride_bits));
    if ((branch->children & bit) == 0) {
      return leaves_[branch->first_leaf + std::popcount(branch->leaf_starts & (bit | (bit - 1))) - 1];
    }
    branch = &branches_[branch->first_child + std::popcount(branch->children & (bit - 1))];
  }
}

}  // namespace lacuna::mapping
