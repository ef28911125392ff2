#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/node.hpp"
#include "ingest/mapping/interface_directory.hpp"
#include "ingest/mapping/prefix_table.hpp"
#include "ingest/mapping/rules.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::mapping {

// This is the pair of a flow that has none of the fields that the mapping uses.
inline constexpr Pair unmapped{no_node, no_node};

using Criteria = std::bitset<criterion_count>;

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

  // The mapping that its rules by name come to for these interfaces. The nodes of `earlier`, if given, keep
  // their numbers.
  Mapping with_names(const InterfaceDirectory& directory, const NodeNames& earlier = nullptr) const;
  bool needs_names() const { return !by_name_.empty(); }

  // The same rules and nodes give the same fingerprint on every machine.
  std::uint64_t fingerprint() const { return fingerprint_; }

  // Begins to fetch what map() will need for this flow.
  [[gnu::always_inline]] void prefetch(const wire::Flow& flow) const {
    prefixes_->prefetch(flow.source);
    prefixes_->prefetch(flow.destination);
  }

  // Gives each flow its pair, or `unmapped`.
  void map(std::span<const Run> runs, std::span<const wire::Flow> flows, std::span<Pair> pairs) const;

  // Empty if the rules did for this flow what they are meant to. Otherwise neither of its ends matched one,
  // or an end could not have, and these are the criteria in use for which it has no field.
  std::optional<Criteria> why_unmatched(wire::Address exporter, const wire::Flow& flow, Pair pair) const;

 private:
  using NodeByNumber = std::unordered_map<std::uint32_t, NodeId>;

  void apply(Criterion criterion, std::span<const Run> runs, std::span<const wire::Flow> flows,
             std::span<Pair> pairs) const;
  void apply_interfaces(wire::Address exporter, std::span<const wire::Flow> flows,
                        std::span<Pair> pairs) const;
  void apply_exporter(wire::Address exporter, std::span<Pair> pairs) const;

  NodeNames nodes_;
  std::uint64_t fingerprint_;
  std::vector<Criterion> order_;  // only those that have rules
  Criteria in_use_;
  std::unordered_map<wire::Address, NodeByNumber, wire::AddressHash> interfaces_;
  NameRules by_name_;
  std::shared_ptr<const PrefixTable> prefixes_;
  PrefixTable next_hops_;
  NodeByNumber as_numbers_;
  std::unordered_map<wire::Address, NodeId, wire::AddressHash> exporters_;
};

}  // namespace lacuna::mapping
