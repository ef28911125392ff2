#include "alerts/correlation_kin.hpp"

#include <algorithm>
#include <iterator>

namespace lacuna::alerts {

namespace {

// The other pairs of an echo have moved by less than this share of what the incident's have.
constexpr float echo_share = 0.25F;
// A node and its reverse, or a shift and its partner, take two claims without any joining.
constexpr std::size_t most_unjoined_claims = 2;

bool has(const Case& open, Pair pair) {
  return std::ranges::binary_search(open.members, pair, {}, &Member::pair);
}

bool is_alike(const Case& open, const Finding& finding) {
  return open.claims.front().direction == finding.claims.front().direction;
}

}  // namespace

bool echoes(const Case& open, const Finding& finding) {
  if (open.claims.size() <= most_unjoined_claims || !is_alike(open, finding)) return false;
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
    mean.sum += static_cast<float>(member.direction) * log_ratio(member.observed, member.expected);
    ++mean.count;
  }
  return inside.count > 1 && inside.sum > 0 &&
         outside.sum * inside.count <= echo_share * inside.sum * outside.count;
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
