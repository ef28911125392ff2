#include "alerts/root_cause/causes.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::alerts {

namespace {

enum Way : std::uint8_t { outward, inward, both_ways };

}  // namespace

Causes::Causes(NodeNames nodes, Topology& topology)
    : nodes_(std::move(nodes)),
      topology_(topology),
      first_router_(ways * nodes_->size()),
      first_link_(first_router_ + topology.routers().size()) {
  for (const std::string& name : *nodes_) routers_.push_back(topology.find(name));
}

Suspect Causes::suspect(std::size_t cause) const {
  if (is_link(cause)) return {SuspectKind::link, topology_.links()[(cause - first_link_) / ways].name};
  return {SuspectKind::node,
          cause < first_router_ ? (*nodes_)[cause / ways] : topology_.routers()[cause - first_router_]};
}

template <typename Add>
void Causes::add_ends(Pair pair, float amount, const Add& add) const {
  add(ways * index_of(pair.origin) + outward, amount);
  add(ways * index_of(pair.origin) + both_ways, amount);
  add(ways * index_of(pair.destination) + inward, amount);
  if (pair.destination != pair.origin) add(ways * index_of(pair.destination) + both_ways, amount);
}

template <typename Add>
void Causes::add_routes(const Topology::Demands& demands, Topology::Router destination,
                        const Add& add) const {
  for (const auto& [origin, amount] : demands) add(first_router_ + origin, amount);
  topology_.route(demands, destination, [&](Topology::Hop hop, float amount) {
    add(first_router_ + hop.to, amount);
    add(first_link_ + ways * (hop.arc / 2) + hop.arc % 2, amount);
    add(first_link_ + ways * (hop.arc / 2) + both_ways, amount);
  });
}

void Causes::append(Pair pair, std::vector<kernels::Target>& causes) const {
  const std::ptrdiff_t first = std::ssize(causes);
  const auto add = [&](std::size_t cause, float share) {
    const auto place =
        std::ranges::lower_bound(causes.begin() + first, causes.end(), cause, {}, &kernels::Target::vertex);
    if (place != causes.end() && place->vertex == cause) {
      place->weight += share;
    } else {
      causes.insert(place, {static_cast<std::uint32_t>(cause), share});
    }
  };
  add_ends(pair, 1, add);
  const auto origin = routers_[index_of(pair.origin)];
  const auto destination = routers_[index_of(pair.destination)];
  if (origin && destination) add_routes({{*origin, 1}}, *destination, add);
}

std::vector<float> Causes::loads(std::span<const Amount> pairs) const {
  std::vector<float> loads(size());
  const auto add = [&](std::size_t cause, float amount) { loads[cause] += amount; };
  std::vector<Topology::Demands> demands(topology_.routers().size());
  for (const auto [pair, amount] : pairs) {
    add_ends(pair, amount, add);
    const auto origin = routers_[index_of(pair.origin)];
    const auto destination = routers_[index_of(pair.destination)];
    if (origin && destination) demands[*destination].emplace_back(*origin, amount);
  }
  for (Topology::Router destination = 0; destination < demands.size(); ++destination) {
    if (!demands[destination].empty()) add_routes(demands[destination], destination, add);
  }
  return loads;
}

}  // namespace lacuna::alerts
