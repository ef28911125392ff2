#include "completion/fill/tensor_covariate.hpp"

#include <algorithm>
#include <cstddef>

#include "completion/tensor/cross_prediction.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct TensorTuning {
  // A misfit of this many times a pair's mean one halves its weight.
  float outlier_deviations = 2.F;
  // A smoothed value that stands in for a missing one is taken to be this many times as uncertain as it
  // claims.
  float stand_in_doubt = 3.F;
  // Of a pair's misfit, and of a component of the time factor.
  float least_variance = 1e-4F;
  double least_prior_variance = 1e-6;
} tensor_tuning;

// By block, then component, in the panel's units.
std::vector<Lanes> loadings_of(const Panel& panel, const Fit& fit) {
  const std::size_t rank = fit.factors.rank;
  std::vector<Lanes> loadings(panel.blocks.size() * rank);
  for (std::size_t pair = 0; pair < panel.pairs.size(); ++pair) {
    // A few latencies are better left as they are: the nodes' term would move each off its usual value.
    const bool may_follow_nodes = panel.is_busy(pair) && panel.kind != MeasureKind::latency;
    fit.write_loadings(panel.pairs[pair].key,
                       may_follow_nodes ? std::optional(panel.pairs[pair].centre) : std::nullopt,
                       std::span(loadings).subspan(pair / lane_count * rank), pair % lane_count);
  }
  return loadings;
}

// What a block says in each bin, and the weight that it deserves.
struct WeightedSeries {
  Series values;
  Series weights;
};

WeightedSeries weigh(const PanelBlock& block, const Smoothed& smoothed, const Lanes* loading,
                     std::span<const float> time) {
  const std::size_t bins = block.values.size();
  const std::size_t rank = time.size() / bins;
  WeightedSeries weighted{Series(bins), Series(bins)};
  Series misfits(bins);
  Average misfit;
  Average noise;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    weighted.values[bin] = block.seen[bin] > 0 ? block.values[bin] : smoothed.means[bin];
    misfits[bin] = weighted.values[bin] - dot(loading, time.subspan(bin * rank, rank));
    misfit.add(abs(misfits[bin]), block.seen[bin], 1);
    noise.add(abs(block.values[bin] - smoothed.means[bin]) / sqrt(smoothed.variances[bin]), block.seen[bin],
              1);
  }
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const Lanes unknown = (1 - block.seen[bin]) * square(noise.mean) * smoothed.variances[bin];
    weighted.weights[bin] =
        1 / (square(misfit.mean) + tensor_tuning.stand_in_doubt * unknown +
             square(misfits[bin] / tensor_tuning.outlier_deviations) + tensor_tuning.least_variance);
  }
  return weighted;
}

}  // namespace

std::vector<Series> tensor_covariate(const Panel& panel, std::span<const Smoothed> smoothed, const Fit& fit,
                                     const Workers& workers) {
  const std::size_t rank = fit.factors.rank;
  const std::vector<Lanes> loadings = loadings_of(panel, fit);
  std::vector<float> time(panel.bins * rank);
  for (std::size_t bin = 0; bin < panel.bins; ++bin)
    fit.add_time_row(panel.first + static_cast<std::int64_t>(bin), 1, std::span(time).subspan(bin * rank));
  std::vector<WeightedSeries> weighted(panel.blocks.size());
  workers.for_each(weighted.size(), 1, [&](std::size_t block) {
    weighted[block] = weigh(panel.blocks[block], smoothed[block], &loadings[block * rank], time);
  });
  std::vector<double> prior(rank, tensor_tuning.least_prior_variance);  // the variance of each component
  for (std::size_t index = 0; index < time.size(); ++index)
    prior[index % rank] += time[index] * time[index] / static_cast<double>(panel.bins);
  std::vector<double> ridge(rank);
  for (std::size_t r = 0; r < rank; ++r) ridge[r] = 1 / prior[r];
  std::vector<Series> covariates(panel.blocks.size());
  workers.for_each(covariates.size(), 1, [&](std::size_t block) { covariates[block].resize(panel.bins); });
  workers.for_each(panel.bins, Panel::bins_per_group, [&](std::size_t bin) {
    std::vector<Lanes> values(weighted.size());
    std::vector<Lanes> weights(weighted.size());
    for (std::size_t block = 0; block < weighted.size(); ++block) {
      values[block] = weighted[block].values[bin];
      weights[block] = weighted[block].weights[bin];
    }
    const std::vector<Lanes> predicted = predict_from_others(loadings, values, weights, ridge);
    for (std::size_t block = 0; block < weighted.size(); ++block) covariates[block][bin] = predicted[block];
  });
  return covariates;
}

}  // namespace lacuna::completion
