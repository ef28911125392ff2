// The routes that a live daemon has and a replay does not. What they are given must outlive them.
#pragma once

#include "daemon/http/routes.hpp"

namespace lacuna::daemon {

class AnalyserThread;
class BinConsumer;
class FlowInput;

// /healthz and /readyz.
void add_health_api(Routes& routes, const BinConsumer& consumer);

// Maintenance windows and verdicts.
void add_control_api(Routes& routes, const FlowInput& flows, AnalyserThread& analysis);

}  // namespace lacuna::daemon
