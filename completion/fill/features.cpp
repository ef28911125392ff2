#include "completion/fill/features.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "completion/normal_equations.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;
using CovariateSet = std::array<Series, Covariates::count>;
using Slopes = std::array<Lanes, Covariates::count>;

constexpr struct FeatureTuning {
  // Before the data speak, a covariate's slope is taken to lie within about this of zero.
  float slope_prior = 0.3F;
  // The regression is reweighted this often, so that errors beyond this many mean errors count for less.
  int regression_rounds = 3;
  float regression_outlier = 2.F;
  // The steps that move a centre from the mean toward the median.
  int centring_rounds = 4;
  // A burst is what lies beyond this many times a series' typical size.
  float burst_limit = 2.F;
  // How far each way the volatility, and the lasting level, look.
  float nearby_hours = 1.F;
  float lasting_hours = 8.F;
  // A pair's quartiles are taken from at most this many of its values.
  std::size_t enough_for_quartiles = 100;
  // The weight of a covariate's innovation, before its slope is added.
  float least_slope = 0.2F;
  // These keep sizes, deviations, differences and ratios above zero, in the logarithm.
  float least_size = 1e-4F;
  float least_deviation = 1e-3F;
  float least_difference = 0.01F;
  float least_volatility = 0.1F;
} feature_tuning;

Lanes mean_size(const Series& values, const Series& seen) {
  Average size;
  for (std::size_t bin = 0; bin < values.size(); ++bin) size.add(abs(values[bin]), seen[bin], 1);
  return size.mean + feature_tuning.least_size;
}

// Generalised least squares with a ridge: on whitened series, since what the covariates leave is persistent.
Slopes regress(const PanelBlock& own, const CovariateSet& covariates, const Dynamics& dynamics) {
  constexpr std::size_t size = Covariates::count;
  std::vector<Series> white(covariates.begin(), covariates.end());
  const Series& target = white.emplace_back(own.values);
  whiten(white, own.seen, dynamics);
  const Lanes noise = mean_size(target, own.seen);
  Slopes slopes{};
  const std::vector<double> ridge(size, 1 / (feature_tuning.slope_prior * feature_tuning.slope_prior));
  for (int round = 0; round < feature_tuning.regression_rounds; ++round) {
    NormalEquations equations(size);
    for (std::size_t bin = 0; bin < target.size(); ++bin) {
      std::array<Lanes, size> regressors{};
      Lanes error = target[bin];
      for (std::size_t k = 0; k < size; ++k) {
        regressors[k] = white[k][bin];
        error -= slopes[k] * regressors[k];
      }
      equations.add(regressors.data(), target[bin],
                    1 / (noise * max(noise, abs(error) / feature_tuning.regression_outlier)));
    }
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      const std::vector<double> solution = equations.solve(ridge, lane);
      for (std::size_t k = 0; k < size; ++k) slopes[k][lane] = static_cast<float>(solution[k]);
    }
  }
  return slopes;
}

// The mean of the values seen around each bin, over about `reach` bins each way.
Series mean_nearby(const Series& values, const Series& seen, float reach) {
  const std::size_t bins = values.size();
  const float keep = keep_for(reach);
  std::vector<Average> before(bins);
  Average running;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    running.add(values[bin], seen[bin], keep);
    before[bin] = running;
  }
  Series means(bins);
  running = {};
  for (std::size_t bin = bins; bin-- > 0;) {
    before[bin].add(running.mean, running.weight, 1);
    means[bin] = before[bin].mean;
    running.add(values[bin], seen[bin], keep);
  }
  return means;
}

// A latency often returns to one usual value, which traffic, with its daily cycle, does not. So it has three
// more candidates: the lower quartile, the median and the upper quartile of the values at these bins.
using Quartiles = std::array<float, 3>;

Quartiles quartiles_of(const Series& series, std::size_t lane, std::span<const std::size_t> bins) {
  const std::size_t stride = bins.size() / feature_tuning.enough_for_quartiles + 1;
  std::vector<float> values;
  for (std::size_t index = 0; index < bins.size(); index += stride)
    values.push_back(series[bins[index]][lane]);
  std::ranges::sort(values);
  const std::size_t count = values.size();
  return {values[count / 4], (values[count / 2] + values[(count - 1) / 2]) / 2, values[count * 3 / 4]};
}

