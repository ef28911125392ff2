#include "alerts/incidents/tracker.hpp"

#include <cmath>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "alerts/incidents/false_alarms.hpp"
#include "alerts/incidents/figures.hpp"
#include "alerts/incidents/matching.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct TrackerTuning {
  // For this long an incident may still grow in scope, and answers for everything inside its scope.
  float young_hours = 0.5F;
  // A bin is calm once the departure has fallen to this share of its worst, and below a doubling.
  float calm_share = 0.4F;
  float calm_departure = 0.69F;
  // An incident is over when it has been calm for this long.
  float calm_hours = 0.25F;
  std::int64_t least_calm_bins = 2;
  // One that came back within this long is flapping, and must stay calm for this many times its pause.
  float flapping_hours = 1.F;
  std::int64_t flapping_calm = 2;
  // One that lasts this long has become the new normal, unless it is critical and its departure, smoothed at
  // this rate, is still above this.
  float new_normal_hours = 6.F;
  float departure_smoothing = 0.2F;
  float lasting_departure = 0.75F;
  // A lower bound shows that a surge goes on only at this many times what was expected.
  float telling_bound = 2.F;
  // A surge is a ramp if it climbs to this many times its first departure, by steps under this share of that.
  float ramp_growth = 1.7F;
  float ramp_step_share = 0.7F;

  // The forecast follows an incident, and so takes its end for a change too: a rebound. Incidents are
  // remembered for this long to explain one.
  float rebound_hours = 4.F;
  // A rebound ends within this many times the old level, which is less well known after a long incident.
  double rebound_leeway = 1.4;
  double long_rebound_leeway = 4;

  // The old level's daily cycle is only roughly known. So a new normal is over at once only if it has fallen
  // back by a step of this share of its departure, and otherwise once it has stayed back for this long.
  float return_step_share = 0.5F;
  float slow_return_hours = 24;
} tracker_tuning;

void sort_by_pair(std::vector<Member>& members) {
  std::ranges::sort(members, {}, &Member::pair);
}

// The bins for which the same fault paused before this incident, if `past` was that fault.
std::optional<std::int64_t> pause_since(const TrackedIncident& past, const TrackedIncident& open,
                                        const TimeScales& scales) {
  const std::int64_t pause = open.fired - past.last_wrong;
  const bool is_repeat = past.scope == open.scope && past.direction() == open.direction() &&
                         past.incident.measure == open.incident.measure && !past.is_own_kind() &&
                         !past.is_lasting && pause <= scales.hours(tracker_tuning.flapping_hours);
  return is_repeat ? std::optional(pause) : std::nullopt;
}

// Later bins show more of what moves with a young incident.
void widen(TrackedIncident& tracked, Finding finding) {
  if (finding.claims.size() <= tracked.claims.size() && !is_merged(finding.claims)) return;
  sort_by_pair(finding.members);
  Finding both = united(tracked, finding);
  tracked.claims = std::move(both.claims);
  tracked.members = std::move(both.members);
  sort_by_pair(tracked.members);
}

// Makes the finding the incident's whole content.
void rebuild(TrackedIncident& tracked, Finding finding, const BinContext& context) {
  sort_by_pair(finding.members);
  // What was known before the incident grew says better what its first pairs should carry.
  for (Member& member : finding.members) {
    if (const Member* old = tracked.find_member(member.pair))
      member.expected = old->expected_under(member.baseline);
  }
  // The scope is fixed, and a kind that speaks of many pairs would not fit one.
  if (tracked.scope.is_total() || tracked.scope == finding.scope || finding.kind == IncidentKind::shift) {
    tracked.incident.kind = finding.kind;
  }
  tracked.incident.score = std::max<double>(tracked.incident.score, finding.score);
  tracked.claims = std::move(finding.claims);
  tracked.members = std::move(finding.members);
  tracked.worst_departure = 0;
  set_figures(tracked, context);
}

// Members whose pairs the model has forgotten leave the incident.
std::vector<MemberReading> read_members(TrackedIncident& tracked, const ForecastFrame& frame,
                                        std::span<const SeriesScore> scores, const BinContext& context) {
  const auto view_of = [&](Pair series) {
    return (series.is_total() && context.totals != nullptr ? *context.totals : frame).at(series);
  };
  std::vector<MemberReading> readings(tracked.members.size());
  context.workers.for_each(readings.size(), lookups_per_group, [&](std::size_t index) {
    const Member& member = tracked.members[index];
    const PairForecast view = view_of(member.pair);
    if (view.slot == no_slot) return;
    const float expected = member.expected_under(view.baseline);
    const bool bound_tells = view.is_counted() && member.direction > 0 &&
                             view.observed() > tracker_tuning.telling_bound * expected;
    readings[index] = {&member, view.observed(), expected,
                       (member.pair.is_total() ? context.total_scores : scores)[view.slot].score,
                       view.is_measured() || bound_tells};
  });
  if (std::ranges::all_of(readings, &MemberReading::member)) return readings;
  std::erase_if(tracked.members, [&](const Member& member) { return view_of(member.pair).slot == no_slot; });
  return read_members(tracked, frame, scores, context);
}

