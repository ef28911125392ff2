#include "alerts/incidents/figures.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "alerts/incidents/talkers.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct FigureTuning {
  // An incident involves the pairs that are off by this share of what was expected, and lists this many.
  float involved_share = 0.1F;
  std::size_t listed_pairs = 10;
  // It is critical at this many times, or this small a part of, the expected traffic, if the difference is at
  // least this share of a typical pair's traffic.
  double critical_ratio = 7;
  double critical_share = 0.5;
  // A latency is critical at this many times its usual, if that adds this many of the least jitters; and a
  // ratio once it has risen by this much.
  double critical_latency_ratio = 3;
  double critical_jitters = 500;
  double critical_added_share = 0.2;
} figure_tuning;

std::vector<Suspect> suspects_of(std::span<const MemberReading> readings, const BinContext& context) {
  std::vector<Member> members;
  for (const MemberReading& reading : readings) {
    if (!reading.is_counted) continue;
    Member& member = members.emplace_back(*reading.member);
    member.observed = reading.observed;
    member.expected = reading.expected;
  }
  return context.find_root_cause(members).suspects;
}

void set_totals(Incident& incident, std::span<const MemberReading> readings, int direction,
                Pair scope = whole_network) {
  double observed = 0;
  double expected = 0;
  double estimated = 0;
  std::size_t count = 0;
  for (const MemberReading& reading : readings) {
    if (reading.member->direction != direction || !covers(scope, reading.member->pair)) continue;
    observed += reading.observed;
    expected += reading.expected;
    estimated += reading.is_counted ? 0 : reading.observed;
    ++count;
  }
  incident.observed = incident.measure->total(observed, count);
  incident.expected = incident.measure->total(expected, count);
  incident.estimated_share = observed > 0 ? estimated / observed : 0;
}

void list_worst_pairs(Incident& incident, std::vector<MemberReading> readings, const NodeNames& names) {
  // A fault in a mesh adds the same to its pairs, whatever their levels.
  const auto scale = [&](const MemberReading& reading) {
    return incident.measure->kind == MeasureKind::traffic
               ? reading.expected
               : static_cast<float>(incident.observed - incident.expected);
  };
  const auto excess = [](const MemberReading& reading) {
    return static_cast<float>(reading.member->direction) * (reading.observed - reading.expected);
  };
  std::erase_if(readings, [&](const MemberReading& reading) {
    return !reading.is_counted || excess(reading) <= figure_tuning.involved_share * scale(reading);
  });
  incident.pair_count = readings.size();
  const auto last =
      readings.begin() + static_cast<std::ptrdiff_t>(std::min(readings.size(), figure_tuning.listed_pairs));
  std::ranges::partial_sort(readings, last, std::greater{}, excess);
  incident.pairs.clear();
  for (const MemberReading& reading : std::span(readings.begin(), last)) {
    incident.pairs.push_back({.origin = std::string(name_of(names, reading.member->pair.origin)),
                              .destination = std::string(name_of(names, reading.member->pair.destination)),
                              .observed = reading.observed,
                              .expected = reading.expected,
                              .score = reading.score});
  }
}

}  // namespace

float mean_departure(std::span<const MemberReading> readings) {
  double departure = 0;
  double weights = 0;
  for (const MemberReading& reading : readings) {
    if (!reading.is_counted) continue;
    const double size = std::max(reading.member->expected, reading.member->observed);
    const double weight = std::sqrt(size);
    departure += weight * reading.member->direction * log_ratio(reading.observed, reading.expected, size);
    weights += weight;
  }
  return weights > 0 ? static_cast<float>(departure / weights) : 0;
}

void set_figures(TrackedIncident& tracked, std::vector<MemberReading> readings, const BinContext& context) {
  Incident& incident = tracked.incident;
  incident.suspects = suspects_of(readings, context);
  set_totals(incident, readings, tracked.direction(), tracked.scope);
  const auto [less, more] = std::minmax(incident.observed, incident.expected);
  if (more > figure_tuning.critical_ratio * less &&
      (more - less > figure_tuning.critical_share * context.typical_rate ||
       context.treatment_of(tracked.scope).watch)) {
    incident.severity = Severity::critical;
  }
  list_worst_pairs(incident, std::move(readings), context.names);
  incident.talkers = talkers_of(incident, *context.source);
}

void set_figures(TrackedIncident& tracked, const BinContext& context) {
  std::vector<MemberReading> readings;
  readings.reserve(tracked.members.size());
  for (const Member& member : tracked.members)
    readings.push_back({&member, member.observed, member.expected, member.score});
  set_figures(tracked, std::move(readings), context);
}

void set_probed_figures(Incident& incident, std::vector<MemberReading> readings, const NodeNames& names) {
  set_totals(incident, readings, 1);
  const double added = incident.observed - incident.expected;
  const bool is_critical =
      incident.measure->kind == MeasureKind::ratio
          ? added >= figure_tuning.critical_added_share
          : incident.observed >= figure_tuning.critical_latency_ratio * incident.expected &&
                added >= figure_tuning.critical_jitters * incident.measure->least_jitter;
  if (is_critical) incident.severity = Severity::critical;
  if (incident.kind == IncidentKind::host)
    incident.suspects = {
        {SuspectKind::node, incident.origin == any_node_name ? incident.destination : incident.origin, 1}};
  list_worst_pairs(incident, std::move(readings), names);
}

void name_groups(TrackedIncident& tracked, const NodeNames& names) {
  auto& groups = tracked.incident.groups = {};
  for (const Claim& claim : tracked.claims) {
    if (claim.scope.origin != any_node) groups[0].emplace_back(name_of(names, claim.scope.origin));
    if (claim.scope.destination != any_node) groups[1].emplace_back(name_of(names, claim.scope.destination));
  }
  for (std::vector<std::string>& group : groups) std::ranges::sort(group);
}

}  // namespace lacuna::alerts
