#include "ingest/mapping/mapping.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ingest/mapping/fingerprint.hpp"

namespace lacuna::mapping {
namespace {

std::uint64_t fingerprint_of(Rules& rules) {
  Fingerprint mix;
  const NodeNames names = rules.nodes.names();
  for (const std::string& name : *names) mix.text(name);
  for (const Criterion criterion : rules.order) mix(criterion);
  for (const auto& [at, node] : rules.interfaces) mix(at.first.high, at.first.low, at.second, node);
  for (const auto* list : {&rules.prefixes, &rules.next_hops}) {
    mix(list->size());
    for (const auto& [prefix, node] : *list) mix(prefix.address.high, prefix.address.low, prefix.bits, node);
  }
  for (const auto& [number, node] : rules.as_numbers) mix(number, node);
  for (const auto& [exporter, node] : rules.exporters) mix(exporter.high, exporter.low, node);
  for (const auto& [at, node] : rules.by_name.interfaces)
    mix.text(at.second)(at.first.high, at.first.low, node);
  for (const DescriptionPattern& pattern : rules.by_name.patterns)
    mix.text(pattern.expression()).text(pattern.node());
  return mix.value;
}

std::vector<Criterion> criteria_in_use(const Rules& rules) {
  std::vector<Criterion> order = rules.order;
  if (rules.interfaces.empty() && rules.by_name.empty()) std::erase(order, Criterion::interface);
  if (rules.prefixes.empty()) std::erase(order, Criterion::prefix);
  if (rules.next_hops.empty()) std::erase(order, Criterion::next_hop);
  if (rules.as_numbers.empty()) std::erase(order, Criterion::as_number);
  if (rules.exporters.empty()) std::erase(order, Criterion::exporter);
  return order;
}

constexpr unsigned bit_of(Criterion criterion, bool is_set = true) {
  return static_cast<unsigned>(is_set) << static_cast<unsigned>(criterion);
}

Criteria fields_of(wire::Address exporter, const wire::Flow& flow) {
  const bool has_exporter = !exporter.is_unspecified();
  return bit_of(Criterion::interface, has_exporter && (flow.input_interface | flow.output_interface) != 0) |
         bit_of(Criterion::prefix, flow.has_addresses()) |
         bit_of(Criterion::next_hop, !flow.next_hop.is_unspecified()) |
         bit_of(Criterion::as_number, (flow.source_as | flow.destination_as) != 0) |
         bit_of(Criterion::exporter, has_exporter);
}

template <class Nodes, class Key>
NodeId look_up(const Nodes& nodes, const Key& key) {
  const auto found = nodes.find(key);
  return found == nodes.end() ? no_node : found->second;
}

template <class Item>
std::span<Item> take(std::span<Item>& items, std::size_t count) {
  return std::exchange(items, items.subspan(count)).first(count);
}

// Gathers searches of one table, so that they run together.
class Searches {
 public:
  explicit Searches(const PrefixTable& table) : table_(table) {}

  void decide(NodeId& end, const wire::Address& address) {
    if (end != no_node || (address.high | address.low) == 0) return;
    waiting_[count_++] = {&address, &end};
    if (count_ == waiting_.size()) finish();
  }
  void finish() { table_.find(std::span(waiting_).first(std::exchange(count_, 0))); }

