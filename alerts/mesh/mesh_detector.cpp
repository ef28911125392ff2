#include "alerts/mesh/mesh_detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "alerts/incidents/figures.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct MeshTuning {
  // A fault is looked for in the pairs that were probed in this many last bins.
  std::array<std::int64_t, 5> horizons{1, 3, 9, 27, 81};
  // It must have lasted this many bins or, if that is less, this long.
  std::int64_t lasting_bins = 3;
  float lasting_hours = 1 / 6.F;
  // A pair takes part in a fault from this many nats, and a host joins an open incident's group from this
  // many.
  float bad_evidence = 2.5F;
  float late_joining_support = 6;

  // Single paths raise nothing at a size at which they have gone bad this often in about this long.
  float most_lone_faults = 12;
  float lone_fault_hours = 24;
  // After this many incidents in this long, the next is of the whole network. That one lasts for as long as
  // about this share of the pairs is bad.
  std::ptrdiff_t most_at_once = 5;
  float at_once_hours = 0.5F;
  float scattered_share = 0.1F;

  // An incident is over after this many nats of health and this long. A warning that has lasted for the last
  // has become the new normal.
  float recovery_evidence = 10;
  float calm_hours = 0.25F;
  float new_normal_hours = 24;
  // A direction, or a late pair, is part of an incident if it has risen by this share of the others' rise.
  float least_rise_share = 1 / 3.F;
} mesh_tuning;

float highest(Lanes values) {
  return std::max({values[0], values[1], values[2], values[3]});
}

float score_of(float evidence) {
  return std::sqrt(std::max(evidence, 0.F));
}

// A score is the root of its evidence.
float evidence_gain(Pair scope, const BinContext& context) {
  const float gain = context.treatment_of(scope).gain;
  return gain * gain;
}

// What chance gives for having chosen one pair among all.
float cost_of_path(const ForecastFrame& frame) {
  return std::log1p(static_cast<float>(frame.pairs.size()));
}

Reach reach_of(const TrackedIncident& tracked, std::size_t nodes) {
  Reach reach(tracked.scope, nodes);
  if (tracked.incident.kind != IncidentKind::between_groups) return reach;
  for (std::vector<std::uint8_t>& side : reach.sides) side.assign(nodes, 0);
  for (const Claim& claim : tracked.claims) {
    if (claim.scope.origin != any_node) reach.sides[0].at(index_of(claim.scope.origin)) = 1;
    if (claim.scope.destination != any_node) reach.sides[1].at(index_of(claim.scope.destination)) = 1;
  }
  return reach;
}

std::vector<Claim> claims_of(const Reach& groups) {
  std::vector<Claim> claims;
  for (std::uint32_t host = 0; host < groups.sides[0].size(); ++host) {
    if (groups.sides[0][host] != 0) claims.push_back({{NodeId{host}, any_node}});
    if (groups.sides[1][host] != 0) claims.push_back({{any_node, NodeId{host}}});
  }
  return claims;
}

}  // namespace

void MeshDetector::score(const ForecastFrame& frame, std::span<const BinIndex> first_seen) {
  nodes_ = first_seen.size();
  evidence_.add(frame);
  scores_.assign(evidence_.pairs.size(), {});
  std::vector<Lanes> totals(total_count(nodes_));
  const float cost = cost_of_path(frame);
  const float lone_evidence = cost + default_threshold * default_threshold;
  LaneMask has_lone_fault{};
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (own.probed != frame.bin) continue;
    scores_[slot].score = score_of(highest(own.evidence) - cost);
    has_lone_fault |= (own.evidence >= lone_evidence) & (own.evidence - own.latest < lone_evidence);
    const Lanes support = evidence_.support(own.evidence);
    for (const std::size_t index : totals_of(pair)) totals[index] += support;
  }
  lone_faults_ = lone_faults_ * keep_for(mesh_tuning.lone_fault_hours * scales_.hour) +
                 lanes::one_if(has_lone_fault) + lanes::least_value;
  total_scores_.resize(totals.size());
  std::ranges::transform(totals, total_scores_.begin(), [](Lanes sum) { return score_of(highest(sum)); });
}

