// What the operator says about which node each end of a flow belongs to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/node.hpp"
#include "ingest/mapping/description_pattern.hpp"
#include "ingest/mapping/prefix_table.hpp"
#include "ingest/wire/address.hpp"

namespace lacuna::mapping {

// Where an end that matches no rule goes. It is the first node of every mapping.
inline constexpr NodeId other_node{0};
inline constexpr std::string_view other_node_name = "other";

inline constexpr std::size_t most_nodes = index_of(no_node);
inline constexpr std::size_t most_name_bytes = 256;
inline constexpr std::size_t most_prefixes = 4'000'000;

enum class Criterion : std::uint8_t {
  interface,  // input for the origin, output for the destination
  prefix,
  next_hop,  // the destination only
  as_number,
  exporter,  // the origin only
};

inline constexpr std::size_t criterion_count = 5;

using Interface = std::pair<wire::Address, std::uint32_t>;  // an exporter and an ifIndex

// Those that need an interface's name or description. A rule by ifIndex goes before them.
struct NameRules {
  std::map<std::pair<wire::Address, std::string>, NodeId> interfaces;  // by exporter and name
  std::vector<DescriptionPattern> patterns;                            // the first that matches decides

  bool empty() const { return interfaces.empty() && patterns.empty(); }
};

struct Rules {
  Rules() { nodes.intern(other_node_name); }

  // Adds the node if it is new. Throws Error for a name that no node can have, and past the limit.
  NodeId node_named(std::string_view name);

  NodeTable nodes;
  // For each end, the first of these that has a matching rule decides.
  std::vector<Criterion> order{Criterion::interface, Criterion::prefix, Criterion::next_hop,
                               Criterion::as_number, Criterion::exporter};
  std::map<Interface, NodeId> interfaces;
  NameRules by_name;
  std::vector<PrefixRule> prefixes;  // of two rules for one prefix, the later wins
  std::vector<PrefixRule> next_hops;
  std::map<std::uint32_t, NodeId> as_numbers;
  std::map<wire::Address, NodeId> exporters;
};

}  // namespace lacuna::mapping
