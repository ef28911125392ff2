#pragma once

#include <span>

#include "alerts/findings/finding.hpp"
#include "alerts/scoring/scored_bin.hpp"

namespace lacuna::alerts {

// Names a group's kind, its pairs and its start, and finds where its traffic went if it has only moved.
// `anomalies` are all of the bin's.
Finding diagnose(const Group& group, std::span<const Anomaly> anomalies, const ScoredBin& scored,
                 const Workers& workers);

// The kind of a plain rise or fall over a scope.
IncidentKind plain_kind(Pair scope, int direction);

}  // namespace lacuna::alerts
