// A scored bin, read one pair at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "alerts/anomaly.hpp"
#include "alerts/pair_scorer.hpp"
#include "completion/model.hpp"

namespace lacuna::alerts {

struct PairView {
  Pair pair;
  std::uint32_t slot = 0;
  bool measured = false;  // exactly, not as a lower bound
  bool counted = false;   // `observed` is what was measured, not an estimate
  float observed = 0;
  float expected = 0;
  float low = 0;
  float high = 0;
  float usual = 0;
  float offset = 0;
  float quantum = 0;
  float baseline = 0;
  float moved = 0;
  float history = 0;
  float peak = 0;

  std::size_t lane() const { return slot % completion::lane_count; }
};

inline PairView view_of(const completion::Model& model, Pair pair, std::uint32_t slot) {
  const Comparison& bin = model.comparison()[slot / completion::lane_count];
  const std::size_t lane = slot % completion::lane_count;
  const bool measured = bin.seen[lane] > 0;
  const bool counted = measured || (bin.at_least[lane] > 0 && bin.value[lane] > bin.estimate[lane]);
  return {.pair = pair,
          .slot = slot,
          .measured = measured,
          .counted = counted,
          .observed = counted ? bin.value[lane] : bin.estimate[lane],
          .expected = bin.expected[lane],
          .low = bin.low[lane],
          .high = bin.high[lane],
          .usual = bin.usual[lane],
          .offset = bin.offset[lane],
          .quantum = bin.quantum[lane],
          .baseline = bin.baseline[lane],
          .moved = bin.moved[lane],
          .history = bin.history[lane],
          .peak = bin.peak[lane]};
}

// All zero for a pair that the model does not know.
inline PairView view_of(const completion::Model& model, Pair pair) {
  const std::uint32_t slot = model.pairs().find(pair);
  return slot == completion::PairSlots::no_slot ? PairView{.pair = pair, .slot = slot}
                                                : view_of(model, pair, slot);
}

// Calls visit(PairView) for each known pair in a scope, in ascending order.
template <typename Visit>
void for_each_pair(const completion::Model& model, Pair scope, Visit visit) {
  const auto known = model.pairs().known();
  auto next = known.begin();
  if (scope.origin != any_node) {
    const Pair first{scope.origin, scope.destination == any_node ? NodeId{} : scope.destination};
    next = std::ranges::lower_bound(known, completion::key_of(first), {}, &completion::PairSlots::Known::key);
  }
  for (; next != known.end(); ++next) {
    const Pair pair = completion::pair_of(next->key);
    if (covers(scope, pair)) {
      visit(view_of(model, pair, next->slot));
    } else if (scope.origin != any_node) {
      return;
    }
  }
}

struct Scene {
  const completion::Model& model;
  const PairScorer& scorer;
  std::span<const Verdict> verdicts;  // by slot

  // A pair's residual before the change that a test looks for.
  float level_before(const PairView& view, std::size_t test) const {
    return scorer.outcome(view.slot).levels[test][view.lane()];
  }

  // What it would carry now without that change.
  float expected_before(const PairView& view, std::size_t test) const {
    if (view.usual <= 0) return 0;
    return std::max(std::exp(view.baseline + level_before(view, test)) - view.offset, 0.F);
  }

  // Of its residual from bin to bin, spikes apart.
  float deviation(const PairView& view) const {
    return std::sqrt(scorer.outcome(view.slot).core_variances[0][view.lane()] + 1e-3F);
  }
};

}  // namespace lacuna::alerts
