// The words between scoring and incidents: anomalies are grouped, and each group is explained as a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/incident.hpp"
#include "core/node.hpp"

namespace lacuna::alerts {

// One series that stands out in one bin.
struct Anomaly {
  Pair scope;         // between node slots; any_node at an end makes it a total
  float score = 0;    // may be below the threshold: such a series only lends support
  int direction = 1;  // −1 for less traffic than expected
  std::size_t test = 0;
  float excess = 0;  // observed less expected
  // A pair's latest residuals, newest first, in deviations from its level before the change. Empty for a
  // total, and for a flood in a bin that is still open.
  std::vector<float> trail;
};

// Anomalies with one cause.
struct Group {
  Pair scope;
  std::vector<Anomaly> members;  // the one that speaks for the group comes first
};

// Traffic that an incident answers for, so that it raises no other.
struct Claim {
  Pair scope;
  int direction = 1;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(scope.origin, scope.destination, direction);
  }
};

// A pair in an incident. Its expected rate is kept from before the change, and moves only with its baseline.
struct Member {
  Pair pair;
  int direction = 1;
  float expected = 0;
  float baseline = 0;
  float observed = 0;  // when it was found

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pair.origin, pair.destination, direction, expected, baseline, observed);
  }
};

struct Finding {
  Pair scope;
  IncidentKind kind = IncidentKind::surge;
  float score = 0;
  std::int64_t bins_ago = 0;  // when it began
  std::vector<Claim> claims;  // the scope's own first
  std::vector<Member> members;
};

constexpr bool covers(Pair scope, Pair inner) {
  return (scope.origin == any_node || scope.origin == inner.origin) &&
         (scope.destination == any_node || scope.destination == inner.destination);
}

inline constexpr Pair whole_network{any_node, any_node};

}  // namespace lacuna::alerts
