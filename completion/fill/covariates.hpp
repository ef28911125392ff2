// Covariates: series that go on through a pair's gaps and tend to move with it.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "completion/fill/panel.hpp"
#include "completion/tensor/fit.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

class Covariates {
 public:
  // The tensor's term; the pair's own daily and hourly cycles; its reverse; and the pairs most like it from
  // the same origin, and to the same destination.
  static constexpr std::size_t count = 6;

  // `dynamics` has one entry for each block of the panel, which must outlive this.
  Covariates(const Panel& panel, std::span<const Dynamics> dynamics, const std::optional<Fit>& fit,
             const TimeScales& scales, const Workers& workers);

  std::array<Series, count> of(std::size_t block) const;

  // The first of those, in one cell.
  float tensor(std::size_t pair, std::size_t bin) const {
    return tensor_.empty() ? 0 : tensor_[pair / lane_count][bin][pair % lane_count];
  }

  // The share of the pairs from a pair's origin, and to its destination, that a bin measured.
  std::array<float, 2> measured_shares(std::size_t pair, std::size_t bin) const;

 private:
  struct Peers {
    std::vector<std::size_t> largest;  // pairs, by their place in the panel
    std::vector<float> seen_share;     // by bin
  };

  void add_peers(std::size_t pair, std::span<const std::size_t> peers, Series& covariate) const;

  const Panel& panel_;
  std::vector<Series> tensor_;  // by block; empty without a fit
  TimeScales scales_;
  // By pair, then four bins at a time: its values with the gaps smoothed over, and their recent changes at
  // unit length.
  std::vector<std::vector<Lanes>> filled_;
  std::vector<std::vector<Lanes>> changes_;
  std::vector<Peers> origins_;
  std::vector<Peers> destinations_;
};

}  // namespace lacuna::completion
