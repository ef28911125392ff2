#include "alerts/correlation_kin.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <vector>

namespace lacuna::alerts {

namespace {

// The other pairs of an echo have moved by less than this share of what the incident's have.
constexpr float echo_share = 0.25F;
// A node and its reverse, or a shift and its partner, take two claims without any joining.
constexpr std::size_t most_unjoined_claims = 2;
// The share of the pairs from its origins to its destinations that a block has seen go wrong. A few failed
// nodes touch every origin and destination, but leave most pairs well.
constexpr float least_block_density = 1 / 3.F;

float departure_of(const Member& member, int direction) {
  return static_cast<float>(direction) * log_ratio(member.observed, member.expected);
}

// Half of the members' typical departure, in a mean that leaves the well ones little say.
float least_wrong_departure(std::span<const Member> members, int direction) {
  float sum = 1e-30F;
  float squares = 0;
  for (const Member& member : members) {
    const float departure = std::max(departure_of(member, direction), 0.F);
    sum += departure;
    squares += departure * departure;
  }
  return squares / sum / 2;
}

std::vector<Pair> wrong_pairs(std::span<const Member> members, int direction, float least_departure) {
  std::vector<Pair> pairs;
  for (const Member& member : members) {
    if (departure_of(member, direction) > least_departure) pairs.push_back(member.pair);
  }
  return pairs;
}

// The nodes that are at this end of more than one of the pairs.
std::set<NodeId> repeated_ends(std::span<const Pair> pairs, NodeId Pair::* end) {
  std::set<NodeId> seen;
  std::set<NodeId> repeated;
  for (const Pair pair : pairs) {
    if (!seen.insert(pair.*end).second) repeated.insert(pair.*end);
  }
  return repeated;
}

bool lies_in_block(std::span<const Member> members, std::span<const Member> block, int direction) {
  const float least_departure = least_wrong_departure(block, direction);
  const std::vector<Pair> known = wrong_pairs(block, direction, least_departure);
  const std::set<NodeId> origins = repeated_ends(known, &Pair::origin);
  const std::set<NodeId> destinations = repeated_ends(known, &Pair::destination);
  const auto inside = [&](std::span<const Pair> pairs) {
    return static_cast<float>(std::ranges::count_if(pairs, [&](Pair pair) {
      return origins.contains(pair.origin) && destinations.contains(pair.destination);
    }));
  };
  const std::vector<Pair> found = wrong_pairs(members, direction, least_departure);
  return inside(known) >= least_block_density * static_cast<float>(origins.size() * destinations.size()) &&
         2 * inside(found) > static_cast<float>(found.size());
}

bool has(const Case& open, Pair pair) {
  return std::ranges::binary_search(open.members, pair, {}, &Member::pair);
}

bool is_alike(const Case& open, const Finding& finding) {
  return open.claims.front().direction == finding.claims.front().direction;
}

}  // namespace

bool is_joined(std::span<const Claim> claims) {
  return claims.size() > most_unjoined_claims;
}

bool echoes(const Case& open, const Finding& finding) {
  if (!is_joined(open.claims) || !is_alike(open, finding)) return false;
  if (finding.scope == whole_network || std::ranges::any_of(open.claims, [&](const Claim& claim) {
        return covers(claim.scope, finding.scope);
      })) {
    return false;
  }
  struct Mean {
    float sum = 0;
    float count = 0;
  };
  Mean inside;
  Mean outside;
  for (const Member& member : finding.members) {
    if (!covers(finding.scope, member.pair)) continue;
    Mean& mean = has(open, member.pair) ? inside : outside;
    mean.sum += departure_of(member, member.direction);
    ++mean.count;
  }
  return inside.count > 1 && inside.sum > 0 &&
         outside.sum * inside.count <= echo_share * inside.sum * outside.count;
}

bool shares_block(const Case& open, const Finding& finding) {
  const int direction = open.claims.front().direction;
  return is_alike(open, finding) && finding.scope != whole_network &&
         ((is_joined(open.claims) && lies_in_block(finding.members, open.members, direction)) ||
          (is_joined(finding.claims) && lies_in_block(open.members, finding.members, direction)));
}

bool shares_culprit(const Case& open, const Finding& finding, const Accusation& accusation) {
  if (open.incident.suspects.empty() || !is_alike(open, finding)) return false;
  const Suspect& first = open.incident.suspects.front();
  return std::ranges::any_of(accusation.convicted, [&](const Suspect& culprit) {
    return culprit.kind == first.kind && culprit.name == first.name;
  });
}

Finding united(const Case& open, const Finding& finding) {
  Finding whole{.scope = open.scope,
                .kind = open.incident.kind,
                .score = finding.score,
                .claims = open.claims,
                .members = open.members};
  for (const Claim& claim : finding.claims) {
    const auto answers = [&](const Claim& held) {
      return held.direction == claim.direction && covers(held.scope, claim.scope);
    };
    if (std::ranges::none_of(whole.claims, answers)) whole.claims.push_back(claim);
  }
  std::ranges::copy_if(finding.members, std::back_inserter(whole.members),
                       [&](const Member& member) { return !has(open, member.pair); });
  return whole;
}

}  // namespace lacuna::alerts
