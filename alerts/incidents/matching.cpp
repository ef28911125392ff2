#include "alerts/incidents/matching.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <span>
#include <vector>

#include "core/lanes.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct MatchingTuning {
  // An old incident does not answer for a finding inside its scope that scores this many thresholds.
  float sharp_change = 2.F;
  // A total is a side effect of an incident if its other pairs have moved by less than this share of what the
  // incident's have.
  float side_effect_share = 0.25F;
  // The share of the pairs from its origins to its destinations that a block has seen go wrong. A few failed
  // nodes touch every origin and destination, but leave most pairs healthy.
  float least_block_density = 1 / 3.F;
  // A long-term level is this much less sure a guide to a pair's old rate than an incident's own record.
  double long_level_leeway = 2;
  // A return from a new normal goes back by at least this share of its departure. A step within the second of
  // that departure, in the logarithm, is always one.
  float least_step_back = 0.5F;
  float step_back_leeway = 0.45F;
  // Bytes and packets show the same fault unless one has changed by this many times as much.
  double other_measure_ratio = 3;
  // Floods on addresses explain a rise of up to this many times theirs, which in an open bin is a lower
  // bound.
  double flood_leeway = 4;
} matching_tuning;

float departure_of(const Member& member, int direction) {
  return static_cast<float>(direction) * log_ratio(member.observed, member.expected);
}

// Half of the members' typical departure, in a mean that gives the healthy ones little weight.
float least_wrong_departure(std::span<const Member> members, int direction) {
  float sum = lanes::tiny;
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
  return inside(known) >=
             matching_tuning.least_block_density * static_cast<float>(origins.size() * destinations.size()) &&
         2 * inside(found) > static_cast<float>(found.size());
}

// An incident does not record what its pairs carried in other measures, so this stands for it.
float long_term_rate(const BinContext& context, Pair series) {
  const PairForecast view = (series.is_total() ? context.totals : context.pairs)->at(series);
  return std::max(std::exp(view.baseline + view.long_level) - view.offset, 0.F);
}

bool is_alike(const TrackedIncident& open, const Finding& finding) {
  return open.direction() == finding.direction();
}

// Whether a node's total is in alarm only through the pairs that it has in common with a merged incident.
bool is_side_effect(const TrackedIncident& open, const Finding& finding) {
  if (!is_merged(open.claims) || !is_alike(open, finding)) return false;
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
    Mean& mean = open.find_member(member.pair) != nullptr ? inside : outside;
    mean.sum += departure_of(member, member.direction);
    ++mean.count;
  }
  return inside.count > 1 && inside.sum > 0 &&
         outside.sum * inside.count <= matching_tuning.side_effect_share * inside.sum * outside.count;
}

}  // namespace

bool answers_for(const TrackedIncident& open, bool is_young, const Finding& finding, float threshold) {
  const auto has_end = [&](NodeId Pair::* end) {
    return std::ranges::any_of(open.claims, [&](const Claim& claim) {
      return claim.scope.*end == finding.scope.*end && claim.direction == finding.direction();
    });
  };
  const auto claims_it = [&](const Claim& claim) {
    if (!covers(claim.scope, finding.scope)) return false;
    const bool is_same_way = claim.direction == finding.direction();
    if (claim.scope == finding.scope) return is_same_way;
    if (is_young) return is_same_way || claim.scope == whole_network;
    return is_same_way && finding.score < matching_tuning.sharp_change * threshold;
  };
  const bool is_late_pair =
      !finding.scope.is_total() && has_end(&Pair::origin) && has_end(&Pair::destination);
  return (is_young && (is_late_pair || shares_block(open, finding))) ||
         std::ranges::any_of(open.claims, claims_it) || is_side_effect(open, finding);
}

bool shares_block(const TrackedIncident& open, const Finding& finding) {
  const int direction = open.direction();
  return is_alike(open, finding) && finding.scope != whole_network &&
         ((is_merged(open.claims) && lies_in_block(finding.members, open.members, direction)) ||
          (is_merged(finding.claims) && lies_in_block(open.members, finding.members, direction)));
}

