#pragma once

#include <cstddef>

namespace lacuna::daemon {

struct MetricsOptions {
  std::size_t max_series = 12'000;  // of the lacuna_traffic_* metrics together
};

}  // namespace lacuna::daemon
