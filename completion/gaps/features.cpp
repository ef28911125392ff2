#include "completion/gaps/features.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct FeatureTuning {
  // The weight of a covariate's innovation, before its slope is added.
  float least_slope = 0.35F;
  // These keep deviations, differences and ratios above zero, in the logarithm.
  float least_deviation = 1e-3F;
  float least_difference = 0.01F;
  float least_volatility = 0.1F;
} feature_tuning;

// The two measured bins on each side. The nearer side comes first, so that what is learnt of one side holds
// for the other, and it stands in for a side that has seen nothing.
struct Neighbours {
  Neighbours(const Side& before, const Side& after) : is_one_sided(~(before.has_seen() & after.has_seen())) {
    const LaneMask is_after =
        is_one_sided ? after.has_seen() : after.nearest.bins_away < before.nearest.bins_away;
    close = choose_lanes(is_after, after.nearest, before.nearest);
    close_next = choose_lanes(is_after, after.second, before.second);
    far = choose_lanes(is_after ^ is_one_sided, before.nearest, after.nearest);
    far_next = choose_lanes(is_after ^ is_one_sided, before.second, after.second);
    for (Side::Neighbour* own : {&close, &close_next, &far}) own->bins_away = max(own->bins_away, 1);
  }

  LaneMask is_one_sided;
  Side::Neighbour close;
  Side::Neighbour close_next;
  Side::Neighbour far;
  Side::Neighbour far_next;
};

Lanes mean_of_both(Average one, const Average& other) {
  one.add(other.mean, other.weight, 1);
  return one.mean;
}

// Near enough to the logarithm for the network to read, from a float's bits alone.
Lanes rough_log(Lanes x) {
  const auto one = std::bit_cast<LaneMask>(all(1));
  return __builtin_convertvector(std::bit_cast<LaneMask>(x) - one, Lanes) * (ln2 / (1 << mantissa_bits));
}

}  // namespace

LACUNA_LANES_KERNEL Features features_of(const Side& before, const Side& after, const Surroundings& now,
                                         const Traits& traits, const Quartiles* quartiles, float hour) {
  const Bridge bridge(before.explained, after.explained, traits.dynamics);
  Covariates innovations{};
  for (std::size_t k = 0; k < covariate_count; ++k)
    innovations[k] = now.covariates[k] - bridge.mean(before.covariate_states[k], after.covariate_states[k]);
  const Lanes alone = bridge.mean(before.values, after.values);
  const Lanes estimate = alone + regressed(traits.slopes, innovations);
  const Lanes rest = estimate - regressed(traits.slopes, now.covariates);
  const Lanes lasting = mean_of_both(before.lasting, after.lasting);
  const Lanes deviation = traits.noise * sqrt(bridge.variance()) + feature_tuning.least_deviation;

  const auto [is_one_sided, close, close_next, far, far_next] = Neighbours(before, after);
  const Lanes far_share = close.bins_away / (close.bins_away + far.bins_away);
  const auto line = [&](Lanes from, Lanes to) { return from + far_share * (to - from); };
  const Quartiles usual = quartiles != nullptr ? *quartiles : Quartiles{estimate, estimate, estimate};
  const auto agreement = [](const Side::Neighbour& one, const Side::Neighbour& other) {
    return 1 + rough_log(abs(one.value - other.value) + feature_tuning.least_difference) / 2;
  };
  const Lanes by_core = 1 / traits.core;
  Features features{
      .estimate = estimate,
      .deviation = deviation,
      .bins_away = close.bins_away,
      .candidates = {close.rest - rest, far.rest - rest, close_next.rest - rest, far_next.rest - rest,
                     line(close.rest, far.rest) - rest, line(close.value, far.value) - estimate,
                     close.value + log(line(all(1), exp(far.value - close.value))) - estimate,
                     alone - estimate, bridge.mean(before.steady_rests, after.steady_rests) - rest,
                     lasting - rest, -rest, usual[0] - estimate, usual[1] - estimate, usual[2] - estimate,
                     deviation},
      // Each is shifted and scaled to about the range from −1 to 1, which the network learns from fastest.
      .context = {1 / close.bins_away,
                  1 / far.bins_away,
                  rough_log(close.bins_away * (1 / hour)) / 2,
                  rough_log(far.bins_away * (1 / hour)) / 2,
                  rough_log(close_next.bins_away) - rough_log(close.bins_away),
                  4 * far_share - 1,
                  rough_log(deviation) + 2,
                  rough_log(deviation * by_core),
                  rough_log(traits.spread * by_core),
                  rough_log(mean_of_both(before.volatility, after.volatility) / traits.noise +
                            feature_tuning.least_volatility),
                  estimate,
                  one_if(is_one_sided) * (now.has_old_peers ? -1.F : 1.F),
                  agreement(close, far),
                  agreement(close, close_next),
                  agreement(far, far_next),
                  close.value - estimate,
                  2 * now.measured_shares[0] - 1,
                  2 * now.measured_shares[1] - 1,
                  2 * lasting * by_core,
                  2 / sqrt(traits.count + 1),
                  rough_log(traits.core) + 2,
                  (rough_log(traits.dynamics.noise_variance) + 1) / 2,
                  rough_log(traits.dynamics.slow_deviation),
                  (rough_log((1 - traits.dynamics.quick_decay) * hour) - 1) / 2,
                  (rough_log((1 - traits.dynamics.slow_decay) * hour) + 2) / 2}};
  for (std::size_t k = 0; k < covariate_count; ++k) {
    features.candidates[Features::whole_candidates + 1 + k] =
        innovations[k] * (feature_tuning.least_slope + abs(traits.slopes[k]));
  }
  return features;
}

}  // namespace lacuna::completion
