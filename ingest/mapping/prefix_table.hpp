// Longest-prefix match, after the Poptrie (Asai and Ohara, SIGCOMM 2015): 64-way branches that find their
// children and leaves by counting the bits of a mask. Waiting for memory is most of a search, so here a
// branch is one cache line with its leaves inside, and skips the bits that all its prefixes share. In a full
// routing table an IPv4 address nearly always takes one line, which can be fetched ahead.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/node.hpp"
#include "ingest/wire/address.hpp"

namespace lacuna::mapping {

// What a search gives when nothing matches. Every node is below it.
inline constexpr NodeId no_node{0xffff};

struct PrefixRule {
  wire::Prefix prefix;
  NodeId node{};
};

// The members have no default values, since arrays of these are made for every datagram.
struct Search {
  const wire::Address* address;
  NodeId* node;  // where the answer goes
};

class PrefixTable {
 public:
  static constexpr std::size_t searches_together = 256;

  // Of two rules for one prefix, the later wins.
  explicit PrefixTable(std::vector<PrefixRule> rules = {});

  // Begins to fetch what a search will read first. Between other work, that costs next to nothing.
  // Unless it is inlined first, g++ takes it for a function with no effect, and removes the call.
  [[gnu::always_inline]] void prefetch(const wire::Address& address) const {
    __builtin_prefetch(&top_branch(address));
  }

  // Searches go down a level at a time, all together, so that they wait for memory together.
  void find(std::span<const Search> searches) const;

 private:
  using Leaf = std::uint16_t;

  struct alignas(64) Branch {
    std::uint64_t children = 0;     // the slots that branch again
    std::uint64_t leaf_starts = 1;  // of the others, those whose node differs from the one before
    std::uint32_t first_child = 0;
    std::uint32_t spill = 0;  // if the leaves do not fit here, where they begin in spilled_
    std::uint32_t path = 0;   // the bits that are skipped before the slot's
    std::uint16_t path_bits = 0;
    Leaf off_path = 0;  // for an address whose bits differ from those
    std::array<Leaf, 16> leaves{};
  };
  static_assert(sizeof(Branch) == 64);

  // A family's first branches, one for each value of an address's leading bits.
  struct Top {
    std::size_t first = 0;
    unsigned bits = 0;
  };

  const Branch& top_branch(const wire::Address& address) const {
    if (address.is_v4()) return branches_[address.v4() >> (32 - v4_top_.bits)];
    return branches_[v6_top_.first + (address.high >> (64 - v6_top_.bits))];
  }

  // Prefixes and addresses begin at the highest bit, whatever their family.
  Top build_top(std::span<const PrefixRule> sorted);
  void build_child(std::size_t index, std::span<const PrefixRule> rules, unsigned depth, NodeId inherited);
  void build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth, NodeId inherited);
  void find_together(std::span<const Search> searches) const;

  std::vector<Branch> branches_;
  std::vector<Leaf> spilled_{0};
  Top v4_top_;  // at the start of branches_
  Top v6_top_;
};

}  // namespace lacuna::mapping
