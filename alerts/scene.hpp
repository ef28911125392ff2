// A scored bin, read one pair at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "alerts/anomaly.hpp"
#include "alerts/scorer.hpp"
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
          .history = bin.history[lane]};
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
  const Scorer& scorer;

  // What a pair would carry now without the change that a test looks for.
  float expected_before(const PairView& view, std::size_t test) const {
    if (view.usual <= 0) return 0;
    return std::max(std::exp(view.baseline + scorer.level_before(view.slot, test)) - view.offset, 0.F);
  }
};

}  // namespace lacuna::alerts