bool shares_root_cause(const TrackedIncident& open, const Finding& finding, const RootCause& root_cause) {
  if (open.incident.suspects.empty() || !is_alike(open, finding)) return false;
  const Suspect& first = open.incident.suspects.front();
  return std::ranges::any_of(root_cause.confirmed, [&](const Suspect& cause) {
    return cause.kind == first.kind && cause.name == first.name;
  });
}

bool has_grown_into(const TrackedIncident& open, const Finding& finding) {
  return (finding.claims.size() > 1 || finding.scope.is_total()) &&
         std::ranges::any_of(finding.claims, [&](const Claim& claim) {
           return covers(claim.scope, open.scope) && claim.direction == open.direction();
         });
}

bool undoes(const Finding& finding, const BinContext& context, const TrackedIncident& past, double leeway) {
  const int direction = finding.direction();
  const auto is_opposite = [&](const Claim& claim) {
    return covers(claim.scope, finding.scope) && claim.direction != direction;
  };
  if (std::ranges::none_of(past.claims, is_opposite)) return false;
  // A flood on an address has moved the forecast only if it has taken a finding over.
  if (past.is_own_kind() && (past.incident.kind != IncidentKind::flood || past.claims.size() == 1))
    return false;
  const bool is_same_measure = context.measure == past.incident.measure && !past.members.empty();
  if (!is_same_measure) leeway *= matching_tuning.long_level_leeway;
  double observed = 0;
  double expected = 0;
  double forecast = 0;
  for (const Member& member : finding.members) {
    const Member* old = past.find_member(member.pair);
    if ((old == nullptr && !past.members.empty()) || member.direction != direction) continue;
    observed += member.observed;
    forecast += member.expected;
    expected += is_same_measure && old != nullptr ? old->expected_under(member.baseline)
                                                  : long_term_rate(context, member.pair);
  }
  if (past.is_lasting && is_same_measure) {
    const double step = direction * std::log(observed / forecast);
    const bool is_whole = std::ranges::count(past.claims, finding.scope, &Claim::scope) > 0;
    if (past.calm_bins == 0 && (!is_whole || step < matching_tuning.least_step_back * past.worst_departure))
      return false;
    // At another time of day, a step as large as the incident's own says more than the old level does.
    if (is_whole && std::abs(step - past.worst_departure) < matching_tuning.step_back_leeway) return true;
  }
  return direction > 0 ? observed < leeway * expected : observed * leeway >= expected;
}

bool outgrows(const Finding& finding, const TrackedIncident& open) {
  const auto [observed, expected] = finding.in_scope();
  const double ratio = observed * open.incident.expected;
  const double known = open.incident.observed * expected;
  return finding.direction() > 0 ? ratio > matching_tuning.other_measure_ratio * known
                                 : matching_tuning.other_measure_ratio * ratio < known;
}

bool is_taken_by_floods(std::span<TrackedIncident> open, const Finding& finding, const BinContext& context) {
  if (finding.direction() < 0 || (context.measure != Measure::bytes && context.measure != Measure::packets))
    return false;
  std::vector<TrackedIncident*> floods;
  double excess = 0;
  for (TrackedIncident& tracked : open) {
    if (tracked.incident.kind != IncidentKind::flood || !covers(into(finding.scope), tracked.scope)) continue;
    floods.push_back(&tracked);
    excess += tracked.flood_excess[context.measure == Measure::packets ? 1 : 0];
  }
  const auto [observed, expected] = finding.in_scope();
  if (floods.empty() || observed - expected > matching_tuning.flood_leeway * excess) return false;
  for (TrackedIncident* flood : floods) {
    const bool takes_members = flood->members.empty() && flood->incident.measure == context.measure;
    if (takes_members || flood->claims.size() == 1) flood->claims.push_back({finding.scope});
    if (!takes_members) continue;
    flood->members = finding.members;
    std::ranges::sort(flood->members, {}, &Member::pair);
  }
  return true;
}

Finding united(const TrackedIncident& open, const Finding& finding) {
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
  // A measured total and its pairs would count the same traffic twice.
  const bool has_total = !open.members.empty() && open.members.front().pair.is_total();
  std::ranges::copy_if(finding.members, std::back_inserter(whole.members), [&](const Member& member) {
    return !has_total && !member.pair.is_total() && open.find_member(member.pair) == nullptr;
  });
  return whole;
}

}  // namespace lacuna::alerts
