#include "daemon/supervisor.hpp"

#include <systemd/sd-daemon.h>

#include <cstdint>

namespace lacuna::daemon {

Supervisor::Supervisor() {
  std::uint64_t timeout_microseconds = 0;
  if (sd_watchdog_enabled(0, &timeout_microseconds) > 0)
    interval_ = std::chrono::microseconds(timeout_microseconds / 4);
}

void Supervisor::ready() {
  sd_notify(0, "READY=1");
}

void Supervisor::stopping() {
  sd_notify(0, "STOPPING=1");
}

void Supervisor::alive() {
  const auto now = std::chrono::steady_clock::now();
  if (interval_.count() == 0 || now < next_) return;
  next_ = now + interval_;
  sd_notify(0, "WATCHDOG=1");
}

}  // namespace lacuna::daemon
