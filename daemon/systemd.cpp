#include "daemon/systemd.hpp"

#include <systemd/sd-daemon.h>

#include <cstdint>

namespace lacuna::daemon {

Systemd::Systemd() {
  constexpr int pings_per_timeout = 4;  // so that one slow tick does not look like a hang
  std::uint64_t timeout_microseconds = 0;
  if (sd_watchdog_enabled(0, &timeout_microseconds) > 0)
    interval_ = std::chrono::microseconds(timeout_microseconds / pings_per_timeout);
}

void Systemd::ready() {
  sd_notify(0, "READY=1");
}

void Systemd::stopping() {
  sd_notify(0, "STOPPING=1");
}

void Systemd::alive() {
  const auto now = std::chrono::steady_clock::now();
  if (interval_.count() == 0 || now < next_) return;
  next_ = now + interval_;
  sd_notify(0, "WATCHDOG=1");
}

}  // namespace lacuna::daemon
