// Finds the host, the two groups of hosts or the whole network whose fault best explains the bad pairs.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/incident.hpp"
#include "core/node.hpp"

namespace lacuna::alerts {

// The pairs from some hosts to some others, and their reverses. Every fault has this form.
struct Reach {
  // Of a scope, among this many nodes.
  Reach(Pair scope, std::size_t nodes);

  bool leads_out(Pair pair) const {
    return sides[0][index_of(pair.origin)] != 0 && sides[1][index_of(pair.destination)] != 0;
  }
  bool has(Pair pair) const { return leads_out(pair) || leads_out({pair.destination, pair.origin}); }

  std::array<std::vector<std::uint8_t>, 2> sides;  // by node: 1 if it is on that side
};

// A pair that was probed lately, and what it says for a fault that reaches it, in nats.
struct PairSupport {
  Pair pair;
  float support = 0;
};

struct Fault {
  IncidentKind kind = IncidentKind::network_wide;
  Pair scope = whole_network;  // between groups, the pair that shows it best
  Reach reach;
  float evidence = 0;  // in nats, less what chance gives for having chosen this fault among all
};

// Groups are looked for only where they could have the evidence that is `needed`.
Fault likeliest_fault(std::span<const PairSupport> pairs, std::size_t nodes, float needed);

// For each host, the support of its pairs with the other side, if it were on this one: out of the first side
// alone, or both ways.
std::vector<float> support_for_joining(const Reach& reach, std::size_t side,
                                       std::span<const PairSupport> pairs, bool both_ways);

// The support of the pairs that lead out of the first side, and of the others in reach.
std::array<float, 2> support_by_direction(const Reach& reach, std::span<const PairSupport> pairs);

}  // namespace lacuna::alerts
