// What the measured bins on one side of a bin say about it, for a block of pairs. The daemon has only the
// side before, and `complete` has both. A side that is all zero has seen nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "completion/gaps/kalman.hpp"
#include "completion/gaps/peers.hpp"

namespace lacuna::completion {

// Series that go on through a pair's gaps and tend to move with it: those of its peers, and then its own
// daily and hourly cycles.
inline constexpr std::size_t covariate_count = Peers::count + 2;
using Covariates = std::array<Lanes, covariate_count>;

inline Lanes regressed(const Covariates& slopes, const Covariates& covariates) {
  Lanes sum{};
  for (std::size_t k = 0; k < covariate_count; ++k) sum += slopes[k] * covariates[k];
  return sum;
}

// What is known of a bin without the pair's own value.
struct Surroundings {
  Surroundings(const Peers::Block& peers, Lanes daily, Lanes hourly)
      : measured_shares(peers.measured_shares) {
    std::ranges::copy(peers.values, covariates.begin());
    covariates[Peers::count] = daily;
    covariates[Peers::count + 1] = hourly;
  }

  Covariates covariates{};
  std::array<Lanes, 2> measured_shares;
  bool has_old_peers = false;  // as in a forecast, which must make do with those of the last bin
};

// How a pair behaves. A *value* is ln(rate + offset) − centre, and its *rest* is what the regression on the
// covariates leaves.
struct Traits {
  Dynamics dynamics;
  Covariates slopes{};
  Lanes noise{};   // the mean absolute error of a forecast whose variance is 1
  Lanes spread{};  // the mean absolute value
  Lanes core{};    // the mean absolute rest, without its bursts
  Lanes count{};   // of the values behind these
};

// The errors of a side's forecasts for one bin, over their deviation. They are independent from bin to bin.
struct Innovations {
  Lanes value{};
  Covariates covariates{};
};

struct Side {
  // How the averages of a side fade over a step of this many bins.
  struct Step {
    explicit Step(float hour, float step_bins = 1);

    float bins;
    float keep_lasting;
    float keep_volatility;
  };

  struct Neighbour {
    Lanes value{};
    Lanes rest{};
    Lanes bins_away{};
  };

  LaneMask has_seen() const { return nearest.bins_away > 0; }

  // Takes a bin, and moves on by a step.
  Innovations pass(Lanes value, Lanes seen, const Covariates& covariates, const Traits& traits,
                   const Step& step);

  // The same where nothing was seen.
  void skip(const Traits& traits, const Step& step) { pass(Lanes{}, Lanes{}, {}, traits, step); }

  // Adds this to all past values, as when their centre has moved.
  void shift(Lanes change);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(explained, values, steady_rests, covariate_states, lasting, volatility);
    for (Neighbour* own : {&nearest, &second}) archive(own->value, own->rest, own->bins_away);
  }

  Explained explained;
  States values;
  States steady_rests;  // without their bursts
  std::array<States, covariate_count> covariate_states;
  Neighbour nearest;
  Neighbour second;
  Average lasting;     // of the steady rests, over many hours
  Average volatility;  // the size of the last errors
};

}  // namespace lacuna::completion