void MeshDetector::detect(const ForecastFrame& frame, const BinContext& context, Tracker& tracker) {
  for (ProbedPair& pair : evidence_.pairs) pair.is_held = false;
  tracker.follow_each(frame.measure, [&](TrackedIncident& open) { return follow(open, frame, context); });
  const float needed = context.threshold * context.threshold;
  while (!frame.warming_up) {
    std::optional<Fault> fault = wide_fault(frame, needed, context);
    if (!fault) fault = path_fault(frame, needed, context);
    if (!fault) return;
    const std::int64_t age = age_of(*fault, frame);
    if (age + 1 < std::min(mesh_tuning.lasting_bins, scales_.hours(mesh_tuning.lasting_hours))) return;
    const auto young = std::ranges::count_if(tracker.incidents().open, [&](const TrackedIncident& open) {
      return open.incident.measure == frame.measure &&
             frame.bin - open.fired <= scales_.hours(mesh_tuning.at_once_hours);
    });
    if (young >= mesh_tuning.most_at_once)
      fault = Fault{.reach = {whole_network, nodes_}, .evidence = fault->evidence};

    TrackedIncident* tracked = tracker.open_new({.scope = fault->scope, .bins_ago = age}, context);
    if (tracked == nullptr) return;
    tracked->incident.kind = fault->kind;
    tracked->incident.score = score_of(fault->evidence);
    tracked->claims = {{fault->scope}};
    restate(*tracked, fault->reach, frame, context);
    explain(*tracked, fault->reach, frame);
  }
}

// The likeliest over all horizons and sizes, if this bin's own probes bear it out.
std::optional<Fault> MeshDetector::wide_fault(const ForecastFrame& frame, float needed,
                                              const BinContext& context) const {
  const float highest_gain = context.policies != nullptr ? context.policies->highest_gain() : 1;
  std::optional<Fault> best;
  std::array<std::vector<PairSupport>, lane_count> by_size;
  std::int64_t nearer = 0;
  for (const std::int64_t horizon : mesh_tuning.horizons) {
    const std::size_t known = by_size[0].size();
    for (const auto [pair, slot] : frame.pairs) {
      const ProbedPair& own = evidence_.pairs[slot];
      if (own.is_held || frame.bin - own.probed < nearer || frame.bin - own.probed >= horizon) continue;
      const Lanes support = evidence_.support(own.evidence);
      for (std::size_t size = 0; size < lane_count; ++size) by_size[size].push_back({pair, support[size]});
    }
    nearer = horizon;
    for (std::size_t size = 0; size < lane_count && by_size[size].size() > known; ++size) {
      Fault fault = likeliest_fault(by_size[size], nodes_, needed / (highest_gain * highest_gain));
      fault.evidence *= evidence_gain(fault.scope, context);
      if (fault.evidence > (best ? best->evidence : needed)) best = std::move(fault);
    }
  }
  if (!best) return best;
  std::array<Lanes, 2> latest{};
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (own.probed == frame.bin && !own.is_held && best->reach.has(pair))
      latest[best->reach.leads_out(pair) ? 0 : 1] += evidence_.support(own.latest);
  }
  return highest(lanes::max(latest[0], latest[1])) > 0 ? best : std::nullopt;
}

std::optional<Fault> MeshDetector::path_fault(const ForecastFrame& frame, float needed,
                                              const BinContext& context) const {
  const Lanes is_news = lanes::one_if(lone_faults_ < mesh_tuning.most_lone_faults);
  const float cost = cost_of_path(frame);
  std::optional<Fault> best;
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    float evidence = highest(is_news * own.evidence) - cost;
    if (evidence > 0) evidence *= evidence_gain(pair, context);
    if (own.probed == frame.bin && evidence > (best ? best->evidence : needed))
      best = Fault{IncidentKind::path, pair, {pair, nodes_}, evidence};
  }
  return best;
}

// How many bins ago a quarter of its bad pairs had gone bad.
std::int64_t MeshDetector::age_of(const Fault& fault, const ForecastFrame& frame) const {
  std::vector<BinIndex> onsets;
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (highest(own.evidence) > mesh_tuning.bad_evidence && fault.reach.has(pair))
      onsets.push_back(own.since);
  }
  std::ranges::sort(onsets);
  return onsets.empty() ? 0 : frame.bin - onsets[onsets.size() / 4];
}

// False once the incident is over. Its `departure` sums the evidence since it was last wrong, up to zero.
bool MeshDetector::follow(TrackedIncident& tracked, const ForecastFrame& frame, const BinContext& context) {
  Incident& incident = tracked.incident;
  Reach reach = reach_of(tracked, nodes_);
  if (incident.kind == IncidentKind::between_groups) {
    widen(reach, tracked, frame);
    name_groups(tracked, context.names);
  }
  std::array<Lanes, 2> sums{};
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (own.probed != frame.bin || own.is_held || !reach.has(pair)) continue;
    sums[reach.leads_out(pair) ? 0 : 1] += incident.kind == IncidentKind::network_wide
                                               ? evidence_.support(own.latest, mesh_tuning.scattered_share)
                                               : evidence_.support(own.latest);
  }
  const float wrong = highest(lanes::max(sums[0], sums[1]));
  const std::size_t size = MeshEvidence::lane_for(frame.measure, incident.observed - incident.expected);
  tracked.departure = std::clamp(tracked.departure + (wrong > 0 ? wrong : (sums[0] + sums[1])[size]),
                                 -2 * mesh_tuning.recovery_evidence, 0.F);
  if (wrong > 0 && tracked.departure >= 0) {
    tracked.last_wrong = frame.bin;
    incident.score = std::max<double>(incident.score, score_of(wrong));
    restate(tracked, reach, frame, context);
  }
  explain(tracked, reach, frame);

  std::erase_if(tracked.members, [&](const Member& member) { return frame.slot_of(member.pair) == no_slot; });
  // A member's expected value must not move with the model's baseline, which follows the fault.
  for (Member& member : tracked.members) member.baseline = frame.at(member.pair).baseline;
  const bool is_new_normal = incident.severity == Severity::warning &&
                             frame.bin - tracked.fired >= scales_.hours(mesh_tuning.new_normal_hours);
  if (is_new_normal) {
    for (const Member& member : tracked.members) rebase(frame.slot_of(member.pair));
  }
  const bool is_calm = tracked.departure <= -mesh_tuning.recovery_evidence &&
                       frame.bin - tracked.last_wrong >= scales_.hours(mesh_tuning.calm_hours);
  return !is_calm && !is_new_normal && !tracked.members.empty();
}

