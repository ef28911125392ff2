// How surprising each series is: every pair, each node's traffic in and out, and the whole network.
//
// A pair takes several tests: has it stepped away from its forecast in the last one, two or four bins, and
// has it been climbing for longer? Each test's result is divided by what that test usually gives for that
// pair, upward and downward apart. A node pools its pairs' clipped results, so it answers to many pairs
// that move together, and never to one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/lanes.hpp"
#include "completion/model.hpp"

namespace lacuna::alerts {

using completion::Average;
using completion::Comparison;
using completion::Lanes;

// The outcome for one series.
struct Verdict {
  float score = 0;
  int direction = 1;     // −1 for less traffic than expected
  std::size_t test = 0;  // the one that gave the score
};

class Scorer {
 public:
  static constexpr std::array<std::size_t, 3> step_bins{1, 2, 4};
  static constexpr std::size_t ramp_test = step_bins.size();
  static constexpr std::size_t test_count = ramp_test + 1;
  static constexpr std::size_t trail_bins = 16;

  explicit Scorer(const completion::Pace& pace);

  // Scores the bin that the model has just compared, and learns the tests' scales from it.
  void score(const completion::Model& model, std::size_t node_count);

  Verdict pair(std::uint32_t slot) const;
  Verdict total(Pair scope) const;

  // The forecast of a pair's residual from before the change that a test looks for.
  float level_before(std::uint32_t slot, std::size_t test) const;

  // The usual size of a test's result for a pair, in the logarithm.
  float deviation(std::uint32_t slot, std::size_t test) const;

  // A pair's latest residuals, newest first. Where it was not measured they are its forecast.
  std::array<float, trail_bins> trail(std::uint32_t slot) const;

  // The mean usual rate of the pairs that carry anything.
  float typical_rate() const { return typical_rate_; }

  // The score above which chance alone should seldom lift any series of a network of this size.
  double threshold() const;

  void forget(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs_, outcomes_, totals_, typical_rate_, weighty_pairs_);
  }

  // The mean squares of a test's results on each side.
  struct Scale {
    Average up;
    Average down;
  };

  struct PairMemory {
    std::array<Lanes, trail_bins> residuals{};  // newest first, like the next two
    std::array<Lanes, step_bins.back()> seen{};
    std::array<Lanes, step_bins.back()> levels{};
    std::array<Scale, test_count> scales;
    Average unrest;
    Average zeros;
  };

  struct PairOutcome {
    std::array<Lanes, test_count> results{};  // in deviations
    std::array<Lanes, test_count> deviations{};
    std::array<Lanes, test_count> levels{};
    Lanes weight{};
    Lanes score{};  // signed
    Lanes test{};
  };

  // Here the lanes are the tests.
  struct Total {
    Scale scale;
    Lanes scores{};
    Lanes weight{};
  };

 private:
  void score_pairs(const Comparison& bin, PairMemory& memory, PairOutcome& outcome) const;
  void score_totals(const completion::Model& model, std::size_t node_count);

  completion::Pace pace_;
  float keep_scale_;
  float keep_unrest_;
  std::vector<PairMemory> pairs_;
  std::vector<PairOutcome> outcomes_;
  std::vector<Total> totals_;
  float typical_rate_ = 0;
  float weighty_pairs_ = 0;
};

// Totals are numbered: the network, then each node's traffic out and in.
constexpr std::size_t total_index(Pair scope) {
  if (scope.origin != any_node) return 2 * index_of(scope.origin) + 1;
  return scope.destination == any_node ? 0 : 2 * index_of(scope.destination) + 2;
}
constexpr Pair total_scope(std::size_t index) {
  if (index == 0) return {any_node, any_node};
  const NodeId node{static_cast<std::uint32_t>((index - 1) / 2)};
  return index % 2 == 1 ? Pair{node, any_node} : Pair{any_node, node};
}
constexpr std::array<std::size_t, 3> totals_of(Pair pair) {
  return {0, total_index({pair.origin, any_node}), total_index({any_node, pair.destination})};
}

}  // namespace lacuna::alerts
