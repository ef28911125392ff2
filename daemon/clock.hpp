#pragma once

#include <chrono>

#include "core/time.hpp"

namespace lacuna::daemon {

// Only the daemon reads it; everything below is handed the time.
inline Timestamp wall_clock() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

// An instant as Prometheus wants it.
constexpr double unix_seconds(Timestamp time) {
  return to_seconds(time.time_since_epoch());
}

}  // namespace lacuna::daemon
