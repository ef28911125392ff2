#pragma once

#include <vector>

#include "core/bin.hpp"
#include "core/incident.hpp"

namespace lacuna::alerts {

// The top talkers of an incident's own scope. A bin has them by destination, each with its main origin.
std::vector<Talker> talkers_of(const Incident& incident, const ClosedBin& bin);

}  // namespace lacuna::alerts
