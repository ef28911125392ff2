#pragma once

#include <vector>

#include "alerts/root_cause/topology.hpp"
#include "config/schema.hpp"

namespace lacuna::config {

// The [[link]] tables.
Key link_keys(std::vector<alerts::Link>& links);

}  // namespace lacuna::config
