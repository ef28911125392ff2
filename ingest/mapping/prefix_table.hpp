// Longest-prefix match, as a Poptrie (Asai and Ohara, SIGCOMM 2015): a table indexed by an address's leading
// bits, above 64-way branches that find their children by counting the bits of a mask. A full routing table
// takes a few megabytes, and so stays in the cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/node.hpp"
#include "ingest/wire/address.hpp"

namespace lacuna::mapping {

// What a search gives when nothing matches.
inline constexpr NodeId no_node{0x7fff'ffff};

struct PrefixRule {
  wire::Prefix prefix;
  NodeId node{};
};

class PrefixTable {
 public:
  // Of two rules for one prefix, the later wins.
  explicit PrefixTable(std::vector<PrefixRule> rules = {});

  NodeId find(wire::Address address) const {
    return address.is_v4() ? v4_.find({address.low << 32U, 0}) : v6_.find(address);
  }

 private:
  // Its addresses and prefixes begin at the highest bit, whatever their family.
  class Trie {
   public:
    void build(std::span<const PrefixRule> sorted);
    NodeId find(wire::Address address) const;

   private:
    struct Branch {
      std::uint64_t children = 0;     // the slots that branch again
      std::uint64_t leaf_starts = 0;  // of the others, those whose node differs from the one before
      std::uint32_t first_child = 0;
      std::uint32_t first_leaf = 0;
    };

    void build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth, NodeId inherited);

    unsigned top_bits_ = 0;
    std::vector<std::uint32_t> top_;  // a node, or a marked index of branches_
    std::vector<Branch> branches_;
    std::vector<NodeId> leaves_;
  };

  Trie v4_;
  Trie v6_;
};

}  // namespace lacuna::mapping
