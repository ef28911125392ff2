#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "alerts/findings/finding.hpp"
#include "alerts/policies.hpp"
#include "core/forecast.hpp"
#include "core/incident.hpp"
#include "core/workers.hpp"

namespace lacuna::alerts {

// An incident, with what it takes to follow it from bin to bin.
struct TrackedIncident {
  Incident incident;
  Pair scope;
  std::vector<Claim> claims;    // the first gives the incident's direction
  std::vector<Member> members;  // ascending
  bool fired_in_open_bin = false;
  BinIndex fired{};
  BinIndex last_wrong{};
  std::int64_t calm_bins = 0;  // in a row
  // The members' departure from what was expected, in the logarithm: lately, at its worst, and at first. The
  // last becomes 0 once the departure has jumped, since the incident is then no ramp.
  float departure = 0;
  float worst_departure = 0;
  float first_departure = 0;
  std::optional<Severity> announced;  // in its last event
  bool is_hidden = false;             // it is like a false alarm, and nobody is told of it while it stays so
  bool is_lasting = false;   // it has ended as the new normal, and its traffic has not gone back since
  FlowRates flood_excess{};  // of the kind flood: the most so far

  // Whether it is found and followed by a detector of its own, and not against the forecast.
  bool is_own_kind() const {
    return incident.kind == IncidentKind::flood || incident.kind == IncidentKind::silence;
  }

  int direction() const { return claims.front().direction; }

  const Member* find_member(Pair pair) const {
    const auto found = std::ranges::lower_bound(members, pair, {}, &Member::pair);
    return found != members.end() && found->pair == pair ? &*found : nullptr;
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(incident, scope.origin, scope.destination, claims, members, fired, last_wrong, calm_bins,
            fired_in_open_bin, departure, worst_departure, first_departure);
  }
};

// The bin that a measure's findings belong to.
struct BinContext {
  BinIndex bin{};
  Measure measure;
  NodeNames names;                    // by slot
  const ClosedBin* source = nullptr;  // for its top talkers
  float threshold = 0;
  float typical_rate = 0;
  bool is_open = false;
  FindRootCause find_root_cause;
  const ForecastFrame* pairs = nullptr;
  // The measured totals, and their scores by slot.
  const ForecastFrame* totals = nullptr;
  std::span<const SeriesScore> total_scores;
  const Policies* policies = nullptr;
  std::function<bool(Pair)> is_muted;  // by maintenance
  Workers workers;

  Treatment treatment_of(Pair scope) const { return policies != nullptr ? policies->of(scope) : Treatment(); }
};

}  // namespace lacuna::alerts
