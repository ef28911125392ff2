#include "alerts/floods/address_floods.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

namespace lacuna::alerts {

namespace {

constexpr struct AddressFloodTuning {
  // More victims than this in a flooded subnet, or victims with less than this share of its excess, are one
  // flood on the subnet.
  std::size_t most_victims = 4;
  double explaining_share = 0.5;
  // A flood is critical at this many times the usual rate, or above a limit that was given.
  double critical_ratio = 7;
  // It is over once it has been below this share of its limit for this long. A warning that has lasted for
  // the last has become the new normal.
  double calm_share = 0.75;
  float calm_hours = 0.25F;
  float new_normal_hours = 6;
  // In an open bin, rates are taken over no less than this, which is the usual active timeout.
  Duration rate_span = std::chrono::minutes(1);
  // The last minute alone counts once the whole bin is this many times the usual.
  double rising_ratio = 1.25;
} address_flood_tuning;

constexpr std::array flow_measures{Measure::bytes, Measure::packets};

std::size_t unit_of(const Incident& incident) {
  return incident.measure == Measure::packets ? 1 : 0;
}

double excess_of(const JudgedLoad& judged, std::size_t unit) {
  return judged.load->rates[unit] - judged.usual[unit];
}

// Sets the figures if this is the worst so far.
void note_load(TrackedIncident& tracked, const JudgedLoad& judged) {
  for (std::size_t unit = 0; unit < tracked.flood_excess.size(); ++unit)
    tracked.flood_excess[unit] = std::max(tracked.flood_excess[unit], excess_of(judged, unit));
  Incident& incident = tracked.incident;
  const std::size_t unit = unit_of(incident);
  if (judged.load->rates[unit] <= incident.observed) return;
  incident.observed = judged.load->rates[unit];
  incident.expected = judged.usual[unit];
  incident.score =
      std::max(incident.score, default_threshold * (1 + std::log(std::max(judged.overload(unit), 1.0))));
  incident.talkers = judged.load->talkers;
  if (incident.observed > address_flood_tuning.critical_ratio * incident.expected ||
      judged.limits[unit] == judged.load->limits[unit])
    incident.severity = Severity::critical;
}

// The flooded loads, with each fault told once: by its addresses, or else by their subnet.
std::vector<const JudgedLoad*> victims_of(std::span<const JudgedLoad> loads,
                                          const std::set<std::string_view>& open) {
  struct Inside {
    std::size_t victims = 0;
    FlowRates excess{};
  };
  std::map<std::string_view, Inside> by_subnet;
  for (const JudgedLoad& judged : loads) {
    if (judged.load->subnet.empty() || !judged.is_flooded()) continue;
    auto& [victims, excess] = by_subnet[judged.load->subnet];
    ++victims;
    excess = {excess[0] + excess_of(judged, 0), excess[1] + excess_of(judged, 1)};
  }
  std::set<std::string_view> whole;
  for (const JudgedLoad& judged : loads) {
    if (!judged.load->subnet.empty() || !judged.is_flooded()) continue;
    const std::size_t unit = judged.overload(0) > 1 ? 0 : 1;
    const auto& [victims, excess] = by_subnet[judged.load->address];
    if (victims > address_flood_tuning.most_victims ||
        excess[unit] < address_flood_tuning.explaining_share * excess_of(judged, unit))
      whole.insert(judged.load->address);
  }
  std::vector<const JudgedLoad*> victims;
  for (const JudgedLoad& judged : loads) {
    const AddressLoad& load = *judged.load;
    if (!judged.is_flooded() || open.contains(load.address)) continue;
    if (load.subnet.empty() ? whole.contains(load.address) : !whole.contains(load.subnet))
      victims.push_back(&judged);
  }
  return victims;
}

}  // namespace

void AddressFloods::raise(std::span<const JudgedLoad> loads, const FindTarget& find_target,
                          Tracker& tracker) const {
  std::set<std::string_view> open;
  for (const TrackedIncident& tracked : tracker.incidents().open) open.insert(tracked.incident.address);
  for (const JudgedLoad* victim : victims_of(loads, open)) {
    auto [scope, context, min_rates] = find_target(victim->load->node);
    const auto counts = [&, least = min_rates](std::size_t unit) {
      return victim->overload(unit) > 1 && excess_of(*victim, unit) >= least[unit];
    };
    if (context.is_muted(scope) || (!counts(0) && !counts(1))) continue;
    context.measure = flow_measures[counts(0) ? 0 : 1];
    TrackedIncident* tracked = tracker.open_new({.scope = scope}, context);
    if (tracked == nullptr) continue;
    tracked->claims = {{scope}};
    tracked->incident.kind = IncidentKind::flood;
    tracked->incident.address = victim->load->address;
    note_load(*tracked, *victim);
  }
}

bool AddressFloods::follow(TrackedIncident& tracked, std::span<const JudgedLoad> loads, BinIndex bin) {
  if (bin < tracked.fired) return true;
  Incident& incident = tracked.incident;
  const auto found =
      std::ranges::find(loads, incident.address,
                        [](const JudgedLoad& judged) -> const std::string& { return judged.load->address; });
  if (found == loads.end() ||
      std::max(found->overload(0), found->overload(1)) < address_flood_tuning.calm_share)
    return ++tracked.calm_bins < scales_.hours(address_flood_tuning.calm_hours);
  tracked.calm_bins = 0;
  tracked.last_wrong = bin;
  incident.excess += excess_of(*found, unit_of(incident)) * to_seconds(grid_.width);
  note_load(tracked, *found);
  if (incident.severity == Severity::critical ||
      bin - tracked.fired < scales_.hours(address_flood_tuning.new_normal_hours))
    return true;
  limits.accept(incident.address, tracked.flood_excess);
  return false;
}

void AddressFloods::detect(const ClosedBin& bin, const FindTarget& find_target, Tracker& tracker) {
  scans_.erase(scans_.begin(), scans_.upper_bound(bin.index));
  if (bin.matrices.empty()) return;
  const std::vector<JudgedLoad> loads = limits.judge(bin.addresses, bin.protection);
  raise(loads, find_target, tracker);
  for (const Measure measure : flow_measures)
    tracker.follow_each(
        measure, [&](TrackedIncident& tracked) { return follow(tracked, loads, bin.index); },
        IncidentKind::flood);
}

void AddressFloods::scan_open_bin(const ClosedBin& so_far, Timestamp now, const FindTarget& find_target,
                                  Tracker& tracker) {
  if (so_far.addresses.empty()) return;
  const Duration span = std::min(address_flood_tuning.rate_span, grid_.width);
  std::deque<Scan>& scans = scans_[so_far.index];
  while (!scans.empty() && scans.front().time < now - span) scans.pop_front();
  Scan& scan = scans.emplace_back(Scan{now});
  const double width = to_seconds(grid_.width);
  const double elapsed = to_seconds(std::clamp(now - grid_.start_of(so_far.index), span, grid_.width));
  std::vector<AddressLoad> rates = so_far.addresses;
  const std::vector<JudgedLoad> loads = limits.judge(rates, so_far.protection);
  for (std::size_t index = 0; index < rates.size(); ++index) {
    AddressLoad& load = rates[index];
    const FlowRates total = scan.totals[load.address] = load.rates;
    const auto earlier = scans.front().totals.find(load.address);
    for (std::size_t unit = 0; unit < total.size(); ++unit) {
      load.rates[unit] = total[unit] * width / elapsed;
      if (load.rates[unit] < address_flood_tuning.rising_ratio * loads[index].usual[unit]) continue;
      const double before = earlier != scans.front().totals.end() ? earlier->second[unit] : 0;
      load.rates[unit] = std::max(load.rates[unit], (total[unit] - before) * width / to_seconds(span));
    }
  }
  raise(loads, find_target, tracker);
  for (const Measure measure : flow_measures) {
    const auto grow = [&](TrackedIncident& tracked) {
      for (const JudgedLoad& judged : loads) {
        if (judged.load->address == tracked.incident.address) note_load(tracked, judged);
      }
      return true;
    };
    tracker.follow_each(measure, grow, IncidentKind::flood);
  }
}

}  // namespace lacuna::alerts
