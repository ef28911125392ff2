#pragma once

#include <vector>

#include "alerts/policies.hpp"
#include "alerts/root_cause/topology.hpp"
#include "core/measure.hpp"

namespace lacuna::alerts {

struct Options {
  // Above 1 raises more incidents, below 1 fewer. Scores do not depend on it.
  double sensitivity = 1;
  // A departure from the forecast smaller than this raises no incident: in a trace's unit, or bytes a second.
  double min_rate = 0;
  double min_packet_rate = 0;  // the same for packets a second
  std::vector<Link> links;     // with none, only nodes are suspects
  std::vector<Policy> policies;

  double min_rate_of(Measure measure) const {
    return measure == Measure::packets ? min_packet_rate : min_rate;
  }
};

}  // namespace lacuna::alerts