double excess_of(std::span<const MemberReading> readings, const TrackedIncident& tracked) {
  double excess = 0;
  for (const MemberReading& reading : readings) {
    if (reading.is_counted && reading.member->direction == tracked.direction() &&
        covers(tracked.scope, reading.member->pair))
      excess += reading.observed - reading.expected;
  }
  return excess;
}

// What kind an incident is may show only as it gets worse.
void note_worst(TrackedIncident& tracked, float departure, std::vector<MemberReading> readings,
                const BinContext& context) {
  // A flood found in an open bin may have filled only the end of it.
  if (context.bin == tracked.fired && !tracked.fired_in_open_bin) tracked.first_departure = departure;
  if (tracked.worst_departure > 0 &&
      departure - tracked.worst_departure > tracker_tuning.ramp_step_share * tracked.first_departure) {
    tracked.first_departure = 0;
  }
  tracked.worst_departure = departure;
  set_figures(tracked, std::move(readings), context);
  Incident& incident = tracked.incident;
  if (incident.kind == IncidentKind::drop &&
      is_black_hole(incident.measure, incident.observed, incident.expected)) {
    incident.kind = IncidentKind::black_hole;
  }
  if (incident.kind == IncidentKind::surge && tracked.first_departure > 0 &&
      departure > tracker_tuning.ramp_growth * tracked.first_departure) {
    incident.kind = IncidentKind::ramp;
  }
}

bool is_calm(const TrackedIncident& tracked, float departure) {
  return departure <
             std::min(tracker_tuning.calm_share * tracked.worst_departure, tracker_tuning.calm_departure) ||
         departure <= 0;
}

// A bin that measured none of the members changes nothing.
void update(TrackedIncident& tracked, std::vector<MemberReading> readings, const BinContext& context,
            Duration bin_width) {
  if (std::ranges::none_of(readings, &MemberReading::is_counted)) return;
  const float departure = mean_departure(readings);
  tracked.departure += (context.bin == tracked.fired ? 1 : tracker_tuning.departure_smoothing) *
                       (departure - tracked.departure);
  if (is_calm(tracked, departure)) {
    ++tracked.calm_bins;
    return;
  }
  tracked.calm_bins = 0;
  tracked.last_wrong = context.bin;
  tracked.incident.excess += excess_of(readings, tracked) * to_seconds(bin_width);
  if (departure > tracked.worst_departure) note_worst(tracked, departure, std::move(readings), context);
}

}  // namespace

void Tracker::raise(Finding finding, const BinContext& context) {
  if (is_rebound(finding, context) || is_taken_by_floods(incidents_.open, finding, context)) return;
  // An incident in another measure of the same traffic keeps the finding quiet, and takes nothing from it.
  const auto is_same_measure = [&](const TrackedIncident& tracked) {
    return tracked.incident.measure == context.measure;
  };

  TrackedIncident* tracked = find_open(context, [&](const TrackedIncident& open) {
    // The first bins of a fault may show it in one measure only in part.
    const bool is_settled = open.is_hidden || context.bin - open.fired > tracker_tuning.least_calm_bins;
    return answers_for(open, is_young(open, context) && !open.is_hidden, finding, context.threshold) &&
           (is_same_measure(open) || !is_settled || !outgrows(finding, open));
  });
  if (tracked != nullptr) {
    if (!is_same_measure(*tracked)) return;
    tracked->incident.score = std::max<double>(tracked->incident.score, finding.score);
    if (tracked->is_hidden && context.is_open) {
      rebuild(*tracked, std::move(finding), context);
    } else if (is_young(*tracked, context)) {
      widen(*tracked, std::move(finding));
    }
    return;
  }

  sort_by_pair(finding.members);
  const RootCause root_cause = context.find_root_cause(finding.members);
  tracked = find_open(context, [&](const TrackedIncident& open) {
    return !open.is_hidden && shares_root_cause(open, finding, root_cause);
  });
  if (tracked != nullptr) {
    if (is_same_measure(*tracked)) rebuild(*tracked, united(*tracked, finding), context);
    return;
  }

  tracked = find_open(context, [&](const TrackedIncident& open) {
    return !open.is_hidden && is_young(open, context) && is_same_measure(open) &&
           has_grown_into(open, finding);
  });
  if (tracked == nullptr) tracked = open_new(finding, context);
  if (tracked != nullptr) rebuild(*tracked, std::move(finding), context);
}

