#pragma once

#include <cstddef>

namespace lacuna::alerts {

// What raised no incident since the start, by the reason.
struct Suppressed {
  std::size_t habit = 0;  // series, once for each bin
  std::size_t false_alarm = 0;
  std::size_t limit = 0;  // findings, once for each bin
};

}  // namespace lacuna::alerts
