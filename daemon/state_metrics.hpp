#pragma once

#include "daemon/exposition.hpp"
#include "pipeline/maintenance.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// What more than one role tells of itself.
void expose_build(Exposition& metrics);
void expose_connection(Exposition& metrics, bool is_connected);
void expose_state(Exposition& metrics, const pipeline::StoreHealth& health);

void expose_maintenance(Exposition& metrics, const pipeline::MaintenancePlan& plan, Timestamp now);

}  // namespace lacuna::daemon
