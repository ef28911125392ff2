// The things that can fail, and which of them each pair depends on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "alerts/root_cause/topology.hpp"
#include "core/incident.hpp"
#include "core/node.hpp"
#include "kernels/pagerank.hpp"

namespace lacuna::alerts {

// A suspect can fail in several ways, and each is a cause with a number. A node's traffic can go wrong
// outward, inward or both ways; so can a link's; and a router can take with it all that passes through.
class Causes {
 public:
  Causes(NodeNames nodes, Topology& topology);

  std::size_t size() const { return first_link_ + ways * topology_.links().size(); }
  bool is_link(std::size_t cause) const { return cause >= first_link_; }
  bool is_on_route(std::size_t cause) const { return cause >= first_router_; }
  Suspect suspect(std::size_t cause) const;

  // Appends a pair's causes, each once, weighted by the share of its traffic that depends on it.
  void append(Pair pair, std::vector<kernels::Target>& causes) const;

  struct Amount {
    Pair pair;
    float amount = 0;
  };

  // By cause, the sum of those shares over many pairs.
  std::vector<float> loads(std::span<const Amount> pairs) const;

 private:
  static constexpr std::size_t ways = 3;

  template <typename Add>
  void add_ends(Pair pair, float amount, const Add& add) const;
  template <typename Add>
  void add_routes(const Topology::Demands& demands, Topology::Router destination, const Add& add) const;

  NodeNames nodes_;
  Topology& topology_;
  std::vector<std::optional<Topology::Router>> routers_;  // by node
  std::size_t first_router_;
  std::size_t first_link_;
};

}  // namespace lacuna::alerts