// The series behind a block's features.
struct BlockAnalysis {
  BlockAnalysis(const PanelBlock& own, const CovariateSet& covariates, BlockDynamics& block_dynamics,
                const TimeScales& scales);

  Series regressed;  // the regression
  Series rest;       // what it leaves
  Smoothed smoothed;
  Series alone;              // smoothed without covariates
  Series without_bursts;     // `rest`, smoothed without its bursts
  Series lasting;            // the same over many hours
  Series volatility;         // the size of the smoother's errors nearby
  CovariateSet innovations;  // what each covariate does beyond what its values at the measured bins predict
  Slopes slopes{};
  Lanes noise{};
  Lanes core{};  // the size of `rest` without its bursts
};

BlockAnalysis::BlockAnalysis(const PanelBlock& own, const CovariateSet& covariates,
                             BlockDynamics& block_dynamics, const TimeScales& scales)
    : regressed(own.values.size()),
      rest(own.values),
      alone(smooth(own.values, own.seen, block_dynamics.alone).means),
      slopes(regress(own, covariates, block_dynamics.alone)) {
  const std::size_t bins = rest.size();
  Average centre;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    for (std::size_t k = 0; k < Covariates::count; ++k) regressed[bin] += slopes[k] * covariates[k][bin];
    rest[bin] -= regressed[bin];
    centre.add(rest[bin], own.seen[bin], 1);
  }
  // From the mean toward the median.
  core = own.spread;
  for (int round = 0; round < feature_tuning.centring_rounds; ++round) {
    Average pull;
    Average size;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      pull.add(clip(rest[bin] - centre.mean, core), own.seen[bin], 1);
      size.add(min(abs(rest[bin] - centre.mean), feature_tuning.burst_limit * core), own.seen[bin], 1);
    }
    centre.mean += pull.mean;
    core = size.mean + feature_tuning.least_size;
  }
  Series clipped(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    regressed[bin] += centre.mean;
    rest[bin] -= centre.mean;
    clipped[bin] = clip(rest[bin], feature_tuning.burst_limit * core);
  }
  if (!block_dynamics.regressed) block_dynamics.regressed = choose_dynamics(rest, own.seen, scales.hour);
  const Dynamics& dynamics = *block_dynamics.regressed;
  std::vector<Series> means(covariates.begin(), covariates.end());
  means.push_back(rest);
  means.push_back(clipped);
  smoothed.variances = smooth_in_place(means, own.seen, dynamics);
  smoothed.means = std::move(means[Covariates::count]);
  without_bursts = std::move(means.back());
  lasting = mean_nearby(clipped, own.seen, feature_tuning.lasting_hours * scales.hour);
  Series errors(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    errors[bin] = abs(rest[bin] - smoothed.means[bin]) / sqrt(smoothed.variances[bin]);
  }
  noise = mean_size(errors, own.seen);
  volatility = mean_nearby(errors, own.seen, feature_tuning.nearby_hours * scales.hour);
  for (std::size_t k = 0; k < Covariates::count; ++k) {
    innovations[k] = std::move(means[k]);
    std::ranges::transform(covariates[k], innovations[k], innovations[k].begin(), std::minus{});
  }
}

