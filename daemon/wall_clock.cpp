#include "daemon/wall_clock.hpp"

#include <chrono>

namespace lacuna::daemon {

Timestamp wall_clock() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

}  // namespace lacuna::daemon
