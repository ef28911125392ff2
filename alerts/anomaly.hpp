// The words between scoring and incidents: anomalies are grouped, and each group is explained as a finding.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "alerts/verdict.hpp"
#include "core/incident.hpp"
#include "core/node.hpp"

namespace lacuna::alerts {

// One series that stands out in one bin.
struct Anomaly {
  Pair scope;         // between node slots; any_node at an end makes it a total
  float score = 0;    // may be below the threshold: such a series only lends support
  int direction = 1;  // −1 for less traffic than expected
  std::size_t test = 0;
  float departure = 0;  // its size, in the logarithm
  float excess = 0;     // of a pair: observed less expected
  // A pair's last measured residuals, newest first, in deviations from its level before the change. Empty
  // for a total, for a pair with too short a past, and for a flood in a bin that is still open.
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
  float observed = 0;  // when it was found, like the score
  float score = 0;

  // What it would carry under a later baseline, had nothing happened. A baseline learns from a lasting
  // incident, so it may explain only so much.
  float expected_under(float later_baseline) const {
    constexpr float reach = 0.9F;
    return expected * std::exp(std::clamp(later_baseline - baseline, -reach, reach));
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pair.origin, pair.destination, direction, expected, baseline, observed, score);
  }
};

// Within about ±3, even for a black hole.
inline float log_ratio(float observed, float expected) {
  const double offset = 0.05 * std::max(observed, expected) + 1e-30;
  return static_cast<float>(std::log((observed + offset) / (expected + offset)));
}

struct Accusation {
  std::vector<Suspect> suspects;
  // The links and routers near the top of that list through which most of the traffic has gone wrong.
  std::vector<Suspect> convicted;
};

// Ranks the suspects for an incident's members, which are in ascending order and hold one bin's rates.
using Blame = std::function<Accusation(std::span<const Member>)>;

struct Finding {
  Pair scope;
  IncidentKind kind = IncidentKind::surge;
  float score = 0;
  std::int64_t bins_ago = 0;  // when it began
  std::vector<Claim> claims;  // the scope's own first
  std::vector<Member> members;
};

// Less than this share of the expected traffic is a black hole.
inline constexpr float black_hole_share = 0.02F;

constexpr bool covers(Pair scope, Pair inner) {
  return (scope.origin == any_node || scope.origin == inner.origin) &&
         (scope.destination == any_node || scope.destination == inner.destination);
}

}  // namespace lacuna::alerts
