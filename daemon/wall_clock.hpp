#pragma once

#include <chrono>

#include "core/time.hpp"

namespace lacuna::daemon {

// Only the daemon reads it; everything below is handed the time. It has a file to itself, so that a program
// that simulates time can link its own instead.
Timestamp wall_clock();

// An instant as Prometheus wants it.
constexpr double unix_seconds(Timestamp time) {
  return to_seconds(time.time_since_epoch());
}

}  // namespace lacuna::daemon
