#include "completion/tensor_guide.hpp"

#include <algorithm>
#include <cstddef>

#include "completion/cholesky.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr float row_ridge = 1.F;
constexpr float guide_outlier = 2.F;
constexpr float doubt = 3.F;

// By block, then component, in the panel's units.
std::vector<Lanes> loadings_of(const Panel& panel, const Fit& fit) {
  const std::size_t rank = fit.factors.rank;
  std::vector<Lanes> loadings(panel.blocks.size() * rank);
  for (const PairScale& fitted : fit.pairs) {
    const auto pair = static_cast<std::size_t>(
        std::ranges::lower_bound(panel.pairs, fitted.key, {}, &PairScale::key) - panel.pairs.begin());
    for (std::size_t r = 0; r < rank; ++r) {
      loadings[pair / lane_count * rank + r][pair % lane_count] = fitted.spread * fit.loading(fitted.key, r);
    }
  }
  return loadings;
}

template <typename Row>
Lanes dot(const Lanes* loading, std::span<Row> row) {
  Lanes product{};
  for (std::size_t r = 0; r < row.size(); ++r) product += loading[r] * static_cast<float>(row[r]);
  return product;
}

// What a block says in each bin, and the weight that it deserves.
struct Evidence {
  Series values;
  Series weights;
};

Evidence evidence_of(const PanelBlock& block, const Smoothed& smoothed, const Lanes* loading,
                     const Fit& fit) {
  const std::size_t bins = block.values.size();
  const std::size_t rank = fit.factors.rank;
  Evidence evidence{Series(bins), Series(bins)};
  Series misfits(bins);
  Average misfit;
  Average noise;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    evidence.values[bin] = block.seen[bin] > 0 ? block.values[bin] : smoothed.means[bin];
    misfits[bin] = evidence.values[bin] - dot(loading, std::span(&fit.factors.time[bin * rank], rank));
    misfit.add(abs(misfits[bin]), block.seen[bin], 1);
    noise.add(abs(block.values[bin] - smoothed.means[bin]) / sqrt(smoothed.variances[bin]), block.seen[bin],
              1);
  }
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const Lanes unknown = (1 - block.seen[bin]) * square(noise.mean) * smoothed.variances[bin];
    evidence.weights[bin] =
        1 / (square(misfit.mean) + doubt * unknown + square(misfits[bin] / guide_outlier) + 1e-4F);
  }
  return evidence;
}

}  // namespace

std::vector<Series> tensor_guide(const Panel& panel, std::span<const Smoothed> smoothed, const Fit& fit) {
  const std::size_t rank = fit.factors.rank;
  const std::vector<Lanes> loadings = loadings_of(panel, fit);
  std::vector<Evidence> evidence;
  evidence.reserve(panel.blocks.size());
  for (std::size_t block = 0; block < panel.blocks.size(); ++block) {
    evidence.push_back(evidence_of(panel.blocks[block], smoothed[block], &loadings[block * rank], fit));
  }
  std::vector<double> prior(rank, 1e-6);  // the variance of each component
  for (std::size_t index = 0; index < fit.factors.time.size(); ++index) {
    prior[index % rank] +=
        fit.factors.time[index] * fit.factors.time[index] / static_cast<double>(panel.bins);
  }
  std::vector guides(panel.blocks.size(), Series(panel.bins));
  for (std::size_t bin = 0; bin < panel.bins; ++bin) {
    std::vector<Lanes> gram(rank * rank);
    std::vector<Lanes> pull(rank);
    for (std::size_t block = 0; block < evidence.size(); ++block) {
      for (std::size_t r = 0; r < rank; ++r) {
        const Lanes weighted = evidence[block].weights[bin] * loadings[block * rank + r];
        pull[r] += weighted * evidence[block].values[bin];
        for (std::size_t s = 0; s <= r; ++s) gram[r * rank + s] += weighted * loadings[block * rank + s];
      }
    }
    std::vector<double> matrix(gram.size());
    std::ranges::transform(gram, matrix.begin(), sum);
    for (std::size_t r = 0; r < rank; ++r) matrix[r * rank + r] += row_ridge / prior[r];
    const std::vector<double> inverse = invert_positive_definite(matrix, rank);
    std::vector<double> row(rank);
    for (std::size_t r = 0; r < rank; ++r) {
      for (std::size_t s = 0; s < rank; ++s) row[r] += inverse[r * rank + s] * sum(pull[s]);
    }
    for (std::size_t block = 0; block < evidence.size(); ++block) {
      const Lanes* loading = &loadings[block * rank];
      Lanes leverage{};
      for (std::size_t r = 0; r < rank; ++r)
        leverage += loading[r] * dot(loading, std::span(&inverse[r * rank], rank));
      leverage = min(leverage * evidence[block].weights[bin], 0.95F);
      guides[block][bin] =
          (dot(loading, std::span(row)) - leverage * evidence[block].values[bin]) / (1 - leverage);
    }
  }
  return guides;
}

}  // namespace lacuna::completion
