// How surprising each node's traffic in and out is, and the whole network's.
//
// A total's departure is a robust mean of its pairs' departures, in which steady pairs count for more. It
// answers to many pairs that move together, however slightly, and never to one.
#pragma once

#include <cstddef>
#include <vector>

#include "alerts/pair_scorer.hpp"

namespace lacuna::alerts {

class TotalScorer {
 public:
  explicit TotalScorer(const completion::Pace& pace) : keep_scale_(completion::keep_for(2 * pace.memory)) {}

  // Scores the bin that `pairs` has just scored, and learns the totals' scales. By total_index.
  std::vector<Verdict> score(const completion::Model& model, const PairScorer& pairs, std::size_t node_count);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(scales_, last_network_error_);
  }

 private:
  float keep_scale_;
  std::vector<Average> scales_;  // mean squares; the lanes are the step tests
  float last_network_error_ = 0;
};

}  // namespace lacuna::alerts
