// The surroundings of every cell of a panel, from the bins on both sides of it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "completion/fill/panel.hpp"
#include "completion/gaps/side.hpp"
#include "completion/tensor/fit.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

// Of the panel's pairs.
Loadings loadings_of(const Panel& panel, const Fit& fit);

class PanelCovariates {
 public:
  // `dynamics` has one entry for each block of the panel. The panel and the loadings must outlive this.
  PanelCovariates(const Panel& panel, std::span<const Dynamics> dynamics, const Loadings& loadings,
                  const TimeScales& scales, const Workers& workers);

  // By bin.
  std::vector<Surroundings> of(std::size_t block) const;

  Peers::Block peers(std::size_t block, std::size_t bin) const;

 private:
  // With `follows_leaders`, the bins must have been added up.
  Series told_by(std::size_t block, const Dynamics& dynamics, bool follows_leaders) const;
  void add_up_bins(const Workers& workers);

  const Panel& panel_;
  TimeScales scales_;
  const Loadings& loadings_;
  Peers peers_;
  std::vector<Series> told_;  // to the peers, by block
  std::vector<Peers::Bin> bins_;
};

}  // namespace lacuna::completion
