#pragma once

#include <vector>

#include "config/schema.hpp"
#include "daemon/inputs/prometheus/options.hpp"

namespace lacuna::config {

Key prometheus_keys(std::vector<daemon::PrometheusOptions>& queries);

Key interface_source_keys(std::vector<daemon::InterfaceSource>& sources);

}  // namespace lacuna::config
