#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/options.hpp"
#include "completion/options.hpp"
#include "daemon/cluster/options.hpp"
#include "daemon/endpoint.hpp"
#include "daemon/http/routes.hpp"
#include "daemon/inputs/flows/udp_receiver.hpp"
#include "daemon/inputs/prometheus/options.hpp"
#include "daemon/metrics/options.hpp"
#include "daemon/notify/options.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/input.hpp"
#include "pipeline/state/options.hpp"

namespace lacuna::daemon {

inline constexpr Duration default_bin = std::chrono::minutes(1);

// All that a configuration file can set.
struct Options {
  Endpoint http{"127.0.0.1", 9730};
  Access access;
  std::optional<Duration> bin;  // empty: a trace's own step, or else default_bin
  Duration lateness = std::chrono::minutes(2);
  std::optional<kernels::Backend> backend;  // empty: the GPU if there is one. It settles model.backend
  completion::Options model;
  alerts::Options alerts;
  MetricsOptions metrics;
  UdpOptions receiver;
  flows::Options flows;
  std::vector<PrometheusOptions> prometheus;
  std::vector<InterfaceSource> interface_sources;
  std::map<std::string, std::string> new_names;  // of renamed nodes, by their former ones
  pipeline::StateOptions state;
  NotifyOptions notify;
  ClusterOptions cluster;

  ingest::Timing timing() const { return {{bin.value_or(default_bin)}, lateness}; }
  // Edges and analysers must agree on this. It is 0 if no mapping is configured.
  std::uint64_t mapping_fingerprint() const;
  NodeNames configured_nodes() const;  // none if no mapping is configured
};

// The parts of the configuration in which the two differ, of those that a reload cannot change.
std::vector<std::string_view> keys_that_need_a_restart(const Options& running, const Options& wanted);

}  // namespace lacuna::daemon