 private:
  const PrefixTable& table_;
  std::array<Search, PrefixTable::searches_together> waiting_;
  std::size_t count_ = 0;
};

template <class Nodes, class Key>
void decide(NodeId Pair::* end, const Nodes& nodes, Key wire::Flow::* field,
            std::span<const wire::Flow> flows, std::span<Pair> pairs) {
  for (std::size_t index = 0; index < flows.size(); ++index) {
    if (pairs[index].*end == no_node) pairs[index].*end = look_up(nodes, flows[index].*field);
  }
}

}  // namespace

Mapping::Mapping(Rules rules)
    : nodes_(rules.nodes.names()),
      fingerprint_(fingerprint_of(rules)),
      order_(criteria_in_use(rules)),
      by_name_(std::move(rules.by_name)),
      prefixes_(std::make_shared<const PrefixTable>(std::move(rules.prefixes))),
      next_hops_(std::move(rules.next_hops)),
      as_numbers_(rules.as_numbers.begin(), rules.as_numbers.end()),
      exporters_(rules.exporters.begin(), rules.exporters.end()) {
  for (const Criterion criterion : order_) in_use_ |= bit_of(criterion);
  for (const auto& [interface, node] : rules.interfaces)
    interfaces_[interface.first][interface.second] = node;
}

Mapping Mapping::with_names(const InterfaceDirectory& directory, const NodeNames& earlier) const {
  Mapping named = *this;
  NodeTable nodes;
  for (const std::string& name : *(earlier ? earlier : nodes_)) nodes.intern(name);
  const auto node_of = [&](const wire::InterfaceName& entry) {
    const NodeId listed = look_up(by_name_.interfaces, std::pair(entry.exporter, entry.name));
    if (listed != no_node) return listed;
    for (const DescriptionPattern& pattern : by_name_.patterns) {
      const std::optional<std::string> name = pattern.node_of(entry.description);
      if (name && (nodes.size() < most_nodes || nodes.find(*name))) return nodes.intern(*name);
    }
    return no_node;
  };
  Fingerprint mix{fingerprint_};
  for (const auto& [interface, entry] : directory.entries()) {
    NodeByNumber& known = named.interfaces_[entry.exporter];
    const NodeId node = known.contains(entry.index) ? no_node : node_of(entry);
    if (node == no_node) continue;
    known[entry.index] = node;
    mix(entry.exporter.high, entry.exporter.low, entry.index, node);
  }
  named.nodes_ = nodes.names();
  for (const std::string& name : *named.nodes_) mix.text(name);
  named.fingerprint_ = mix.value;
  return named;
}

void Mapping::map(std::span<const Run> runs, std::span<const wire::Flow> flows, std::span<Pair> pairs) const {
  std::ranges::fill(pairs, unmapped);
  for (const Criterion criterion : order_) apply(criterion, runs, flows, pairs);
  std::size_t index = 0;
  for (const auto& [exporter, count] : runs) {
    for (const std::size_t end = index + count; index < end; ++index) {
      Pair& pair = pairs[index];
      // A flow that matched no rule either lies outside every node, or merely does not say.
      if (pair == unmapped && (fields_of(exporter, flows[index]) & in_use_).none()) continue;
      if (pair.origin == no_node) pair.origin = other_node;
      if (pair.destination == no_node) pair.destination = other_node;
    }
  }
}

std::optional<Criteria> Mapping::why_unmatched(wire::Address exporter, const wire::Flow& flow,
                                               Pair pair) const {
  const Criteria fields = fields_of(exporter, flow);
  const auto could_not_match = [&](NodeId end, Criterion of_other_end) {
    const Criteria rules = in_use_ & ~Criteria(bit_of(of_other_end));
    return end == other_node && rules.any() && (rules & fields).none();
  };
  const bool failed = pair == unmapped || pair == Pair{other_node, other_node} ||
                      could_not_match(pair.origin, Criterion::next_hop) ||
                      could_not_match(pair.destination, Criterion::exporter);
  return failed ? std::optional(in_use_ & ~fields) : std::nullopt;
}

void Mapping::apply(Criterion criterion, std::span<const Run> runs, std::span<const wire::Flow> flows,
                    std::span<Pair> pairs) const {
  using wire::Flow;
  switch (criterion) {
    case Criterion::interface:
      for (const auto& [exporter, count] : runs) {
        apply_interfaces(exporter, take(flows, count), take(pairs, count));
      }
      break;
    case Criterion::prefix: {
      Searches searches(*prefixes_);
      for (std::size_t index = 0; index < flows.size(); ++index) {
        searches.decide(pairs[index].origin, flows[index].source);
        searches.decide(pairs[index].destination, flows[index].destination);
      }
      return searches.finish();
    }
    case Criterion::next_hop: {
      Searches searches(next_hops_);
      for (std::size_t index = 0; index < flows.size(); ++index) {
        searches.decide(pairs[index].destination, flows[index].next_hop);
      }
      return searches.finish();
    }
    case Criterion::as_number:
      decide(&Pair::origin, as_numbers_, &Flow::source_as, flows, pairs);
      decide(&Pair::destination, as_numbers_, &Flow::destination_as, flows, pairs);
      break;
    case Criterion::exporter:
      for (const auto& [exporter, count] : runs) apply_exporter(exporter, take(pairs, count));
  }
}

void Mapping::apply_interfaces(wire::Address exporter, std::span<const wire::Flow> flows,
                               std::span<Pair> pairs) const {
  const auto found = interfaces_.find(exporter);
  if (found == interfaces_.end()) return;
  decide(&Pair::origin, found->second, &wire::Flow::input_interface, flows, pairs);
  decide(&Pair::destination, found->second, &wire::Flow::output_interface, flows, pairs);
}

void Mapping::apply_exporter(wire::Address exporter, std::span<Pair> pairs) const {
  const NodeId node = look_up(exporters_, exporter);
  for (Pair& pair : pairs) {
    if (pair.origin == no_node) pair.origin = node;
  }
}

}  // namespace lacuna::mapping
