#pragma once

#include "core/time.hpp"
#include "daemon/metrics/exposition.hpp"
#include "daemon/metrics/options.hpp"
#include "kernels/solver.hpp"
#include "pipeline/live_results.hpp"

namespace lacuna::daemon {

// The build, the bins, the traffic, the incidents and the models. `backend` is the one that was chosen.
void expose_analysis(Exposition& metrics, const pipeline::LiveView& view, BinGrid grid,
                     kernels::Backend backend, const MetricsOptions& options);

}  // namespace lacuna::daemon
