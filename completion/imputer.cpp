#include "completion/imputer.hpp"

#include <algorithm>

#include "completion/fitter.hpp"
#include "completion/smoother.hpp"

namespace lacuna::completion {

using namespace lanes;

std::vector<std::vector<Estimate>> impute(const Window& window, std::span<const PairKey> pairs,
                                          const Pace& pace, const Options& options) {
  const std::size_t bins = window.slabs().size();
  Scaling scaling;
  for (const PairKey key : pairs) scaling.push_back({.key = key});
  std::vector<Series> blocks(blocks_for(pairs.size()), {std::vector<Lanes>(bins), std::vector<Lanes>(bins)});
  for (std::size_t bin = 0; bin < bins; ++bin) {
    for_each_match(window.slabs()[bin], scaling, [&](std::size_t pair, float value) {
      blocks[pair / lane_count].values[bin][pair % lane_count] = value;
      blocks[pair / lane_count].seen[bin][pair % lane_count] = 1;
    });
  }
  const auto mean_of = [&](const Series& series) {
    Average average;
    for (std::size_t bin = 0; bin < bins; ++bin) average.add(series.values[bin], series.seen[bin], 1);
    return average.mean;
  };
  std::vector<Lanes> offsets;
  for (const Series& series : blocks) offsets.push_back(offset_share * mean_of(series) + least_offset);
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    scaling[pair].offset = offsets[pair / lane_count][pair % lane_count];
  }
  std::optional<Fit> fit;
  if (options.rank != 0U) {
    Scaling busy = scale_busy_pairs(scaling, window);
    const FitSettings settings{.rank = options.rank.value_or(rank_for(busy.size())), .hour = pace.hour};
    fit = Fitter(options).fit(window, std::move(busy), settings).fit;
  }
  std::vector<std::vector<Estimate>> estimates;
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    Series& series = blocks[block];
    std::vector<Lanes> shared(bins);
    for (std::size_t pair = block * lane_count;
         fit && pair < std::min(pairs.size(), (block + 1) * lane_count); ++pair) {
      const auto fitted = std::ranges::lower_bound(fit->pairs, pairs[pair], {}, &PairScale::key);
      if (fitted == fit->pairs.end() || fitted->key != pairs[pair]) continue;
      for (std::size_t r = 0; r < fit->factors.rank; ++r) {
        const float loading = fitted->spread * fit->loading(pairs[pair], r);
        for (std::size_t bin = 0; bin < bins; ++bin) {
          shared[bin][pair % lane_count] += loading * fit->factors.time[bin * fit->factors.rank + r];
        }
      }
    }
    for (std::size_t bin = 0; bin < bins; ++bin) {
      series.values[bin] = log(series.values[bin] + offsets[block]) - shared[bin];
    }
    const Lanes centre = mean_of(series);
    for (Lanes& value : series.values) value -= centre;
    const Smoothed smoothed = smooth(series, choose_dynamics(series, pace.hour));
    Average error;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      error.add(abs(series.values[bin] - smoothed.means[bin]) / sqrt(smoothed.variances[bin]),
                series.seen[bin], 1);
    }
    std::vector<Estimate>& row = estimates.emplace_back(bins);
    for (std::size_t bin = 0; bin < bins; ++bin) {
      const Lanes logarithm = centre + shared[bin] + smoothed.means[bin];
      const Lanes reach = 2.2F * error.mean * sqrt(smoothed.variances[bin]);
      const auto rate = [&](Lanes at) {
        return error.weight > 0.5F ? max(exp(at) - offsets[block], 0) : all(NAN);
      };
      row[bin] = {rate(logarithm), rate(logarithm - reach), rate(logarithm + reach)};
    }
  }
  return estimates;
}

}  // namespace lacuna::completion
