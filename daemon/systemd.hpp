#pragma once

#include <chrono>

namespace lacuna::daemon {

// Tells systemd how the daemon is doing. Without systemd it does nothing.
class Systemd {
 public:
  Systemd();

  static void ready();
  static void stopping();

  // Call it often, from the loop whose health matters; it passes on only as many as the watchdog needs.
  void alive();

 private:
  std::chrono::microseconds interval_{0};  // 0 without a watchdog
  std::chrono::steady_clock::time_point next_;
};

}  // namespace lacuna::daemon
