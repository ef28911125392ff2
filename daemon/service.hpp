#pragma once

#include "daemon/options.hpp"

namespace lacuna::daemon {

// Runs the daemon until SIGTERM or SIGINT. Throws Error if it cannot start.
void serve(const Options& options);

}  // namespace lacuna::daemon
