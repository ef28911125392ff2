#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lacuna {

// A position in the NodeNames that travel with it.
enum class NodeId : std::uint32_t {};

// Stands for all origins or all destinations.
inline constexpr NodeId any_node{std::numeric_limits<std::uint32_t>::max()};
inline constexpr std::string_view any_node_name = "*";

constexpr std::size_t index_of(NodeId node) {
  return static_cast<std::size_t>(node);
}

struct Pair {
  NodeId origin{};
  NodeId destination{};

  // Orders as the pair does.
  constexpr std::uint64_t key() const {
    return std::uint64_t{index_of(origin)} << 32U | index_of(destination);
  }
  constexpr bool is_total() const { return origin == any_node || destination == any_node; }

  auto operator<=>(const Pair&) const = default;
};

// A scope is a pair that may have any_node at one end or both.
inline constexpr Pair whole_network{any_node, any_node};

// The totals that a pair is part of: all from its origin, and all to its destination.
constexpr Pair out_of(Pair pair) {
  return {pair.origin, any_node};
}
constexpr Pair into(Pair pair) {
  return {any_node, pair.destination};
}

constexpr bool covers(Pair scope, Pair inner) {
  return (scope.origin == any_node || scope.origin == inner.origin) &&
         (scope.destination == any_node || scope.destination == inner.destination);
}

// Totals are numbered: the network, then each node's traffic out and in.
constexpr std::size_t total_count(std::size_t nodes) {
  return 2 * nodes + 1;
}
constexpr std::size_t total_index(Pair scope) {
  if (scope.origin != any_node) return 2 * index_of(scope.origin) + 1;
  return scope.destination == any_node ? 0 : 2 * index_of(scope.destination) + 2;
}
constexpr Pair total_scope(std::size_t index) {
  if (index == 0) return whole_network;
  const NodeId node{static_cast<std::uint32_t>((index - 1) / 2)};
  return index % 2 == 1 ? Pair{node, any_node} : Pair{any_node, node};
}
constexpr std::array<std::size_t, 3> totals_of(Pair pair) {
  return {0, total_index(out_of(pair)), total_index(into(pair))};
}

constexpr Pair reverse_of(Pair pair) {
  return {pair.destination, pair.origin};
}

// The pair under other numbers for its nodes, which are given by their present ones.
inline Pair renumbered(Pair pair, std::span<const NodeId> numbers) {
  const auto number = [&](NodeId node) { return node == any_node ? any_node : numbers[index_of(node)]; };
  return {number(pair.origin), number(pair.destination)};
}

// The same where a node that has no other number has any_node. Empty for a pair with such a node.
inline std::optional<Pair> renumbered_if_known(Pair pair, std::span<const NodeId> numbers) {
  const Pair other = renumbered(pair, numbers);
  const bool is_known = (other.origin == any_node) == (pair.origin == any_node) &&
                        (other.destination == any_node) == (pair.destination == any_node);
  return is_known ? std::optional(other) : std::nullopt;
}

struct PairHash {
  std::size_t operator()(Pair pair) const noexcept {
    const std::uint64_t mixed = pair.key() * 0x9e3779b97f4a7c15ULL;
    return mixed ^ (mixed >> 32U);
  }
};

// An unchanging list of names, shared between bins and threads. A list that changes is a new list.
using NodeNames = std::shared_ptr<const std::vector<std::string>>;

inline std::string_view name_of(const NodeNames& names, NodeId node) {
  return node == any_node ? any_node_name : std::string_view(names->at(index_of(node)));
}

// Numbers names in the order in which they are first seen.
class NodeTable {
 public:
  // Both give any_node for its name.
  NodeId intern(std::string_view name);
  std::optional<NodeId> find(std::string_view name) const;
  std::size_t size() const { return list_.size(); }

  // The same pointer until a name is added.
  NodeNames names();

 private:
  struct NameHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view name) const noexcept {
      return std::hash<std::string_view>{}(name);
    }
  };

  std::vector<std::string> list_;
  std::unordered_map<std::string, NodeId, NameHash, std::equal_to<>> ids_;
  NodeNames shared_;
};

}  // namespace lacuna