// `near` holds the two measured bins before the cell and the two after, in order; at an end they repeat.
Features features_at(const PanelBlock& own, const BlockAnalysis& analysis, std::size_t lane, std::size_t bin,
                     std::array<std::size_t, 4> near, const std::optional<Quartiles>& quartiles,
                     std::array<float, 2> measured_shares, float hour) {
  const auto at = [&](const Series& series, std::size_t where) { return series[where][lane]; };
  const auto distance = [&](std::size_t other) {
    return std::abs(static_cast<float>(other) - static_cast<float>(bin));
  };
  // The nearer side comes first, so that what is learnt of one side holds for the other.
  if (distance(near[2]) < distance(near[1])) std::ranges::reverse(near);
  const auto [close_next, close, far, far_next] = near;
  const float far_share = distance(close) / (distance(close) + distance(far));
  const auto line = [&](float from, float to) { return from + far_share * (to - from); };

  const float rest = at(analysis.smoothed.means, bin);
  const float estimate = at(analysis.regressed, bin) + rest;
  const float noise = analysis.noise[lane];
  Features features{
      .estimate = estimate,
      .deviation = noise * std::sqrt(at(analysis.smoothed.variances, bin)) + feature_tuning.least_deviation,
      .bins_away = distance(close)};
  const Quartiles usual = quartiles.value_or(Quartiles{estimate, estimate, estimate});
  features.candidates = {
      at(analysis.rest, close) - rest,
      at(analysis.rest, far) - rest,
      at(analysis.rest, close_next) - rest,
      at(analysis.rest, far_next) - rest,
      line(at(analysis.rest, close), at(analysis.rest, far)) - rest,
      line(at(own.values, close), at(own.values, far)) - estimate,
      std::log(line(std::exp(at(own.values, close)), std::exp(at(own.values, far)))) - estimate,
      at(analysis.alone, bin) - estimate,
      at(analysis.without_bursts, bin) - rest,
      at(analysis.lasting, bin) - rest,
      -rest,
      usual[0] - estimate,
      usual[1] - estimate,
      usual[2] - estimate,
      features.deviation};
  for (std::size_t k = 0; k < Covariates::count; ++k) {
    features.candidates[Features::candidate_count - 1 - k] =
        at(analysis.innovations[k], bin) * (feature_tuning.least_slope + std::abs(analysis.slopes[k][lane]));
  }
  const auto agreement = [&](std::size_t one, std::size_t other) {
    return 1 +
           std::log(std::abs(at(own.values, one) - at(own.values, other)) + feature_tuning.least_difference) /
               2;
  };
  // Each is shifted and scaled to about the range from −1 to 1, which the network learns from fastest.
  features.context = {1 / distance(close),
                      1 / distance(far),
                      std::log(distance(close) / hour) / 2,
                      std::log(distance(far) / hour) / 2,
                      std::log(distance(close_next) / distance(close)),
                      4 * far_share - 1,
                      std::log(features.deviation) + 2,
                      std::log(features.deviation / analysis.core[lane]),
                      std::log(own.spread[lane] / analysis.core[lane]),
                      std::log(at(analysis.volatility, bin) / noise + feature_tuning.least_volatility),
                      estimate,
                      close == far ? 1.F : 0.F,
                      agreement(close, far),
                      agreement(close, close_next),
                      agreement(far, far_next),
                      at(own.values, close) - estimate,
                      2 * measured_shares[0] - 1,
                      2 * measured_shares[1] - 1};
  return features;
}

}  // namespace

void for_each_missing_cell(const Panel& panel, std::size_t block, const Covariates& covariates,
                           BlockDynamics& block_dynamics, const TimeScales& scales,
                           const std::function<bool(std::size_t, std::size_t)>& wanted,
                           const std::function<void(std::size_t, std::size_t, const Features&)>& visit) {
  const PanelBlock& own = panel.blocks[block];
  const BlockAnalysis analysis(own, covariates.of(block), block_dynamics, scales);
  const std::size_t end = std::min((block + 1) * lane_count, panel.pairs.size());
  for (std::size_t pair = block * lane_count; pair < end; ++pair) {
    std::vector<std::size_t> measured;
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      if (panel.seen(pair, bin) > 0) measured.push_back(bin);
    }
    if (measured.empty()) continue;
    std::optional<Quartiles> quartiles;
    if (panel.kind == MeasureKind::latency) quartiles = quartiles_of(own.values, pair % lane_count, measured);
    std::ptrdiff_t next = 0;
    const auto nearby = [&](std::ptrdiff_t step) {
      return measured[static_cast<std::size_t>(
          std::clamp<std::ptrdiff_t>(next + step, 0, std::ssize(measured) - 1))];
    };
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      if (panel.seen(pair, bin) > 0) {
        ++next;
      } else if (wanted(pair, bin)) {
        visit(
            pair, bin,
            features_at(own, analysis, pair % lane_count, bin, {nearby(-2), nearby(-1), nearby(0), nearby(1)},
                        quartiles, covariates.measured_shares(pair, bin), scales.hour));
      }
    }
  }
}

}  // namespace lacuna::completion
