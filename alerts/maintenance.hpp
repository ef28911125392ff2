#pragma once

#include <string>
#include <vector>

#include "core/time.hpp"

namespace lacuna::alerts {

// A time in which the traffic from and to some nodes raises no incident and teaches the model nothing. It
// covers every bin that it overlaps.
struct Maintenance {
  std::vector<std::string> nodes;  // empty: all of them
  Timestamp from;
  Timestamp until;

  bool overlaps(Timestamp start, Timestamp end) const { return from < end && start < until; }

  bool operator==(const Maintenance&) const = default;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(nodes, from, until);
  }
};

}  // namespace lacuna::alerts
