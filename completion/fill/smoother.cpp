#include "completion/fill/smoother.hpp"

#include <array>
#include <cstddef>
#include <utility>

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

// What the filter knows of a bin before it has any values. It depends only on which bins were seen, so series
// of the same pairs share it.
struct Gain {
  Lanes variance{};    // of the forecast
  Lanes quick_lead{};  // each state's covariance with the forecast
  Lanes slow_lead{};
  Lanes quick{};  // how far each state follows an error
  Lanes slow{};
};

// Calls visit(bin, Gain) for each bin in turn.
template <typename Visit>
void for_each_gain(const Series& seen, const Dynamics& dynamics, Visit visit) {
  const auto [a, b, slow_variance, noise] = dynamics;
  Lanes qq = all(1);
  Lanes qs{};
  Lanes ss = slow_variance;
  for (std::size_t bin = 0; bin < seen.size(); ++bin) {
    Gain gain{.quick_lead = qq + qs, .slow_lead = qs + ss};
    gain.variance = gain.quick_lead + gain.slow_lead + noise;
    const Lanes precision = seen[bin] / gain.variance;
    gain.quick = gain.quick_lead * precision;
    gain.slow = gain.slow_lead * precision;
    visit(bin, gain);
    qq = a * a * (qq - gain.quick * gain.quick_lead - 1) + 1;
    qs = a * b * (qs - gain.quick * gain.slow_lead) - least_value;
    ss = b * b * (ss - gain.slow * gain.slow_lead - slow_variance) + slow_variance;
  }
}

// The two processes of one series.
struct States {
  Lanes forecast() const { return quick + slow; }

  // Moves on by a bin.
  void advance(Lanes quick_step, Lanes slow_step, const Dynamics& dynamics) {
    quick = dynamics.quick_decay * (quick + quick_step) + least_value;
    slow = dynamics.slow_decay * (slow + slow_step) + least_value;
  }

  // Takes a bin's value, and returns the forecast's error, which is 0 where nothing was seen.
  Lanes learn(Lanes value, Lanes seen, const Gain& gain, const Dynamics& dynamics) {
    const Lanes error = seen * (value - forecast());
    advance(gain.quick * error, gain.slow * error, dynamics);
    return error;
  }

  Lanes quick{};
  Lanes slow{};
};

// The negative log-likelihood under Laplace errors, with their scale at its best.
Lanes cost_of(const Series& values, const Series& seen, const Dynamics& dynamics) {
  Lanes count{};
  Lanes logs{};
  Lanes errors{};
  States states;
  for_each_gain(seen, dynamics, [&](std::size_t bin, const Gain& gain) {
    count += seen[bin];
    logs += seen[bin] * log(gain.variance);
    errors += abs(states.learn(values[bin], seen[bin], gain, dynamics)) / sqrt(gain.variance);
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

void whiten(std::span<Series> series, const Series& seen, const Dynamics& dynamics) {
  std::vector<States> states(series.size());
  for_each_gain(seen, dynamics, [&](std::size_t bin, const Gain& gain) {
    const Lanes deviation = sqrt(gain.variance);
    for (std::size_t k = 0; k < series.size(); ++k)
      series[k][bin] = states[k].learn(series[k][bin], seen[bin], gain, dynamics) / deviation;
  });
}

// The backward pass is de Jong's smoother, with his deletion residuals for the measured bins.
Series smooth_in_place(std::span<Series> series, const Series& seen, const Dynamics& dynamics) {
  const std::size_t count = series.size();
  std::vector<Gain> gains;
  gains.reserve(seen.size());
  Series forecasts;  // by bin, and then by series
  forecasts.reserve(seen.size() * count);
  std::vector<States> states(count);
  for_each_gain(seen, dynamics, [&](std::size_t bin, const Gain& gain) {
    gains.push_back(gain);
    for (std::size_t k = 0; k < count; ++k) {
      forecasts.push_back(states[k].forecast());
      states[k].learn(series[k][bin], seen[bin], gain, dynamics);
    }
  });
  Series variances(seen.size());
  const Lanes a = dynamics.quick_decay;
  const Lanes b = dynamics.slow_decay;
  std::vector<States> pulls(count);  // of the later errors on each state,
  Lanes qq{};                        // and their variance
  Lanes qs{};
  Lanes ss{};
  for (std::size_t bin = seen.size(); bin-- > 0;) {
    const Gain& gain = gains[bin];
    const Lanes known = seen[bin];
    const Lanes precision = 1 / gain.variance;
    const Lanes quick_reach = qq * gain.quick_lead + qs * gain.slow_lead;
    const Lanes slow_reach = qs * gain.quick_lead + ss * gain.slow_lead;
    const Lanes reach = gain.quick_lead * quick_reach + gain.slow_lead * slow_reach;
    const Lanes information = precision * (1 + precision * reach);
    variances[bin] = known > 0 ? 1 / information : max(gain.variance - reach, dynamics.noise_variance);
    qq = a * a * (qq + known * (information - 2 * precision * quick_reach)) + least_value;
    qs = a * b * (qs + known * (information - precision * (quick_reach + slow_reach))) + least_value;
    ss = b * b * (ss + known * (information - 2 * precision * slow_reach)) + least_value;
    for (std::size_t k = 0; k < count; ++k) {
      Lanes& value = series[k][bin];
      const Lanes forecast = forecasts[bin * count + k];
      const Lanes pull = gain.quick_lead * pulls[k].quick + gain.slow_lead * pulls[k].slow;
      const Lanes surprise = (known * (value - forecast) - pull) * precision;
      value = known > 0 ? value - surprise / information : forecast + pull;
      pulls[k].advance(known * surprise, known * surprise, dynamics);
    }
  }
  return variances;
}

Smoothed smooth(Series values, const Series& seen, const Dynamics& dynamics) {
  Series variances = smooth_in_place({&values, 1}, seen, dynamics);
  return {std::move(values), std::move(variances)};
}

}  // namespace lacuna::completion