// Where few pairs are probed, a group's hosts come to light one by one. A pair that was still healthy when
// the incident fired, or has risen far less, has another fault, and speaks against its host.
void MeshDetector::widen(Reach& reach, const TrackedIncident& tracked, const ForecastFrame& frame) const {
  const double added = tracked.incident.observed - tracked.incident.expected;
  const std::size_t size = MeshEvidence::lane_for(frame.measure, added);
  const BinIndex start = grid_.bin_of(tracked.incident.start);
  std::vector<PairSupport> pairs;
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (own.probed < start || own.is_held || reach.has(pair)) continue;
    const float support = evidence_.support(own.evidence)[size];
    const bool is_other =
        own.cleared > tracked.fired || own.recent - own.level < mesh_tuning.least_rise_share * added;
    pairs.push_back({pair, is_other ? -std::abs(support) : support});
  }
  for (const std::size_t side : {0U, 1U}) {
    const std::vector<float> one_way = support_for_joining(reach, side, pairs, false);
    const std::vector<float> both_ways = support_for_joining(reach, side, pairs, true);
    for (std::size_t host = 0; host < nodes_; ++host) {
      if (std::max(one_way[host], both_ways[host]) > mesh_tuning.late_joining_support)
        reach.sides[side][host] = 1;
    }
  }
}

// Lists the incident's pairs again, and sets its figures if they add up to the most so far.
void MeshDetector::restate(TrackedIncident& tracked, const Reach& reach, const ForecastFrame& frame,
                           const BinContext& context) {
  if (tracked.incident.kind == IncidentKind::between_groups) {
    tracked.claims = claims_of(reach);
    name_groups(tracked, context.names);
  }
  const BinIndex start = grid_.bin_of(tracked.incident.start);
  std::array<float, 2> added{};
  std::array<float, 2> probed{};
  for (const auto [pair, slot] : frame.pairs) {
    const ProbedPair& own = evidence_.pairs[slot];
    if (own.probed < start || own.is_held || !reach.has(pair)) continue;
    added[reach.leads_out(pair) ? 0 : 1] += own.recent - own.level;
    ++probed[reach.leads_out(pair) ? 0 : 1];
  }
  const auto rise = [&](std::size_t way) { return probed[way] > 0 ? added[way] / probed[way] : 0; };
  const auto score = static_cast<float>(tracked.incident.score);
  tracked.members.clear();
  tracked.members.reserve(frame.pairs.size());
  std::vector<MemberReading> readings;
  for (const auto [pair, slot] : frame.pairs) {
    const std::size_t way = reach.leads_out(pair) ? 0 : 1;
    if (!reach.has(pair) || (probed[way] > 0 && rise(way) < mesh_tuning.least_rise_share * rise(1 - way)))
      continue;
    const ProbedPair& own = evidence_.pairs[slot];
    const Member& member = tracked.members.emplace_back(
        Member{pair, 1, own.level, frame.columns.baseline[slot], own.recent, score});
    if (own.probed < start || own.is_held) continue;
    readings.push_back({&member, own.recent, own.level, score});
    scores_[slot].score = score;
  }
  if (tracked.scope.is_total()) total_scores_[total_index(tracked.scope)] = score;
  const float all_added = std::max({added[0], added[1], added[0] + added[1]});
  if (all_added <= tracked.worst_departure) return;
  tracked.worst_departure = all_added;
  set_probed_figures(tracked.incident, std::move(readings), context.names);
}

void MeshDetector::explain(const TrackedIncident& tracked, const Reach& reach, const ForecastFrame& frame) {
  const BinIndex start = grid_.bin_of(tracked.incident.start);
  for (const auto [pair, slot] : frame.pairs) {
    if (!reach.has(pair)) continue;
    ProbedPair& own = evidence_.pairs[slot];
    own.explain();
    own.is_held = true;
    if (own.probed < start) own.run = 0;
  }
}

}  // namespace lacuna::alerts
