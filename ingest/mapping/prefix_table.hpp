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

// With no default values, since arrays of these are made for every datagram.
struct Search {
  const wire::Address* address;
  NodeId* node;  // where the answer goes
};

class PrefixTable {
 public:
  // Of two rules for one prefix, the later wins.
  explicit PrefixTable(std::vector<PrefixRule> rules = {});

  // Searches go down a level at a time, all together, so that they wait for memory together.
  void find(std::span<const Search> searches) const;

 private:
  struct Branch {
    std::uint64_t children = 0;     // the slots that branch again
    std::uint64_t leaf_starts = 0;  // of the others, those whose node differs from the one before
    std::uint32_t first_child = 0;
    std::uint32_t first_leaf = 0;
  };

  // Prefixes and addresses begin at the highest bit, whatever their family.
  std::vector<std::uint32_t> build_top(std::span<const PrefixRule> sorted);
  void build_branch(std::size_t index, std::span<const PrefixRule> rules, unsigned depth, NodeId inherited);
  void find_together(std::span<const Search> searches) const;

  unsigned top_bits_;
  std::vector<std::uint32_t> v4_top_;  // a node, or a marked index of branches_
  std::vector<std::uint32_t> v6_top_;
  std::vector<Branch> branches_;
  std::vector<NodeId> leaves_;
};

}  // namespace lacuna::mapping
