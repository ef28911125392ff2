#include "alerts/tracker.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "alerts/correlation_kin.hpp"

namespace lacuna::alerts {

namespace {

constexpr std::size_t listed_pairs = 10;
// An incident is calm once its departure has fallen to this share of its worst, and below a doubling.
constexpr float calm_share = 0.4F;
constexpr float calm_departure = 0.69F;
constexpr float calm_hours = 0.25F;
// For this long an incident may still grow in scope, and answers for everything inside its scope.
constexpr float young_hours = 0.5F;
// Critical: this many times, or this small a part of, the expected traffic, by an amount that is at least
// this share of a typical pair's.
constexpr double critical_ratio = 7;
constexpr double critical_share = 0.5;

// Back within this many times the old level is a recovery; the longer ago that was, the less it is known.
constexpr double recovery_leeway = 1.4;
constexpr double long_recovery_leeway = 4;
// The forecast follows an incident, and so takes its end for a change too. It is remembered for this long.
constexpr float echo_hours = 4.F;
// A critical incident becomes the new normal only if its departure has eased below this.
constexpr float lasting_departure = 0.75F;
constexpr float departure_smoothing = 0.2F;
// A surge is a ramp if it climbs to this many times its first departure, by steps smaller than that one.
constexpr float ramp_growth = 1.7F;

const Member* find_member(std::span<const Member> ascending, Pair pair) {
  const auto found = std::ranges::lower_bound(ascending, pair, {}, &Member::pair);
  return found != ascending.end() && found->pair == pair ? &*found : nullptr;
}

// A member in one bin.
struct Part {
  const Member* member = nullptr;
  float observed = 0;
  float expected = 0;
  float score = 0;
  bool counted = true;
};

// How far the members are from what was expected, each in its own direction; large ones count for more.
float departure_of(std::span<const Part> parts) {
  double departure = 0;
  double weights = 0;
  for (const Part& part : parts) {
    if (!part.counted) continue;
    const double size = std::max(part.member->expected, part.member->observed);
    const double offset = 0.05 * size + 1e-30;
    const double weight = std::sqrt(size);
    departure +=
        weight * part.member->direction * std::log((part.observed + offset) / (part.expected + offset));
    weights += weight;
  }
  return weights > 0 ? static_cast<float>(departure / weights) : 0;
}

std::vector<Talker> talkers_to(const std::string& destination, const ClosedBin& bin) {
  const auto found = std::ranges::find_if(bin.talkers, [&](const NodeTalkers& node) {
    return name_of(bin.nodes, node.destination) == destination;
  });
  return found == bin.talkers.end() ? std::vector<Talker>{} : found->talkers;
}

std::vector<Suspect> suspects_of(std::span<const Part> parts, const Occasion& occasion) {
  std::vector<Member> members;
  for (const Part& part : parts) {
    if (!part.counted) continue;
    Member& member = members.emplace_back(*part.member);
    member.observed = part.observed;
    member.expected = part.expected;
  }
  return occasion.blame(members).suspects;
}

// Records this bin as the incident's worst.
void describe(Case& open, std::vector<Part> parts, const Occasion& occasion) {
  Incident& incident = open.incident;
  incident.suspects = suspects_of(parts, occasion);
  incident.observed = incident.expected = incident.estimated_share = 0;
  for (const Part& part : parts) {
    if (part.member->direction != open.claims.front().direction) continue;
    incident.observed += part.observed;
    incident.expected += part.expected;
    incident.estimated_share += part.counted ? 0 : part.observed;
  }
  if (incident.observed > 0) incident.estimated_share /= incident.observed;
  const auto [less, more] = std::minmax(incident.observed, incident.expected);
  if (more > critical_ratio * less && more - less > critical_share * occasion.typical_rate) {
    incident.severity = Severity::critical;
  }

  const auto excess = [](const Part& part) {
    return static_cast<float>(part.member->direction) * (part.observed - part.expected);
  };
  std::erase_if(parts,
                [&](const Part& part) { return !part.counted || excess(part) <= 0.1F * part.expected; });
  incident.pair_count = parts.size();
  const auto listed = static_cast<std::ptrdiff_t>(std::min(parts.size(), listed_pairs));
  std::ranges::partial_sort(parts, parts.begin() + listed, std::greater{}, excess);
  incident.pairs.clear();
  for (const Part& part : std::span(parts.begin(), parts.begin() + listed)) {
    incident.pairs.push_back(
        {.origin = std::string(name_of(occasion.names, part.member->pair.origin)),
         .destination = std::string(name_of(occasion.names, part.member->pair.destination)),
         .observed = part.observed,
         .expected = part.expected,
         .score = part.score});
  }
  if (!incident.pairs.empty()) incident.talkers = talkers_to(incident.pairs[0].destination, *occasion.source);
}

// What an incident is may show only as it goes on.
void revise_kind(Case& open) {
  Incident& incident = open.incident;
  if (incident.kind == IncidentKind::drop && incident.observed < black_hole_share * incident.expected) {
    incident.kind = IncidentKind::black_hole;
  }
  if (incident.kind == IncidentKind::surge && open.first_departure > 0 &&
      open.worst_departure > ramp_growth * open.first_departure) {
    incident.kind = IncidentKind::ramp;
  }
}

void describe_as_found(Case& open, const Occasion& occasion) {
  std::vector<Part> parts;
  parts.reserve(open.members.size());
  for (const Member& member : open.members) {
    parts.push_back({&member, member.observed, member.expected, member.score});
  }
  describe(open, std::move(parts), occasion);
}

// Whether a finding only takes an incident's pairs back to about where they were before it.
bool is_recovery(const Case& past, const Finding& finding, Measure measure, double leeway) {
  const int direction = finding.claims.front().direction;
  const auto undoes = [&](const Claim& claim) {
    return covers(claim.scope, finding.scope) && claim.direction != direction;
  };
  if (std::ranges::none_of(past.claims, undoes)) return false;
  // If it has gone too far, the incident's own measure will say so.
  if (measure != past.incident.measure) return true;
  double observed = 0;
  double expected = 0;
  for (const Member& member : finding.members) {
    const Member* old = find_member(past.members, member.pair);
    if (old == nullptr || member.direction != direction) continue;
    observed += member.observed;
    expected += old->expected_under(member.baseline);
  }
  return direction > 0 ? observed < leeway * expected : observed * leeway >= expected;
}

}  // namespace

bool Tracker::absorbs(const Case& open, const Finding& finding, const Occasion& occasion) const {
  const bool is_young = occasion.bin - open.fired <= pace_.hours(young_hours);
  const auto touches = [&](NodeId Pair::* end) {
    return std::ranges::any_of(open.claims, [&](const Claim& claim) {
      return claim.scope.*end == finding.scope.*end && claim.direction == finding.claims.front().direction;
    });
  };
  // A straggler: the incident already has both of its ends.
  if (is_young && !finding.scope.is_total() && touches(&Pair::origin) && touches(&Pair::destination))
    return true;
  if (is_young && shares_block(open, finding)) return true;
  return std::ranges::any_of(open.claims, [&](const Claim& claim) {
    if (!covers(claim.scope, finding.scope)) return false;
    const bool is_alike = claim.direction == finding.claims.front().direction;
    if (claim.scope == finding.scope) return is_alike;
    // A sharp change inside an old, wide incident is news.
    if (is_young) return is_alike || claim.scope == whole_network;
    return is_alike && finding.score < 2 * occasion.threshold;
  });
}

bool Tracker::is_echo(const Finding& finding, const Occasion& occasion) const {
  const auto explains = [&](const Case& past) {
    const bool was_long = past.last_wrong - past.fired > new_normal_bins();
    return is_recovery(past, finding, occasion.measure, was_long ? long_recovery_leeway : recovery_leeway);
  };
  return std::ranges::any_of(open_, explains) || std::ranges::any_of(ended_, explains);
}

void Tracker::raise(Finding finding, const Occasion& occasion) {
  if (is_echo(finding, occasion)) return;
  const auto grows = [&](const Case& open) {
    return occasion.bin - open.fired <= pace_.hours(young_hours) &&
           open.incident.measure == occasion.measure &&
           finding.claims.size() + (finding.scope.is_total() ? 1 : 0) > 1 &&
           std::ranges::any_of(finding.claims, [&](const Claim& claim) {
             return covers(claim.scope, open.scope) && claim.direction == open.claims.front().direction;
           });
  };
  auto found = std::ranges::find_if(
      open_, [&](const Case& open) { return absorbs(open, finding, occasion) || echoes(open, finding); });
  if (found != open_.end()) {
    if (found->incident.measure != occasion.measure) return;
    found->incident.score = std::max<double>(found->incident.score, finding.score);
    // Later bins show more of what moves with a young incident.
    if (occasion.bin - found->fired <= pace_.hours(young_hours) &&
        (finding.claims.size() > found->claims.size() || is_joined(finding.claims))) {
      std::ranges::sort(finding.members, {}, &Member::pair);
      Finding both = united(*found, finding);
      found->claims = std::move(both.claims);
      found->members = std::move(both.members);
      std::ranges::sort(found->members, {}, &Member::pair);
    }
    return;
  }
  std::ranges::sort(finding.members, {}, &Member::pair);
  const Accusation accusation = occasion.blame(finding.members);
  found = std::ranges::find_if(open_,
                               [&](const Case& open) { return shares_culprit(open, finding, accusation); });
  if (found == open_.end()) {
    found = std::ranges::find_if(open_, grows);
  } else if (found->incident.measure == occasion.measure) {
    finding = united(*found, finding);
  } else {
    return;
  }
  if (found == open_.end()) {
    if (open_.size() == max_open_incidents) return;
    open_.push_back(
        {.incident = {.id = ++last_id_,
                      .measure = occasion.measure,
                      .fired = grid_.start_of(occasion.bin),
                      .start = grid_.start_of(occasion.bin - finding.bins_ago),
                      .origin = std::string(name_of(occasion.names, finding.scope.origin)),
                      .destination = std::string(name_of(occasion.names, finding.scope.destination))},
         .scope = finding.scope,
         .glimpsed = occasion.is_open,
         .fired = occasion.bin,
         .last_wrong = occasion.bin});
    found = open_.end() - 1;
  }
  // What was known before the incident grew is the better guide to what its first pairs should carry.
  std::ranges::sort(finding.members, {}, &Member::pair);
  for (Member& member : finding.members) {
    if (const Member* old = find_member(found->members, member.pair)) {
      member.expected = old->expected_under(member.baseline);
    }
  }
  // The scope is fixed, and a kind that speaks of many pairs would not fit one.
  if (found->scope.is_total() || found->scope == finding.scope || finding.kind == IncidentKind::shift) {
    found->incident.kind = finding.kind;
  }
  found->incident.score = std::max<double>(found->incident.score, finding.score);
  found->claims = std::move(finding.claims);
  found->members = std::move(finding.members);
  found->worst_departure = 0;
  describe_as_found(*found, occasion);
}

void Tracker::follow(Case& open, const Scene& scene, const Occasion& occasion) const {
  std::erase_if(open.members, [&](const Member& member) {
    return scene.model.pairs().find(member.pair) == completion::PairSlots::no_slot;
  });
  std::vector<Part> parts;
  parts.reserve(open.members.size());
  double excess = 0;
  for (Member& member : open.members) {
    const PairView view = view_of(scene.model, member.pair);
    if (open.claims.front().scope == whole_network && occasion.bin > open.fired)
      member.baseline += view.moved;
    const float expected = member.expected_under(view.baseline);
    const bool counted =
        view.measured || (view.counted && member.direction > 0 && view.observed > 2 * expected);
    parts.push_back({&member, view.observed, expected, scene.verdicts[view.slot].score, counted});
    if (counted && member.direction == open.claims.front().direction) excess += view.observed - expected;
  }
  if (std::ranges::none_of(parts, &Part::counted)) return;
  const float departure = departure_of(parts);
  open.departure += (occasion.bin == open.fired ? 1 : departure_smoothing) * (departure - open.departure);
  if (departure < std::min(calm_share * open.worst_departure, calm_departure) || departure <= 0) {
    ++open.calm_bins;
    return;
  }
  open.calm_bins = 0;
  open.last_wrong = occasion.bin;
  open.incident.excess += excess * to_seconds(grid_.width);
  if (departure <= open.worst_departure) return;
  // A flood found in an open bin may have filled only the end of it.
  if (occasion.bin == open.fired && !open.glimpsed) open.first_departure = departure;
  if (open.worst_departure > 0 && departure - open.worst_departure > 0.7F * open.first_departure)
    open.first_departure = 0;
  open.worst_departure = departure;
  describe(open, std::move(parts), occasion);
  revise_kind(open);
}

void Tracker::follow(const Scene& scene, const Occasion& occasion) {
  const auto is_due = [&](const Case& open) {
    return open.incident.measure == occasion.measure && occasion.bin >= open.fired;
  };
  for (Case& open : open_) {
    if (is_due(open)) follow(open, scene, occasion);
  }
  std::erase_if(open_, [&](Case& open) {
    if (!is_due(open)) return false;
    const bool is_calm = open.calm_bins >= std::max<std::int64_t>(pace_.hours(calm_hours), 2);
    const bool is_grave = open.incident.severity == Severity::critical && open.departure > lasting_departure;
    const bool is_normal_now = !is_grave && occasion.bin - open.fired >= new_normal_bins();
    if (!is_calm && !is_normal_now && !open.members.empty()) return false;
    resolve(open, grid_.end_of(open.last_wrong));
    if (ended_.size() < max_open_incidents) ended_.push_back(std::move(open));
    return true;
  });
  std::erase_if(ended_,
                [&](const Case& past) { return occasion.bin - past.last_wrong > pace_.hours(echo_hours); });
}

void Tracker::close_if(BinIndex end, const std::function<bool(const Case&)>& chosen) {
  std::erase_if(open_, [&](Case& open) {
    if (!chosen(open)) return false;
    resolve(open, grid_.start_of(std::max(end, open.fired + 1)));
    return true;
  });
}

void Tracker::announce(Case& open) {
  using enum IncidentEvent::Change;
  const std::optional<Severity> before = std::exchange(open.announced, open.incident.severity);
  const auto change = before == open.announced ? continued : escalated;
  events_.push_back({before ? change : opened, open.incident});
}

void Tracker::resolve(Case& open, Timestamp end) {
  if (!open.announced) announce(open);
  open.incident.end = end;
  events_.push_back({IncidentEvent::Change::resolved, open.incident});
}

std::vector<IncidentEvent> Tracker::take_events() {
  for (Case& open : open_) announce(open);
  std::ranges::stable_sort(events_, {}, [](const IncidentEvent& event) { return event.incident.id; });
  return std::exchange(events_, {});
}

}  // namespace lacuna::alerts
