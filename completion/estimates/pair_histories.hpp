// Counts each pair's history in the daemon, and moves the estimates of thin pairs toward their prior level.
#pragma once

#include <span>
#include <vector>

#include "completion/estimates/live_estimator.hpp"
#include "completion/levels/pair_prior.hpp"

namespace lacuna::completion {

class PairHistories {
 public:
  explicit PairHistories(const TimeScales& scales) : hour_(scales.hour) {}

  // `estimates` are those of the frame, by slot.
  void add(const ForecastFrame& frame, const PairPrior& prior, std::span<LiveEstimate> estimates,
           const Workers& workers);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs_);
  }

 private:
  struct History {
    float history = 0;
    BinIndex last_measured{};

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(history, last_measured);
    }
  };

  float hour_;
  std::vector<History> pairs_;  // by slot
};

}  // namespace lacuna::completion
