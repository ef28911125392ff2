// What the well-measured pairs say of one whose own history is thin: its level, and how widely it varies.
// Both are node terms in the logarithm, and a pair that is larger than its nodes say is steadier. The daemon
// and `complete` lean on them by the same rules.
#pragma once

#include <algorithm>
#include <span>

#include "completion/levels/node_terms.hpp"

namespace lacuna::completion {

// A pair's *history* is the number of days that its values stand for. Values of one day say much the same of
// its level, so the first counts as one, and each other adds the share of a day that has passed since the one
// before.
inline float history_gained(float hours_since_last) {
  constexpr float separate_hours = 24;
  return std::min(hours_since_last / separate_hours, 1.F);
}

// In the logarithm.
struct PairSummary {
  Pair pair;
  float level = 0;
  float spread = 0;  // the mean absolute distance from the level
  float history = 0;
};

class PairPrior {
 public:
  // No pair with this much history is thin.
  static constexpr float most_needed_history = 4;

  PairPrior() = default;  // under which no pair is thin
  explicit PairPrior(std::span<const PairSummary> pairs);

  // From 1 with a single value, down to 0 with enough history.
  float thinness(float history) const {
    if (history >= enough_history_) return 0;
    const float reached = std::max(history - 1, 0.F) / (enough_history_ - 1);
    return 1 - reached * reached;
  }

  // Of a pair at this level.
  float spread(Pair pair, float level) const;
  // The pair's own, as far as it is not thin.
  float spread(const PairSummary& own) const;

  // What to add to a pair's estimates this long after, or before, its nearest measurement.
  float shift(const PairSummary& own, float hours_away) const;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(enough_history_, level_, level_terms_, level_error_, log_spread_, spread_terms_, spread_slope_);
  }

 private:
  float excess(Pair pair, float level) const;  // over the level that its nodes give it

  float enough_history_ = 0;
  float level_ = 0;
  NodeTerms level_terms_;
  float level_error_ = 0;  // the mean error of those two on a pair that they were not fitted to
  float log_spread_ = 0;
  NodeTerms spread_terms_;
  float spread_slope_ = 0;  // on the excess
};

}  // namespace lacuna::completion
