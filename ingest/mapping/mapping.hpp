#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/node.hpp"
#include "ingest/mapping/prefix_table.hpp"
#include "ingest/mapping/rules.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::mapping {

// This is the pair of a flow that has none of the fields that the mapping uses.
inline constexpr Pair unmapped{no_node, no_node};

// So many flows in a row are from this exporter.
struct Run {
  wire::Address exporter;
  std::size_t flows = 0;
};

// Rules, made fast to search. It never changes, so threads may share it.
class Mapping {
 public:
  explicit Mapping(Rules rules);

  const NodeNames& nodes() const { return nodes_; }

  // The same rules and nodes give the same fingerprint on every machine.
  std::uint64_t fingerprint() const { return fingerprint_; }

  // Begins to fetch what map() will need for this flow.
  [[gnu::always_inline]] void prefetch(const wire::Flow& flow) const {
    prefixes_.prefetch(flow.source);
    prefixes_.prefetch(flow.destination);
  }

  // Gives each flow its pair, or `unmapped`.
  void map(std::span<const Run> runs, std::span<const wire::Flow> flows, std::span<Pair> pairs) const;

 private:
  using NodeByNumber = std::unordered_map<std::uint32_t, NodeId>;

  void apply(Criterion criterion, std::span<const Run> runs, std::span<const wire::Flow> flows,
             std::span<Pair> pairs) const;
  void apply_interfaces(wire::Address exporter, std::span<const wire::Flow> flows,
                        std::span<Pair> pairs) const;
  void apply_exporter(wire::Address exporter, std::span<Pair> pairs) const;
  bool has_mapped_field(const wire::Flow& flow) const;

  NodeNames nodes_;
  std::uint64_t fingerprint_;
  std::vector<Criterion> order_;  // only those that have rules
  std::unordered_map<wire::Address, NodeByNumber, wire::AddressHash> interfaces_;
  PrefixTable prefixes_;
  PrefixTable next_hops_;
  NodeByNumber as_numbers_;
  std::unordered_map<wire::Address, NodeId, wire::AddressHash> exporters_;
};

}  // namespace lacuna::mapping
