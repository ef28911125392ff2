// Carries incidents across a restart, whether the model is restored or learnt again.
//
// Two things in a tracked incident depend on the model. Its nodes are slots, so the record brings their
// names. And a member's expected rate moves with the model's baseline, whose zero differs from fit to fit; so
// the record brings each member's latest baseline, and only the change since then is taken from the new
// model.
#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/engine/state.hpp"
#include "pipeline/engine/stored_fields.hpp"

namespace lacuna::pipeline {

namespace {

using alerts::Claim;
using alerts::Member;
using alerts::TrackedIncident;

template <typename Incidents, typename Visit>
void for_each_incident(Incidents& incidents, Visit visit) {
  std::ranges::for_each(incidents.open, visit);
  std::ranges::for_each(incidents.ended, visit);
}

// What the section "incidents" lacks, for each incident in its order.
template <typename Incidents>
struct IncidentDetails {
  Incidents& incidents;

  template <typename Archive>
  void serialize(Archive& archive) {
    for_each_incident(incidents, [&](auto& tracked) {
      auto& incident = tracked.incident;
      archive(tracked.is_hidden, tracked.is_lasting, tracked.flood_excess, incident.groups, incident.address,
              incident.labels, incident.recurring, incident.acknowledged, incident.false_alarm,
              incident.notes);
    });
  }
};

std::optional<BinIndex> read_progress(SectionReader& reader, BinGrid grid) {
  BinGrid saved;
  std::optional<BinIndex> last_bin;
  reader.read({"progress", 1}, saved.width, saved.phase, last_bin);
  if (saved != grid) throw Error("it was made with another bin width");
  return last_bin;
}

// A node that the model has not met, as in a flood found in an open bin, is given a slot.
Pair slots_of(std::string_view origin, std::string_view destination, LearntState& state,
              const NodeChanges& changes) {
  const auto slot_of = [&](const std::string& former) {
    if (former == any_node_name) return any_node;
    const std::string& name = changes.present_name(former);
    const std::optional<NodeId> known = state.nodes.find(name);
    return known ? *known : state.nodes.admit(name, state.last_bin.value_or(BinIndex{}));
  };
  return {slot_of(std::string(origin)), slot_of(std::string(destination))};
}

int direction_of(double observed, double expected) {
  return observed < expected ? -1 : 1;
}

// What an incident must have claimed to list this pair: a node's other direction, or where its traffic moved
// to.
Pair claimed_scope(const TrackedIncident& tracked, Pair listed) {
  if (!tracked.scope.is_total()) return listed;
  const Pair reverse{tracked.scope.destination, tracked.scope.origin};
  if (tracked.incident.kind == IncidentKind::shift)
    return tracked.scope.origin == any_node ? into(listed) : out_of(listed);
  return covers(reverse, listed) ? reverse : listed;
}

// While an incident is open, its pairs' readings show what they would have carried without it.
std::map<Pair, float> expected_in(const BinReport& report, Measure measure,
                                  const completion::NodeSlots& nodes) {
  std::map<Pair, float> expected;
  const auto found = std::ranges::find(report.measures, measure, &MeasureReport::measure);
  if (found == report.measures.end()) return expected;
  for (const Reading& reading : found->readings) {
    if (reading.pair.is_total()) continue;
    const auto origin = nodes.find(report.nodes->at(index_of(reading.pair.origin)));
    const auto destination = nodes.find(report.nodes->at(index_of(reading.pair.destination)));
    if (origin && destination) expected[{*origin, *destination}] = reading.expected;
  }
  return expected;
}

}  // namespace

std::string Engine::tracking_record() {
  State& state = *state_;
  const alerts::TrackedIncidents& incidents = state.tracker.incidents();
  std::vector<float> baselines;
  for_each_incident(incidents, [&](const TrackedIncident& tracked) {
    const MeasureState& own = state.state_of(tracked.incident.measure);
    for (const Member& member : tracked.members) baselines.push_back(own.at(member.pair).baseline);
  });
  const std::vector<std::string> none;
  const bool has_incidents = !incidents.open.empty() || !incidents.ended.empty();
  SectionWriter writer;
  writer.write({"progress", 1}, state.options.grid.width, state.options.grid.phase, state.last_bin);
  writer.write({"incidents", 1}, has_incidents ? *state.nodes.names() : none, incidents.open, incidents.ended,
               incidents.last_id, baselines);
  writer.write({"details", 1}, IncidentDetails<const alerts::TrackedIncidents>{incidents});
  return std::move(writer).finish();
}

std::optional<BinIndex> Engine::last_bin_of(std::string_view tracking_record) const {
  SectionReader reader(tracking_record);
  return read_progress(reader, state_->options.grid);
}

void Engine::resume(std::string_view tracking_record) {
  State& state = *state_;
  SectionReader reader(tracking_record);
  read_progress(reader, state.options.grid);
  const auto names = std::make_shared<std::vector<std::string>>();
  alerts::TrackedIncidents incidents;
  std::vector<float> baselines;
  reader.read({"incidents", 1}, *names, incidents.open, incidents.ended, incidents.last_id, baselines);

  IncidentDetails<alerts::TrackedIncidents> details{incidents};
  if (reader.has({"details"})) reader.read({"details", 1}, details);

  const auto renumber = [&](Pair& pair) {
    for (const NodeId node : {pair.origin, pair.destination}) {
      if (node != any_node && index_of(node) >= names->size()) throw Error("it is damaged");
    }
    pair =
        slots_of(name_of(names, pair.origin), name_of(names, pair.destination), state, state.options.nodes);
  };
  std::size_t next = 0;
  for_each_incident(incidents, [&](TrackedIncident& tracked) {
    if (tracked.claims.empty() || next + tracked.members.size() > baselines.size())
      throw Error("it is damaged");
    const MeasureState& own = state.state_of(tracked.incident.measure);
    renumber(tracked.scope);
    for (Claim& claim : tracked.claims) renumber(claim.scope);
    for (Member& member : tracked.members) {
      renumber(member.pair);
      member.baseline += own.at(member.pair).baseline - baselines[next++];
    }
    std::ranges::sort(tracked.members, {}, &Member::pair);
  });
  state.tracker.resume(std::move(incidents));
}

bool Engine::adopt(const Incident& incident, const std::optional<BinReport>& last_readings) {
  State& state = *state_;
  const auto is_it = [&](const TrackedIncident& open) { return open.incident.id == incident.id; };
  if (std::ranges::any_of(state.tracker.incidents().open, is_it)) return true;
  if (!state.last_bin || !state.measures.contains(incident.measure)) return false;
  const BinIndex last_bin = *state.last_bin;
  const MeasureState& own = state.state_of(incident.measure);
  const BinIndex fired = state.options.grid.bin_of(incident.fired);
  const float departure = std::abs(
      alerts::log_ratio(static_cast<float>(incident.observed), static_cast<float>(incident.expected)));
  const Pair scope = slots_of(incident.origin, incident.destination, state, state.options.nodes);
  TrackedIncident tracked{.incident = incident,
                          .scope = scope,
                          .claims = {{scope, direction_of(incident.observed, incident.expected)}},
                          .fired = fired,
                          .last_wrong = std::max(fired, last_bin),
                          .departure = departure,
                          .worst_departure = departure};

  std::map<Pair, Member> members;
  for (const IncidentPair& listed : incident.pairs) {
    const Pair pair = slots_of(listed.origin, listed.destination, state, state.options.nodes);
    const int direction = direction_of(listed.observed, listed.expected);
    if (std::ranges::none_of(tracked.claims, [&](const Claim& claim) { return covers(claim.scope, pair); })) {
      tracked.claims.push_back({claimed_scope(tracked, pair), direction});
    }
    members[pair] = {pair, direction, static_cast<float>(listed.expected), own.at(pair).baseline,
                     static_cast<float>(listed.observed)};
  }
  if (incident.kind == IncidentKind::between_groups) {
    tracked.claims.clear();
    for (const std::string& host : incident.groups[0])
      tracked.claims.push_back({slots_of(host, any_node_name, state, state.options.nodes)});
    for (const std::string& host : incident.groups[1])
      tracked.claims.push_back({slots_of(any_node_name, host, state, state.options.nodes)});
  }
  // Only an incident on a traffic's pairs takes in others than those that it lists.
  const bool is_whole =
      own.is_mesh() || tracked.is_own_kind() || (!members.empty() && members.begin()->first.is_total());
  for (const Claim& claim : tracked.claims) {
    if (is_whole) break;
    own.frame().for_each_pair(claim.scope, [&](const PairForecast& view) {
      members.try_emplace(view.pair,
                          Member{view.pair, claim.direction, view.expected, view.baseline, view.observed()});
    });
  }
  const auto held =
      last_readings ? expected_in(*last_readings, incident.measure, state.nodes) : std::map<Pair, float>();
  for (auto& [pair, member] : members) {
    if (const auto reading = held.find(pair); reading != held.end()) member.expected = reading->second;
    tracked.members.push_back(member);
  }
  if ((tracked.members.empty() && incident.address.empty()) || tracked.claims.empty()) return false;
  state.tracker.resume({.open = {std::move(tracked)}, .last_id = incident.id});
  return true;
}

void Engine::number_incidents_after(std::uint64_t id) {
  state_->tracker.resume({.last_id = id});
}

}  // namespace lacuna::pipeline
