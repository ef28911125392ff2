#pragma once

#include <chrono>
#include <optional>

#include "alerts/options.hpp"
#include "completion/options.hpp"
#include "daemon/address.hpp"
#include "daemon/analysis_metrics.hpp"
#include "daemon/cluster/options.hpp"
#include "daemon/notify/options.hpp"
#include "daemon/router.hpp"
#include "daemon/udp_receiver.hpp"
#include "ingest/flows/options.hpp"
#include "pipeline/state/options.hpp"

namespace lacuna::daemon {

inline constexpr Duration default_bin = std::chrono::minutes(1);

// All that a configuration file can set.
struct Options {
  Address http{"127.0.0.1", 9730};
  Access access;
  std::optional<Duration> bin;  // empty: a trace's own step, or else default_bin
  Duration lateness = std::chrono::minutes(2);
  std::optional<kernels::Backend> backend;  // empty: the GPU if there is one. It settles model.backend
  completion::Options model;
  alerts::Options alerts;
  MetricsOptions metrics;
  ReceiverOptions receiver;
  flows::Options flows;
  pipeline::StateOptions state;
  NotifyOptions notify;
  ClusterOptions cluster;
};

}  // namespace lacuna::daemon
