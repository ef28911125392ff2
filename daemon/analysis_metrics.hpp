#pragma once

#include <cstddef>

#include "core/time.hpp"
#include "daemon/exposition.hpp"
#include "kernels/solver.hpp"
#include "pipeline/board.hpp"

namespace lacuna::daemon {

struct MetricsOptions {
  std::size_t max_series = 12'000;  // of the lacuna_traffic_* metrics together
};

// The build, the bins, the traffic, the incidents and the models. `backend` is the one that was chosen.
void expose_analysis(Exposition& metrics, const pipeline::LiveView& view, BinGrid grid,
                     kernels::Backend backend, const MetricsOptions& options);

}  // namespace lacuna::daemon
