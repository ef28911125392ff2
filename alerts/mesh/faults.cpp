#include "alerts/mesh/faults.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lacuna::alerts {

namespace {

constexpr struct FaultTuning {
  // A host is put in a group for this many nats, and each side is chosen again this many times.
  float joining_support = 2.5F;
  int rounds = 3;
  // This many hosts may fail at once and be told apart. More are a group.
  std::ptrdiff_t most_lone_hosts = 2;
} fault_tuning;

// A fault may be in either direction, or both.
float either_way(float out, float back) {
  return std::max({out, back, out + back});
}

// The logarithm of the number of ways to choose such a side, by the entropy of its share of the hosts.
float cost_of(std::span<const std::uint8_t> side) {
  const auto nodes = static_cast<float>(side.size());
  const auto part = [&](float hosts) { return hosts > 0 ? hosts * std::log(nodes / hosts) : 0; };
  const auto chosen = static_cast<float>(std::ranges::count(side, 1));
  return part(chosen) + part(nodes - chosen);
}

// Begins with one pair, and chooses each side in turn to suit the other.
Fault groups_around(Pair seed, std::span<const PairSupport> pairs, std::size_t nodes) {
  Fault fault{.kind = IncidentKind::between_groups, .scope = seed, .reach = {seed, nodes}};
  std::array<float, 2> support{};
  for (int round = 0; round < fault_tuning.rounds; ++round) {
    for (const std::size_t side : {0U, 1U}) {
      std::ranges::transform(support_for_joining(fault.reach, side, pairs, support[1] >= 0),
                             fault.reach.sides[side].begin(),
                             [](float joining) { return joining > fault_tuning.joining_support; });
    }
    support = support_by_direction(fault.reach, pairs);
  }
  fault.evidence =
      either_way(support[0], support[1]) - cost_of(fault.reach.sides[0]) - cost_of(fault.reach.sides[1]);
  float strongest = 0;
  for (const auto [pair, own] : pairs) {
    if (own <= strongest || !fault.reach.has(pair)) continue;
    strongest = own;
    fault.scope = pair;
  }
  return fault;
}

// Whether two groups are only a pair, or one of them is a few hosts whose own faults explain as much.
bool has_simpler_cause(const Fault& groups, std::span<const float> host_support) {
  const auto is_lone = [](const auto& side) { return std::ranges::count(side, 1) == 1; };
  const auto explains = [&](const std::vector<std::uint8_t>& side) {
    const float support = std::inner_product(side.begin(), side.end(), host_support.begin(), 0.F);
    return std::ranges::count(side, 1) <= fault_tuning.most_lone_hosts && support >= groups.evidence;
  };
  return std::ranges::all_of(groups.reach.sides, is_lone) ||
         std::ranges::any_of(groups.reach.sides, explains);
}

}  // namespace

Reach::Reach(Pair scope, std::size_t nodes) {
  for (const auto& [side, node] :
       {std::pair{&sides.front(), scope.origin}, {&sides.back(), scope.destination}}) {
    side->assign(nodes, node == any_node ? 1 : 0);
    if (node != any_node) side->at(index_of(node)) = 1;
  }
}

Fault likeliest_fault(std::span<const PairSupport> pairs, std::size_t nodes, float needed) {
  Fault best{.reach = {whole_network, nodes}};
  std::vector<float> out(nodes);
  std::vector<float> in(nodes);
  std::vector<float> bad(nodes);  // the support of a host's bad pairs alone
  float all_bad = 0;
  for (const auto [pair, support] : pairs) {
    best.evidence += support;
    out[index_of(pair.origin)] += support;
    in[index_of(pair.destination)] += support;
    if (support <= fault_tuning.joining_support) continue;
    all_bad += support;
    for (const NodeId host : {pair.origin, pair.destination}) bad[index_of(host)] += support;
  }
  const auto consider = [&](Fault fault) {
    if (fault.evidence > best.evidence) best = std::move(fault);
  };

  std::vector<float> hosts(nodes);
  std::ranges::transform(out, in, hosts.begin(), either_way);
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(hosts) - hosts.begin());
  const NodeId host{static_cast<std::uint32_t>(worst)};
  const Pair scope = out[worst] > 0 ? Pair{host, any_node} : Pair{any_node, host};
  consider({IncidentKind::host, scope, {scope, nodes}, hosts[worst] - std::log(static_cast<float>(nodes))});
  if (all_bad < needed) return best;

  const Pair seed =
      std::ranges::max(pairs, {}, [&](const PairSupport& one) {
        return one.support * bad[index_of(one.pair.origin)] * bad[index_of(one.pair.destination)];
      }).pair;
  Fault groups = groups_around(seed, pairs, nodes);
  if (!has_simpler_cause(groups, hosts)) consider(std::move(groups));
  return best;
}

std::vector<float> support_for_joining(const Reach& reach, std::size_t side,
                                       std::span<const PairSupport> pairs, bool both_ways) {
  const std::vector<std::uint8_t>& other = reach.sides[1 - side];
  std::vector<float> joining(other.size());
  for (const auto [pair, support] : pairs) {
    const std::array ends{index_of(pair.origin), index_of(pair.destination)};
    if (other[ends[1 - side]] != 0) joining[ends[side]] += support;
    if (both_ways && other[ends[side]] != 0) joining[ends[1 - side]] += support;
  }
  return joining;
}

std::array<float, 2> support_by_direction(const Reach& reach, std::span<const PairSupport> pairs) {
  std::array<float, 2> sums{};
  for (const auto [pair, support] : pairs) {
    if (reach.has(pair)) sums[reach.leads_out(pair) ? 0 : 1] += support;
  }
  return sums;
}

}  // namespace lacuna::alerts
