// Series that go on through a pair's gaps and tend to move with it.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "completion/fitter.hpp"
#include "completion/pace.hpp"
#include "completion/panel.hpp"

namespace lacuna::completion {

class Guides {
 public:
  // The tensor's term; the pair's own daily and hourly cycles; its reverse; and the pairs most like it from
  // the same origin, and to the same destination.
  static constexpr std::size_t count = 6;

  // `dynamics` has one entry for each block of the panel, which must outlive this.
  Guides(const Panel& panel, std::span<const Dynamics> dynamics, const std::optional<Fit>& fit,
         const Pace& pace);

  std::array<Series, count> of(std::size_t block) const;

  // The share of the pairs from a pair's origin, and to its destination, that a bin measured.
  std::array<float, 2> company(std::size_t pair, std::size_t bin) const;

 private:
  struct Peers {
    std::vector<std::size_t> largest;  // pairs, by their place in the panel
    std::vector<float> seen_share;     // by bin
  };

  void add_peers(std::size_t pair, std::span<const std::size_t> peers, Series& guide) const;

  const Panel& panel_;
  std::vector<Series> tensor_;  // by block; empty without a fit
  Pace pace_;
  // By pair, then bin: its values with the gaps smoothed over, and their recent changes at unit length.
  std::vector<std::vector<float>> filled_;
  std::vector<std::vector<Lanes>> changes_;
  std::vector<Peers> origins_;
  std::vector<Peers> destinations_;
};

}  // namespace lacuna::completion
