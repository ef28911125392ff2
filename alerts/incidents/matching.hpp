// Whether a finding is news, or belongs to an incident that is known already.
#pragma once

#include "alerts/findings/finding.hpp"
#include "alerts/incidents/tracked_incident.hpp"

namespace lacuna::alerts {

// Whether an open incident covers the finding as it stands. A young one covers more.
bool answers_for(const TrackedIncident& open, bool is_young, const Finding& finding, float threshold);

// Whether one of the two has hit a *block*, the traffic from some origins to some destinations, and most of
// what is wrong in the other is such traffic too. A block's noisy pairs come into alarm some bins after the
// others.
bool shares_block(const TrackedIncident& open, const Finding& finding);

// Whether the topology confirms an incident's first suspect as the cause of this finding too.
bool shares_root_cause(const TrackedIncident& open, const Finding& finding, const RootCause& root_cause);

// Whether the finding is wider than one pair, and contains the incident's scope.
bool has_grown_into(const TrackedIncident& open, const Finding& finding);

// Whether a finding only takes an incident's pairs back to within `leeway` times where they
// were before it.
bool undoes(const Finding& finding, const BinContext& context, const TrackedIncident& past, double leeway);

// The incident with the finding's claims and members added.
Finding united(const TrackedIncident& open, const Finding& finding);

// Whether a finding in another measure has departed so much further than the incident that it is news.
bool outgrows(const Finding& finding, const TrackedIncident& open);

// Whether floods on addresses explain a finding. If so, their incidents take it over.
bool is_taken_by_floods(std::span<TrackedIncident> open, const Finding& finding, const BinContext& context);

}  // namespace lacuna::alerts