std::vector<Pair> Tracker::follow(const ForecastFrame& frame, std::span<const SeriesScore> scores,
                                  const BinContext& context) {
  follow_each(context.measure, [&](TrackedIncident& tracked) {
    if (context.bin < tracked.fired) return true;
    update(tracked, read_members(tracked, frame, scores, context), context, grid_.width);
    if (!is_over(tracked, context.bin)) return true;
    // After a mild new normal, a step back cannot be told from a new fault.
    remember(tracked, tracked.calm_bins == 0 && tracked.departure > tracker_tuning.calm_departure);
    return false;
  });
  std::erase_if(incidents_.ended, [&](const TrackedIncident& past) {
    return context.bin - past.last_wrong >
               (past.is_lasting ? scales_.window : scales_.hours(tracker_tuning.rebound_hours)) &&
           std::ranges::none_of(incidents_.open, [&](const TrackedIncident& open) {
             return pause_since(past, open, scales_).has_value();
           });
  });
  return follow_lasting(frame, scores, context);
}

std::vector<Pair> Tracker::follow_lasting(const ForecastFrame& frame, std::span<const SeriesScore> scores,
                                          const BinContext& context) {
  std::vector<Pair> returned;
  for (TrackedIncident& past : incidents_.ended) {
    if (!past.is_lasting || past.incident.measure != context.measure || context.bin < past.fired) continue;
    const std::vector<MemberReading> readings = read_members(past, frame, scores, context);
    if (std::ranges::none_of(readings, &MemberReading::is_counted)) continue;
    // Traffic that overshoots the old level has a fault of its own.
    const float departure = mean_departure(readings);
    past.calm_bins =
        is_calm(past, departure) && departure > -tracker_tuning.calm_departure ? past.calm_bins + 1 : 0;
    if (past.calm_bins == 0) past.departure = departure;
    const bool is_step = past.departure - departure > tracker_tuning.return_step_share * past.worst_departure;
    const float hours = is_step ? tracker_tuning.calm_hours : tracker_tuning.slow_return_hours;
    if (past.calm_bins < std::max(scales_.hours(hours), tracker_tuning.least_calm_bins)) continue;
    past.is_lasting = false;
    past.last_wrong = context.bin - past.calm_bins;
    for (const MemberReading& reading : readings) {
      if (reading.is_counted) returned.push_back(reading.member->pair);
    }
  }
  return returned;
}

void Tracker::remember(const TrackedIncident& tracked, bool is_lasting) {
  if (incidents_.ended.size() == max_open_incidents) incidents_.ended.erase(incidents_.ended.begin());
  TrackedIncident& past = incidents_.ended.emplace_back(tracked);
  past.is_lasting = is_lasting && !past.members.empty();
  if (past.is_lasting && past.departure > 0) past.worst_departure = past.departure;
}

void Tracker::follow_each(Measure measure, const std::function<bool(TrackedIncident&)>& goes_on,
                          std::optional<IncidentKind> own_kind) {
  std::erase_if(incidents_.open, [&](TrackedIncident& tracked) {
    const bool is_chosen = own_kind ? tracked.incident.kind == *own_kind : !tracked.is_own_kind();
    if (tracked.incident.measure != measure || !is_chosen || goes_on(tracked)) return false;
    if (own_kind == IncidentKind::flood) remember(tracked, false);
    resolve(tracked, grid_.end_of(tracked.last_wrong));
    return true;
  });
}

TrackedIncident* Tracker::find(std::uint64_t id) {
  const auto found =
      std::ranges::find(incidents_.open, id, [](const TrackedIncident& open) { return open.incident.id; });
  return found == incidents_.open.end() || found->is_hidden ? nullptr : &*found;
}

void Tracker::accept(std::uint64_t id, BinIndex end) {
  resolve_if(end, [&](const TrackedIncident& open) {
    if (open.incident.id != id) return false;
    if (open.incident.measure->kind == MeasureKind::traffic && open.incident.kind != IncidentKind::silence)
      remember(open, true);
    return true;
  });
}

void Tracker::set_policies(const Policies& policies) {
  policies_ = &policies;
  for (TrackedIncident& open : incidents_.open) open.incident.labels = policies.labels_of(open.incident);
}

void Tracker::resolve_if(BinIndex end, const std::function<bool(const TrackedIncident&)>& chosen) {
  std::erase_if(incidents_.open, [&](TrackedIncident& tracked) {
    if (!chosen(tracked)) return false;
    resolve(tracked, grid_.start_of(std::max(end, tracked.fired + 1)));
    return true;
  });
}

std::vector<IncidentEvent> Tracker::take_events() {
  for (TrackedIncident& tracked : incidents_.open) announce(tracked);
  std::ranges::stable_sort(events_, {}, [](const IncidentEvent& event) { return event.incident.id; });
  return std::exchange(events_, {});
}

