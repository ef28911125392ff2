#pragma once

#include <string>
#include <vector>

#include "core/time.hpp"

namespace lacuna::pipeline {

// A time in which the traffic from and to some nodes, or of one pair, raises no incident and teaches the
// model nothing. It covers every bin that it overlaps.
struct MaintenanceSpan {
  std::vector<std::string> nodes;  // empty: all of them
  Timestamp from;
  Timestamp until;
  std::vector<std::string>
      pair;  // in place of nodes: an origin and a destination, either of which may be "*"

  bool overlaps(BinGrid grid, BinIndex bin) const {
    return from < grid.end_of(bin) && grid.start_of(bin) < until;
  }

  bool operator==(const MaintenanceSpan&) const = default;

  // A checkpoint has the pairs in a section of their own.
  template <typename Archive>
  void serialize(Archive& archive) {
    archive(nodes, from, until);
  }
};

}  // namespace lacuna::pipeline
