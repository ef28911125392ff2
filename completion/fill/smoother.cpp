#include "completion/fill/smoother.hpp"

#include <array>
#include <cstddef>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct SmootherTuning {
  // Where the search for a series' dynamics begins: the two processes' memories, and the noise's variance.
  float quick_hours = 0.3F;
  float slow_hours = 6.F;
  float first_noise = 0.4F;
  // Each parameter is tried this many times larger and smaller, in turn.
  std::array<float, 3> strides{4.F, 2.F, 1.5F};
} smoother_tuning;

struct Step {
  Lanes forecast{};
  Lanes error{};  // 0 where nothing was seen
  Lanes variance{};
  Lanes quick_lead{};  // each state's covariance with the forecast
  Lanes slow_lead{};
};

// Calls visit(bin, Step) for each bin in turn.
template <typename Visit>
void filter(const Series& values, const Series& seen, const Dynamics& dynamics, Visit visit) {
  const auto [a, b, slow_variance, noise] = dynamics;
  Lanes quick{};
  Lanes slow{};
  Lanes qq = all(1);
  Lanes qs{};
  Lanes ss = slow_variance;
  for (std::size_t bin = 0; bin < values.size(); ++bin) {
    Step step{.forecast = quick + slow, .quick_lead = qq + qs, .slow_lead = qs + ss};
    step.error = seen[bin] * (values[bin] - step.forecast);
    step.variance = step.quick_lead + step.slow_lead + noise;
    visit(bin, step);
    const Lanes precision = seen[bin] / step.variance;
    const Lanes quick_gain = step.quick_lead * precision;
    const Lanes slow_gain = step.slow_lead * precision;
    quick = a * (quick + quick_gain * step.error) + least_value;
    slow = b * (slow + slow_gain * step.error) + least_value;
    qq = a * a * (qq - quick_gain * step.quick_lead - 1) + 1;
    qs = a * b * (qs - quick_gain * step.slow_lead) - least_value;
    ss = b * b * (ss - slow_gain * step.slow_lead - slow_variance) + slow_variance;
  }
}

// The negative log-likelihood under Laplace errors, with their scale at its best.
Lanes cost_of(const Series& values, const Series& seen, const Dynamics& dynamics) {
  Lanes count{};
  Lanes logs{};
  Lanes errors{};
  filter(values, seen, dynamics, [&](std::size_t bin, const Step& step) {
    count += seen[bin];
    logs += seen[bin] * log(step.variance);
    errors += abs(step.error) / sqrt(step.variance);
  });
  return logs / 2 + count * log(errors / max(count, 1) + least_weight);
}

}  // namespace

Dynamics choose_dynamics(const Series& values, const Series& seen, float hour) {
  Dynamics best{all(keep_for(smoother_tuning.quick_hours * hour)),
                all(keep_for(smoother_tuning.slow_hours * hour)), all(1), all(smoother_tuning.first_noise)};
  Lanes least = cost_of(values, seen, best);
  const auto attempt = [&](Lanes Dynamics::* field, Lanes value) {
    Dynamics trial = best;
    trial.*field = value;
    const Lanes cost = cost_of(values, seen, trial);
    best.*field = cost < least ? value : best.*field;
    least = min(cost, least);
  };
  for (const float stride : smoother_tuning.strides) {
    for (const auto field : {&Dynamics::noise_variance, &Dynamics::slow_variance}) {
      const Lanes from = best.*field;
      for (const float factor : {stride, 1 / stride}) attempt(field, from * factor);
    }
    for (const auto field : {&Dynamics::quick_decay, &Dynamics::slow_decay}) {
      const Lanes from = log(best.*field);
      for (const float factor : {stride, 1 / stride}) attempt(field, exp(from * factor));
    }
  }
  return best;
}

Series whiten(const Series& values, const Series& seen, const Dynamics& dynamics) {
  Series white(values.size());
  filter(values, seen, dynamics,
         [&](std::size_t bin, const Step& step) { white[bin] = step.error / sqrt(step.variance); });
  return white;
}

// The backward pass of de Jong's smoother, with his deletion residuals for the measured bins.
Smoothed smooth(const Series& values, const Series& seen, const Dynamics& dynamics) {
  std::vector<Step> steps(values.size());
  filter(values, seen, dynamics, [&](std::size_t bin, const Step& step) { steps[bin] = step; });
  Smoothed smoothed{Series(steps.size()), Series(steps.size())};
  const Lanes a = dynamics.quick_decay;
  const Lanes b = dynamics.slow_decay;
  Lanes quick{};  // the later errors' pull on each state,
  Lanes slow{};
  Lanes qq{};  // and its variance
  Lanes qs{};
  Lanes ss{};
  for (std::size_t bin = steps.size(); bin-- > 0;) {
    const Step& step = steps[bin];
    const Lanes known = seen[bin];
    const Lanes precision = 1 / step.variance;
    const Lanes quick_reach = qq * step.quick_lead + qs * step.slow_lead;
    const Lanes slow_reach = qs * step.quick_lead + ss * step.slow_lead;
    const Lanes reach = step.quick_lead * quick_reach + step.slow_lead * slow_reach;
    const Lanes pull = step.quick_lead * quick + step.slow_lead * slow;
    const Lanes surprise = (step.error - pull) * precision;
    const Lanes information = precision * (1 + precision * reach);
    smoothed.means[bin] = known > 0 ? values[bin] - surprise / information : step.forecast + pull;
    smoothed.variances[bin] =
        known > 0 ? 1 / information : max(step.variance - reach, dynamics.noise_variance);
    quick = a * (quick + known * surprise) + least_value;
    slow = b * (slow + known * surprise) + least_value;
    qq = a * a * (qq + known * (information - 2 * precision * quick_reach)) + least_value;
    qs = a * b * (qs + known * (information - precision * (quick_reach + slow_reach))) + least_value;
    ss = b * b * (ss + known * (information - 2 * precision * slow_reach)) + least_value;
  }
  return smoothed;
}

}  // namespace lacuna::completion