void Tracker::resume(TrackedIncidents earlier) {
  for (TrackedIncident& tracked : earlier.open) {
    if (!tracked.is_hidden) tracked.announced = tracked.incident.severity;
    const auto place = std::ranges::upper_bound(incidents_.open, tracked.incident.id, {},
                                                [](const TrackedIncident& open) { return open.incident.id; });
    incidents_.open.insert(place, std::move(tracked));
  }
  std::ranges::move(earlier.ended, std::back_inserter(incidents_.ended));
  incidents_.last_id = std::max(incidents_.last_id, earlier.last_id);
}

bool Tracker::is_young(const TrackedIncident& tracked, const BinContext& context) const {
  return context.bin - tracked.fired <= scales_.hours(tracker_tuning.young_hours);
}

bool Tracker::is_rebound(const Finding& finding, const BinContext& context) const {
  const auto explains = [&](const TrackedIncident& past) {
    const bool was_long = past.last_wrong - past.fired > scales_.hours(tracker_tuning.new_normal_hours);
    const double leeway =
        was_long && !past.is_lasting ? tracker_tuning.long_rebound_leeway : tracker_tuning.rebound_leeway;
    return past.incident.measure->family == context.measure->family && undoes(finding, context, past, leeway);
  };
  return std::ranges::any_of(incidents_.open, explains) || std::ranges::any_of(incidents_.ended, explains);
}

bool Tracker::is_over(const TrackedIncident& tracked, BinIndex bin) const {
  std::int64_t needed = std::max(scales_.hours(tracker_tuning.calm_hours), tracker_tuning.least_calm_bins);
  for (const TrackedIncident& past : incidents_.ended)
    needed = std::max(needed, tracker_tuning.flapping_calm * pause_since(past, tracked, scales_).value_or(0));

  const bool is_grave =
      tracked.incident.severity == Severity::critical && tracked.departure > tracker_tuning.lasting_departure;
  const bool is_new_normal = !is_grave && tracked.calm_bins == 0 &&
                             bin - tracked.fired >= scales_.hours(tracker_tuning.new_normal_hours);
  return tracked.calm_bins >= needed || is_new_normal || tracked.members.empty();
}

// Only an incident in the same family of measures can have to do with a finding.
TrackedIncident* Tracker::find_open(const BinContext& context,
                                    const std::function<bool(const TrackedIncident&)>& chosen) {
  const auto found = std::ranges::find_if(incidents_.open, [&](const TrackedIncident& open) {
    return open.incident.measure->family == context.measure->family && !open.is_own_kind() && chosen(open);
  });
  return found == incidents_.open.end() ? nullptr : &*found;
}

TrackedIncident* Tracker::open_new(const Finding& finding, const BinContext& context) {
  if (incidents_.open.size() >= max_open_incidents) {
    ++suppressed.limit;
    return nullptr;
  }
  return &incidents_.open.emplace_back(TrackedIncident{
      .incident = {.id = ++incidents_.last_id,
                   .measure = context.measure,
                   .fired = grid_.start_of(context.bin),
                   .start = grid_.start_of(context.bin - finding.bins_ago),
                   .origin = std::string(name_of(context.names, finding.scope.origin)),
                   .destination = std::string(name_of(context.names, finding.scope.destination)),
                   .recurring = finding.is_recurring},
      .scope = finding.scope,
      .fired_in_open_bin = context.is_open,
      .fired = context.bin,
      .last_wrong = context.bin});
}

void Tracker::announce(TrackedIncident& tracked) {
  using enum IncidentEvent::Change;
  if (!tracked.announced) {
    const bool was_hidden = tracked.is_hidden;
    tracked.is_hidden = std::ranges::any_of(
        false_alarms_, [&](const Incident& false_alarm) { return is_like(false_alarm, tracked.incident); });
    suppressed.false_alarm += tracked.is_hidden && !was_hidden ? 1 : 0;
    if (tracked.is_hidden) return;
    tracked.incident.fired = grid_.start_of(tracked.last_wrong);
    if (policies_ != nullptr) tracked.incident.labels = policies_->labels_of(tracked.incident);
  }
  const std::optional<Severity> before = std::exchange(tracked.announced, tracked.incident.severity);
  const IncidentEvent::Change since = before == tracked.announced ? continued : escalated;
  events_.push_back({before ? since : opened, tracked.incident});
}

void Tracker::resolve(TrackedIncident& tracked, Timestamp end) {
  if (!tracked.announced) announce(tracked);
  if (tracked.is_hidden) return;
  tracked.incident.end = end;
  events_.push_back({IncidentEvent::Change::resolved, tracked.incident});
}

}  // namespace lacuna::alerts
