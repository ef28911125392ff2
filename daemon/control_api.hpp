#pragma once

#include "daemon/analysis.hpp"
#include "daemon/intake.hpp"
#include "daemon/router.hpp"

namespace lacuna::daemon {

// The routes that only a live daemon has: measurements, maintenance windows, accepting a new normal, and
// health. The intake and the analysis must outlive the router.
void add_control_api(Router& router, Intake& intake, Analysis& analysis);

}  // namespace lacuna::daemon
