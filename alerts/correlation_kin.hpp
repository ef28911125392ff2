// Findings that belong to an open incident although they lie outside what it has claimed.
#pragma once

#include <span>

#include "alerts/anomaly.hpp"
#include "alerts/tracker.hpp"

namespace lacuna::alerts {

// Whether these are the claims of several groups.
bool is_joined(std::span<const Claim> claims);

// Whether a node's total is in alarm only through the pairs that it has in common with a joined incident.
bool echoes(const Case& open, const Finding& finding);

// Whether one of the two has hit a *block*, the traffic from some origins to some destinations, and most of
// what is wrong in the other is such traffic too. A block's noisy pairs come into alarm some bins after the
// others.
bool shares_block(const Case& open, const Finding& finding);

// Whether the topology convicts an incident's first suspect of this finding too.
bool shares_culprit(const Case& open, const Finding& finding, const Accusation& accusation);

// The incident with the finding's claims and members added.
Finding united(const Case& open, const Finding& finding);

}  // namespace lacuna::alerts
