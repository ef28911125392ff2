#include "completion/gaps/dynamics_learner.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct DynamicsTuning {
  // The parameters begin at these, and stay within this of them in the logarithm.
  float quick_hours = 0.3F;
  float slow_hours = 6;
  float slow_deviation = 1;
  float noise_variance = 0.4F;
  float most_change = 2.5F;
  // A trial's parameter is larger by this share.
  float nudge = 0.1F;
  // AdaGrad's step, and the sum of squares that it begins with.
  float step = 0.2F;
  float first_squares = 1;
  float least_scale = 1e-4F;
} dynamics_tuning;

}  // namespace

DynamicsLearner::Parameters DynamicsLearner::parameters(float hour) const {
  return {dynamics_tuning.quick_hours * hour * exp(changes_[0]),
          dynamics_tuning.slow_hours * hour * exp(changes_[1]),
          dynamics_tuning.slow_deviation * exp(changes_[2] / 2),
          dynamics_tuning.noise_variance * exp(changes_[3])};
}

Dynamics DynamicsLearner::dynamics_of(const Parameters& parameters) {
  const auto decay = [](Lanes memory) { return memory / (memory + 1); };
  return {decay(parameters[0]), decay(parameters[1]), parameters[2], parameters[3]};
}

LACUNA_LANES_KERNEL void DynamicsLearner::learn(Lanes value, Lanes seen, float hour, float keep) {
  const Parameters present = parameters(hour);
  std::array<Lanes, parameter_count + 1> precisions{};  // 1 / the forecast's deviation
  std::array<Lanes, parameter_count + 1> errors{};
#pragma GCC unroll 5
  for (std::size_t k = 0; k < trials_.size(); ++k) {
    Parameters own = present;
    if (k < parameter_count) own[k] *= 1 + dynamics_tuning.nudge;
    const Dynamics dynamics = dynamics_of(own);
    const Gain gain = trials_[k].explained.pass(seen, dynamics);
    precisions[k] = 1 / sqrt(gain.variance);
    errors[k] = abs(trials_[k].states.pass(value, gain, dynamics)) * precisions[k];
  }
  const Lanes kept = seen > 0 ? all(keep) : all(1);
  scale_.add(errors.back(), seen, kept);
  const Lanes by_scale = 1 / (scale_.mean + dynamics_tuning.least_scale);
  const Lanes by_precision = 1 / precisions.back();
  for (std::size_t k = 0; k < parameter_count; ++k) {
    const Lanes gradient = seen * (1 / dynamics_tuning.nudge) *
                           ((errors[k] - errors.back()) * by_scale + 1 - precisions[k] * by_precision);
    squared_gradients_[k] = kept * squared_gradients_[k] + square(gradient) + least_value;
    changes_[k] = clip(changes_[k] - dynamics_tuning.step * gradient /
                                         sqrt(squared_gradients_[k] + dynamics_tuning.first_squares),
                       dynamics_tuning.most_change);
  }
}

}  // namespace lacuna::completion
