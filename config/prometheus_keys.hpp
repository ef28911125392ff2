#pragma once

#include <vector>

#include "config/schema.hpp"
#include "daemon/inputs/prometheus/options.hpp"

namespace lacuna::config {

Key prometheus_keys(std::vector<daemon::PrometheusOptions>& queries);

}  // namespace lacuna::config
