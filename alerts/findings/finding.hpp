// What lies between scores and incidents: anomalies are grouped by cause, and each group is diagnosed as a
// finding.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "alerts/scoring/series_score.hpp"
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
  std::vector<float> recent;
};

// Anomalies with one cause.
struct Group {
  Pair scope;
  std::vector<Anomaly> members;  // the first gives the group its direction and its test
};

// A scope and a direction that an incident answers for, so that they raise no other.
struct Claim {
  Pair scope;
  int direction = 1;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(scope.origin, scope.destination, direction);
  }
};

// A pair, or a measured total, in an incident. Its expected rate is kept from before the change, and moves
// only with its baseline.
struct Member {
  Pair pair;
  int direction = 1;
  float expected = 0;
  float baseline = 0;
  float observed = 0;  // when it was found, like the score
  float score = 0;

  // What it would carry under a later baseline, had nothing happened. A baseline learns from a lasting
  // incident, so only this much of its change, in the logarithm, is believed.
  float expected_under(float later_baseline) const {
    constexpr float reach = 0.9F;
    return expected * std::exp(std::clamp(later_baseline - baseline, -reach, reach));
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pair.origin, pair.destination, direction, expected, baseline, observed, score);
  }
};

// ln(observed / expected), with a share of `size` added to both. It stays within about ±3, even for a black
// hole.
inline double log_ratio(float observed, float expected, double size) {
  constexpr double offset_share = 0.05;
  const double offset = offset_share * size + std::numeric_limits<float>::min();
  return std::log((observed + offset) / (expected + offset));
}
inline float log_ratio(float observed, float expected) {
  return static_cast<float>(log_ratio(observed, expected, std::max(observed, expected)));
}

struct RootCause {
  std::vector<Suspect> suspects;
  // The links and routers near the top of that list through which most of the traffic has gone wrong.
  std::vector<Suspect> confirmed;
};

// Ranks the suspects for an incident's members, which are in ascending order and hold one bin's rates.
using FindRootCause = std::function<RootCause(std::span<const Member>)>;

struct Finding {
  Pair scope;
  IncidentKind kind = IncidentKind::surge;
  float score = 0;
  std::int64_t bins_ago = 0;  // when it began
  std::vector<Claim> claims;  // the scope's own first
  std::vector<Member> members;
  bool is_recurring = false;

  int direction() const { return claims.front().direction; }

  struct Sums {
    double observed = 0;
    double expected = 0;
  };
  Sums in_scope() const {
    Sums sums;
    for (const Member& member : members) {
      if (covers(scope, member.pair))
        sums = {sums.observed + member.observed, sums.expected + member.expected};
    }
    return sums;
  }
};

// Whether these are the claims of several groups. A node and its reverse, or a shift and its partner, take
// two claims without any merging.
inline bool is_merged(std::span<const Claim> claims) {
  return claims.size() > 2;
}

inline bool is_black_hole(Measure measure, double observed, double expected) {
  constexpr float most_share = 0.02F;  // of the expected traffic
  return measure->zero_is_outage && observed < most_share * expected;
}

}  // namespace lacuna::alerts
