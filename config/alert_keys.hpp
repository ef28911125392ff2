#pragma once

#include "alerts/options.hpp"
#include "config/schema.hpp"

namespace lacuna::config {

// A number in the unit of the measure, which is bytes or packets, or text with a unit.
double rate_of(const Value& value, Measure measure);

Labels labels_of(const Value& table);

Key alerts_keys(alerts::Options& alerts);
Key policy_keys(std::vector<alerts::Policy>& policies);

}  // namespace lacuna::config
