// An incident that an operator has marked as a false alarm hides later ones like it: those of the same scope
// and direction that are not much larger.
#pragma once

#include "core/incident.hpp"

namespace lacuna::alerts {

bool is_like(const Incident& false_alarm, const Incident& incident);

}  // namespace lacuna::alerts
