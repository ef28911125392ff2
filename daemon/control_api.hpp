#pragma once

#include "daemon/analysis.hpp"
#include "daemon/intake.hpp"
#include "daemon/router.hpp"

namespace lacuna::daemon {

// The routes that only a live daemon has. What they are given must outlive the router.

// Measurements, exporters and health, in every role. An analyser refuses measurements.
void add_intake_api(Router& router, Intake& intake, Sink& sink, Role role);

// Maintenance windows, and accepting a new normal.
void add_control_api(Router& router, const Intake& intake, Analysis& analysis);

}  // namespace lacuna::daemon
