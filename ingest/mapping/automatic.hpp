// The mapping for those who have configured none: the busiest autonomous systems, and for ends that have no
// AS number, the busiest prefixes. A node, once picked, stays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/node.hpp"
#include "core/time.hpp"
#include "ingest/mapping/as_database.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::mapping {

// The nodes that were chosen. Nothing else has to be kept across a restart.
struct Choice {
  Timestamp made;
  std::uint8_t v4_bits = 24;
  std::uint8_t v6_bits = 48;
  std::vector<std::string> nodes;  // AS64496, AS64497 Example, 192.0.2.0/24

  bool operator==(const Choice&) const = default;
};

// Here and below, `names` may be null.
Choice choose_nodes(std::span<const wire::Flow> flows, std::size_t node_limit, Timestamp now,
                    const AsDatabase* names = nullptr);

class AutomaticMapping {
 public:
  // Throws Error if a node's name is neither an AS number nor a prefix.
  AutomaticMapping(const Choice& choice, std::size_t node_limit);

  // Gives each flow its pair, or `unmapped`. For an hour after the choice, and while there is room, what has
  // not been seen before becomes a node. Later it stays in `other`, whose history a new node would break.
  void map(std::span<const wire::Flow> flows, std::span<Pair> pairs, Timestamp now,
           const AsDatabase* names = nullptr);

  const Choice& choice() const { return choice_; }
  NodeNames nodes() { return table_.names(); }

 private:
  NodeId admit(wire::Address key, const std::string& name);

  Choice choice_;
  std::size_t node_limit_;
  NodeTable table_;
  std::unordered_map<wire::Address, NodeId, wire::AddressHash> nodes_;
};

}  // namespace lacuna::mapping
