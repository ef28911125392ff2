#pragma once

#include "daemon/metrics/exposition.hpp"
#include "pipeline/maintenance.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// Every role exposes these two.
void expose_build(Exposition& metrics);
void expose_state(Exposition& metrics, const pipeline::StoreHealth& health);

void expose_maintenance(Exposition& metrics, const pipeline::MaintenancePlan& plan, Timestamp now);

}  // namespace lacuna::daemon
