// A pair with little history cannot learn its own slopes or its own noise. As far as it is thin, it takes the
// tensor's term, a level between its own and its prior, and the interval of other pairs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "completion/fill/covariates.hpp"
#include "completion/gaps/blending_network.hpp"
#include "completion/levels/pair_prior.hpp"

namespace lacuna::completion {

class ThinPairs {
 public:
  // The panel and its covariates must outlive this.
  ThinPairs(const Panel& panel, const PanelCovariates& covariates, float hour, const Workers& workers);

  // Takes a block's estimates as rates, and the distances to its pairs' nearest measured bins.
  void lean(std::size_t block, std::size_t bin, Lanes bins_away, Quantiles& rates) const;

 private:
  LaneOf<Quantiles> leaned(std::size_t pair, std::size_t bin, float bins_away, LaneOf<Quantiles> own) const;
  float term(std::size_t pair, std::size_t bin) const;
  float residual(std::size_t pair, std::size_t bin) const;
  // From those of its values whose bins also measured `mask`.
  PairSummary summary_of(std::size_t pair, std::size_t mask) const;
  float deviation(const PairSummary& own) const;
  void calibrate(std::span<const std::size_t> known, std::span<const std::size_t> thin);

  const Panel& panel_;
  const PanelCovariates& covariates_;
  float hour_;
  std::vector<PairSummary> summaries_;  // of what the tensor's term leaves; empty if no pair is thin
  PairPrior prior_;
  // The ends of the 90% interval, in deviations.
  float below_ = 0;
  float above_ = 0;
};

}  // namespace lacuna::completion
