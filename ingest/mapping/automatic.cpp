#include "ingest/mapping/automatic.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "core/error.hpp"
#include "ingest/mapping/mapping.hpp"

namespace lacuna::mapping {
namespace {

using namespace std::chrono_literals;
using wire::Address;

constexpr Duration admission_time = 1h;
// Prefixes are shortened until the busiest hold this share of the flows' ends. One end of most flows is some
// remote host, so a half is all that can be hoped for.
constexpr double least_coverage = 0.4;
constexpr std::array<std::pair<std::uint8_t, std::uint8_t>, 3> prefix_lengths{{{24, 48}, {16, 32}, {8, 16}}};

// An AS number is filed as an address that no masked one can equal.
constexpr std::uint64_t as_mark = ~std::uint64_t{0};

unsigned bits_for(Address address, const Choice& choice) {
  return address.is_v4() ? wire::v4_offset_bits + choice.v4_bits : choice.v6_bits;
}

Address key_of(Address address, std::uint32_t as_number, const Choice& choice) {
  return as_number != 0 ? Address{as_mark, as_number} : address.masked(bits_for(address, choice));
}

std::string name_of(Address key, const Choice& choice, const AsDatabase* names) {
  if (key.high == as_mark) return as_label(key.low, names);
  return to_string(wire::Prefix{key, static_cast<std::uint8_t>(bits_for(key, choice))});
}

Address key_named(std::string_view name) {
  if (const auto prefix = wire::parse_prefix(name)) return prefix->address;
  std::uint32_t number = 0;
  if (name.starts_with("AS")) std::from_chars(name.begin() + 2, name.end(), number);
  if (number == 0) throw Error("the saved automatic mapping is damaged");
  return {as_mark, number};
}

// Sets the choice's nodes, and returns their share of the flows' bytes.
double pick_busiest(std::span<const wire::Flow> flows, std::size_t node_limit, const AsDatabase* names,
                    Choice& choice) {
  std::unordered_map<Address, double, wire::AddressHash> bytes;
  for (const wire::Flow& flow : flows) {
    const double scaled = flow.bytes * flow.sampling_rate;
    bytes[key_of(flow.source, flow.source_as, choice)] += scaled;
    bytes[key_of(flow.destination, flow.destination_as, choice)] += scaled;
  }
  std::vector<std::pair<double, Address>> ranking;
  double total = 0;
  for (const auto& [key, sum] : bytes) {
    if (key.is_unspecified()) continue;
    ranking.emplace_back(-sum, key);
    total += sum;
  }
  const auto busiest = std::span(ranking).first(std::min(node_limit, ranking.size()));
  std::partial_sort(ranking.begin(), ranking.begin() + std::ssize(busiest), ranking.end());
  double covered = 0;
  choice.nodes.clear();
  for (const auto& [negated, key] : busiest) {
    choice.nodes.push_back(name_of(key, choice, names));
    covered -= negated;
  }
  return total > 0 ? covered / total : 1;
}

}  // namespace

Choice choose_nodes(std::span<const wire::Flow> flows, std::size_t node_limit, Timestamp now,
                    const AsDatabase* names) {
  Choice choice{.made = now};
  for (const auto& [v4_bits, v6_bits] : prefix_lengths) {
    choice.v4_bits = v4_bits;
    choice.v6_bits = v6_bits;
    if (pick_busiest(flows, node_limit, names, choice) >= least_coverage) break;
  }
  return choice;
}

AutomaticMapping::AutomaticMapping(const Choice& choice, std::size_t node_limit)
    : choice_{choice.made, choice.v4_bits, choice.v6_bits}, node_limit_(node_limit) {
  table_.intern(other_node_name);
  for (const std::string& name : choice.nodes) admit(key_named(name), name);
}

NodeId AutomaticMapping::admit(Address key, const std::string& name) {
  choice_.nodes.push_back(name);
  return nodes_[key] = table_.intern(name);
}

void AutomaticMapping::map(std::span<const wire::Flow> flows, std::span<Pair> pairs, Timestamp now,
                           const AsDatabase* names) {
  const bool admitting = now < choice_.made + admission_time;
  const auto node_of = [&](Address key) {
    if (const auto found = nodes_.find(key); found != nodes_.end()) return found->second;
    if (!admitting || nodes_.size() >= node_limit_ || key.is_unspecified()) return other_node;
    return admit(key, name_of(key, choice_, names));
  };
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const wire::Flow& flow = flows[index];
    const Address origin = key_of(flow.source, flow.source_as, choice_);
    const Address destination = key_of(flow.destination, flow.destination_as, choice_);
    const bool says_nothing = origin.is_unspecified() && destination.is_unspecified();
    pairs[index] = says_nothing ? unmapped : Pair{node_of(origin), node_of(destination)};
  }
}

}  // namespace lacuna::mapping
