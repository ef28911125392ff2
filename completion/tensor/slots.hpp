// Gives each node and each pair a slot for as long as it is measured, and reuses the slots of those that
// left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "core/forecast.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// Cells beyond these limits are left out and counted. Options may lower the second.
inline constexpr std::size_t max_nodes = 65'535;
inline constexpr std::size_t max_pairs = 4'000'000;

// A pair of node slots, which orders as the pair does. The last number, which no slot has, stands for
// any_node.
using PairKey = std::uint32_t;

constexpr PairKey key_of(Pair pair) {
  return static_cast<PairKey>(index_of(pair.origin) << 16U | (index_of(pair.destination) & max_nodes));
}
constexpr Pair pair_of(PairKey key) {
  const auto node = [](std::uint32_t number) { return number == max_nodes ? any_node : NodeId{number}; };
  return {node(key >> 16U), node(key & max_nodes)};
}

inline constexpr BinIndex never_seen{INT64_MIN};

inline constexpr auto is_total = [](const Cell& cell) { return cell.pair.is_total(); };

// Moves the measured totals out of a bin's cells.
std::vector<Cell> take_totals(std::vector<Cell>& cells);

class NodeSlots {
 public:
  // Cells of a bin, put between slots, in ascending order, with slots given to new nodes. Values that are
  // negative or not finite count as missing. An earlier result may be handed back as `room`, which saves one
  // core from clearing a new one.
  std::vector<Cell> admit(const ClosedBin& bin, std::span<const Cell> cells, const Workers& workers = {},
                          std::vector<Cell> room = {});

  // The slot of a node that was measured in this bin, or any_node if there is no room.
  NodeId admit(const std::string& name, BinIndex bin);

  // Frees, and returns, the slots of nodes that were last measured before this bin.
  std::vector<NodeId> retire_before(BinIndex bin);

  // The next retire_before() frees a node's slot, unless it is measured first.
  void expire(NodeId slot) { nodes_[index_of(slot)].last_seen = never_seen; }

  // No other node may have that name.
  void rename(NodeId slot, const std::string& name);

  BinIndex last_seen(NodeId slot) const { return nodes_[index_of(slot)].last_seen; }

  std::optional<NodeId> find(const std::string& name) const;
  std::vector<BinIndex> first_seen() const;  // by slot
  std::size_t size() const { return nodes_.size(); }

  // By slot. A free slot keeps its last name.
  NodeNames names();

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(nodes_, slots_, free_);
    names_.reset();
  }

 private:
  struct Node {
    std::string name;
    BinIndex first_seen{};
    BinIndex last_seen{};

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(name, first_seen, last_seen);
    }
  };

  NodeId seen(NodeId slot, BinIndex bin);

  std::vector<Node> nodes_;
  std::map<std::string, NodeId> slots_;
  std::vector<NodeId> free_;
  NodeNames names_;
};

class PairSlots {
 public:
  struct Known {
    PairKey key = 0;
    std::uint32_t slot = 0;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(key, slot);
    }
  };

  explicit PairSlots(std::size_t limit = max_pairs) : limit_(limit) {}

  // The slot of each cell, or no_slot if there is no room. Cells are in ascending order.
  std::vector<std::uint32_t> admit(std::span<const Cell> cells, BinIndex bin, const Workers& workers = {});

  // Frees, and returns, the slots of pairs that were last measured before this bin. No bin before `newest` is
  // admitted afterwards.
  std::vector<std::uint32_t> retire_before(BinIndex bin, BinIndex newest);

  // The next retire_before() frees this slot.
  void expire(std::uint32_t slot) {
    last_seen_[slot] = never_seen;
    none_before_.reset();
  }

  std::span<const Known> known() const { return known_; }  // ascending by key
  std::size_t capacity() const { return last_seen_.size(); }
  bool is_full() const { return known_.size() >= limit_; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(known_, last_seen_, free_);
  }

 private:
  std::uint32_t take_slot();

  std::size_t limit_;
  std::vector<Known> known_;
  std::vector<BinIndex> last_seen_;      // by slot
  std::optional<BinIndex> none_before_;  // no pair was last seen before this
  std::vector<std::uint32_t> free_;
};

}  // namespace lacuna::completion
