// How surprising each node's traffic in and out is, and the whole network's.
//
// A total's departure is a robust mean of its pairs' departures, in which steady pairs count for more. It
// answers to many pairs that move together, however slightly, and never to one.
#pragma once

#include <cstddef>
#include <vector>

#include "alerts/scoring/pair_scorer.hpp"

namespace lacuna::alerts {

// A total with fewer measured pairs than this has no score.
inline constexpr std::size_t least_pooled_pairs = 4;

class TotalScorer {
 public:
  explicit TotalScorer(const TimeScales& scales);

  // Scores the bin that `pairs` has just scored, and learns the totals' usual variances. By total_index.
  std::vector<SeriesScore> score(const ForecastFrame& frame, const PairScorer& pairs, std::size_t node_count,
                                 const Workers& workers = {});

  void forget(NodeId node) {
    for (const Pair scope : {Pair{node, any_node}, Pair{any_node, node}}) {
      if (total_index(scope) < variances_.size()) variances_[total_index(scope)] = {};
    }
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    float unused = 0;  // keeps its place in the format
    archive(variances_, unused);
  }

 private:
  float hour_bins_;
  std::size_t first_day_bins_;
  float keep_variance_;
  std::vector<Average> variances_;  // mean squares; the lanes are the step tests
};

}  // namespace lacuna::alerts
