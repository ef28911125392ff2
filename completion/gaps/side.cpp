#include "completion/gaps/side.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct SideTuning {
  // How far a side's two averages look.
  float lasting_hours = 8;
  float volatility_hours = 1;
} side_tuning;

}  // namespace

Side::Step::Step(float hour, float step_bins)
    : bins(step_bins),
      keep_lasting(keep_for(side_tuning.lasting_hours * hour / bins)),
      keep_volatility(keep_for(side_tuning.volatility_hours * hour / bins)) {}

LACUNA_LANES_KERNEL Innovations Side::pass(Lanes value, Lanes seen, const Covariates& covariates,
                                           const Traits& traits, const Step& step) {
  Dynamics dynamics = traits.dynamics;
  if (step.bins != 1) {
    for (Lanes* decay : {&dynamics.quick_decay, &dynamics.slow_decay}) *decay = exp(step.bins * log(*decay));
  }
  const Gain gain = explained.pass(seen, dynamics);
  const Lanes precision = seen / sqrt(gain.variance);
  Innovations innovations{precision * values.pass(value, gain, dynamics)};
  for (std::size_t k = 0; k < covariate_count; ++k)
    innovations.covariates[k] = precision * covariate_states[k].pass(covariates[k], gain, dynamics);
  const Lanes rest = value - regressed(traits.slopes, covariates);
  const Lanes steady = clip(rest, traits.core);
  steady_rests.pass(steady, gain, dynamics);
  lasting.add(steady, seen, step.keep_lasting);
  volatility.add(abs(innovations.value - regressed(traits.slopes, innovations.covariates)), seen,
                 step.keep_volatility);

  const Neighbour latest{value, rest};
  const LaneMask has_any = has_seen() | (seen > 0);
  second = choose_lanes(seen > 0, choose_lanes(has_seen(), nearest, latest), second);
  nearest = choose_lanes(seen > 0, latest, nearest);
  for (Neighbour* neighbour : {&nearest, &second}) neighbour->bins_away += one_if(has_any) * step.bins;
  return innovations;
}

void Side::shift(Lanes change) {
  for (Lanes* level : {&values.slow, &steady_rests.slow, &nearest.value, &nearest.rest, &second.value,
                       &second.rest, &lasting.mean})
    *level += change;
}

}  // namespace lacuna::completion
