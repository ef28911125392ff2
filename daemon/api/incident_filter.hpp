#pragma once

#include "daemon/http/routes.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// What a request for the list of incidents asks for. Throws an Error that names a malformed parameter.
pipeline::IncidentFilter incident_filter(const Parameters& parameters);

}  // namespace lacuna::daemon
