#pragma once

#include <string>
#include <vector>

#include "core/time.hpp"

namespace lacuna::pipeline {

// A time in which the traffic from and to some nodes raises no incident and teaches the model nothing. It
// covers every bin that it overlaps.
struct MaintenanceSpan {
  std::vector<std::string> nodes;  // empty: all of them
  Timestamp from;
  Timestamp until;

  bool overlaps(BinGrid grid, BinIndex bin) const {
    return from < grid.end_of(bin) && grid.start_of(bin) < until;
  }

  bool operator==(const MaintenanceSpan&) const = default;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(nodes, from, until);
  }
};

}  // namespace lacuna::pipeline
