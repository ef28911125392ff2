#include "alerts/root_cause/topology.hpp"

#include <algorithm>
#include <queue>
#include <ranges>

namespace lacuna::alerts {

namespace {

constexpr std::uint32_t unreachable = UINT32_MAX;
static_assert(max_routers * max_link_cost < unreachable);

using Position = std::pair<std::uint32_t, Topology::Router>;  // a distance, and who is at it

}  // namespace

Topology::Topology(std::span<const Link> links) : links_(links.begin(), links.end()) {
  std::uint32_t arc = 0;
  for (const Link& link : links_) {
    const Router one = intern(link.one_end);
    const Router other = intern(link.other_end);
    hops_[one].push_back({arc++, other});
    hops_[other].push_back({arc++, one});
  }
  distances_.resize(names_.size());
}

Topology::Router Topology::intern(const std::string& name) {
  const auto [entry, is_new] = routers_.try_emplace(name, static_cast<Router>(names_.size()));
  if (is_new) {
    names_.push_back(name);
    hops_.emplace_back();
  }
  return entry->second;
}

std::optional<Topology::Router> Topology::find(const std::string& name) const {
  const auto found = routers_.find(name);
  return found == routers_.end() ? std::nullopt : std::optional(found->second);
}

const std::vector<std::uint32_t>& Topology::distances_to(Router destination) {
  std::vector<std::uint32_t>& distances = distances_[destination];
  if (!distances.empty()) return distances;
  distances.assign(names_.size(), unreachable);
  distances[destination] = 0;
  std::priority_queue<Position, std::vector<Position>, std::greater<>> nearest;
  nearest.emplace(0, destination);
  while (!nearest.empty()) {
    const auto [distance, router] = nearest.top();
    nearest.pop();
    if (distance > distances[router]) continue;
    for (const Hop hop : hops_[router]) {
      const std::uint32_t further = distance + links_[hop.arc / 2].cost;
      if (further >= distances[hop.to]) continue;
      distances[hop.to] = further;
      nearest.emplace(further, hop.to);
    }
  }
  return distances;
}

void Topology::route(const Demands& demands, Router destination,
                     const std::function<void(Hop, float)>& carry) {
  const std::vector<std::uint32_t>& distances = distances_to(destination);
  // Farthest first, so that a router has all its traffic before it passes any on.
  std::map<Position, float, std::greater<>> waiting;
  for (const auto& [origin, amount] : demands) {
    if (distances[origin] != unreachable) waiting[{distances[origin], origin}] += amount;
  }
  while (!waiting.empty()) {
    const auto here = waiting.extract(waiting.begin());
    const auto is_best = [&](Hop hop) {
      return distances[hop.to] + links_[hop.arc / 2].cost == here.key().first;
    };
    const std::vector<Hop>& hops = hops_[here.key().second];
    const auto ways = static_cast<float>(std::ranges::count_if(hops, is_best));
    for (const Hop hop : hops | std::views::filter(is_best)) {
      carry(hop, here.mapped() / ways);
      waiting[{distances[hop.to], hop.to}] += here.mapped() / ways;
    }
  }
}

}  // namespace lacuna::alerts
