#include "completion/smoother.hpp"

#include <cstddef>

namespace lacuna::completion {

namespace {

using namespace lanes;

struct Step {
  Lanes forecast{};
  Lanes error{};  // 0 where nothing was seen
  Lanes variance{};
  Lanes quick_lead{};  // each state's covariance with the forecast
  Lanes slow_lead{};
};

// Calls visit(bin, Step) for each bin in turn.
template <typename Visit>
void filter(const Series& series, const Dynamics& dynamics, Visit visit) {
  const auto [a, b, slow_variance, noise] = dynamics;
  Lanes quick{};
  Lanes slow{};
  Lanes qq = all(1);
  Lanes qs{};
  Lanes ss = slow_variance;
  for (std::size_t bin = 0; bin < series.values.size(); ++bin) {
    Step step{.forecast = quick + slow, .quick_lead = qq + qs, .slow_lead = qs + ss};
    step.error = series.seen[bin] * (series.values[bin] - step.forecast);
    step.variance = step.quick_lead + step.slow_lead + noise;
    visit(bin, step);
    const Lanes precision = series.seen[bin] / step.variance;
    const Lanes quick_gain = step.quick_lead * precision;
    const Lanes slow_gain = step.slow_lead * precision;
    quick = a * (quick + quick_gain * step.error) + 1e-12F;
    slow = b * (slow + slow_gain * step.error) + 1e-12F;
    qq = a * a * (qq - quick_gain * step.quick_lead - 1) + 1;
    qs = a * b * (qs - quick_gain * step.slow_lead) - 1e-12F;
    ss = b * b * (ss - slow_gain * step.slow_lead - slow_variance) + slow_variance;
  }
}

// The negative log-likelihood under Laplace errors, with their scale at its best.
Lanes cost_of(const Series& series, const Dynamics& dynamics) {
  Lanes count{};
  Lanes logs{};
  Lanes errors{};
  filter(series, dynamics, [&](std::size_t bin, const Step& step) {
    count += series.seen[bin];
    logs += series.seen[bin] * log(step.variance);
    errors += abs(step.error) / sqrt(step.variance);
  });
  return logs / 2 + count * log(errors / max(count, 1) + 1e-9F);
}

}  // namespace

Dynamics choose_dynamics(const Series& series, float hour) {
  Dynamics best{all(keep_for(0.3F * hour)), all(keep_for(6 * hour)), all(1), all(0.4F)};
  Lanes least = cost_of(series, best);
  const auto attempt = [&](Lanes Dynamics::* field, Lanes value) {
    Dynamics trial = best;
    trial.*field = value;
    const Lanes cost = cost_of(series, trial);
    best.*field = cost < least ? value : best.*field;
    least = min(cost, least);
  };
  for (const float stride : {4.F, 2.F, 1.5F}) {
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

// The backward pass of de Jong's smoother, with his deletion residuals for the measured bins.
Smoothed smooth(const Series& series, const Dynamics& dynamics) {
  std::vector<Step> steps(series.values.size());
  filter(series, dynamics, [&](std::size_t bin, const Step& step) { steps[bin] = step; });
  Smoothed smoothed{std::vector<Lanes>(steps.size()), std::vector<Lanes>(steps.size())};
  const Lanes a = dynamics.quick_decay;
  const Lanes b = dynamics.slow_decay;
  Lanes quick{};  // the later errors' pull on each state,
  Lanes slow{};
  Lanes qq{};  // and its variance
  Lanes qs{};
  Lanes ss{};
  for (std::size_t bin = steps.size(); bin-- > 0;) {
    const Step& step = steps[bin];
    const Lanes seen = series.seen[bin];
    const Lanes precision = 1 / step.variance;
    const Lanes quick_reach = qq * step.quick_lead + qs * step.slow_lead;
    const Lanes slow_reach = qs * step.quick_lead + ss * step.slow_lead;
    const Lanes reach = step.quick_lead * quick_reach + step.slow_lead * slow_reach;
    const Lanes pull = step.quick_lead * quick + step.slow_lead * slow;
    const Lanes surprise = (step.error - pull) * precision;
    const Lanes information = precision * (1 + precision * reach);
    smoothed.means[bin] = seen > 0 ? series.values[bin] - surprise / information : step.forecast + pull;
    smoothed.variances[bin] =
        seen > 0 ? 1 / information : max(step.variance - reach, dynamics.noise_variance);
    quick = a * (quick + seen * surprise) + 1e-12F;
    slow = b * (slow + seen * surprise) + 1e-12F;
    qq = a * a * (qq + seen * (information - 2 * precision * quick_reach)) + 1e-12F;
    qs = a * b * (qs + seen * (information - precision * (quick_reach + slow_reach))) + 1e-12F;
    ss = b * b * (ss + seen * (information - 2 * precision * slow_reach)) + 1e-12F;
  }
  return smoothed;
}

}  // namespace lacuna::completion
