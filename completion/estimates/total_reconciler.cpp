#include "completion/estimates/total_reconciler.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "core/lanes.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ReconcilerTuning {
  // A counter is taken to be this noisy, as a share of its value, with the weight of this many complete bins.
  // None is less noisy than the last.
  double first_noise = 0.02;
  double first_noise_bins = 20;
  double least_noise = 0.003;
  // One bin teaches a factor, or a noise, no more than a ratio that is off by this many deviations would.
  // Even a bin of which most is missing has this weight, so that nothing that was learnt lasts for ever.
  double teaching_deviations = 3;
  double least_bin_weight = 0.001;

  int sweeps = 20;
} reconciler_tuning;

double squared(double value) {
  return value * value;
}

// What the pairs of one total add up to in one bin.
struct PairSums {
  double measured = 0;
  double estimated = 0;
  double variance = 0;
  std::vector<std::size_t> missing;  // positions in the list of missing pairs
};

struct Constraint {
  double target = 0;  // for the missing pairs
  double noise_variance = 0;
  PairSums pairs;
  double multiplier = 0;
};

struct MissingPair {
  UncertainValue* own = nullptr;
  double variance = 0;
  double pull = 0;  // the sum of its totals' multipliers

  double value() const { return std::max(own->value + variance * pull, 0.0); }
};

// A total that is far off needs its pairs' variances multiplied by some amount. Each pair takes the geometric
// mean of what its totals need.
void widen_surprised(std::span<const Constraint> totals, std::span<MissingPair> pairs) {
  std::vector<double> logarithms(pairs.size());
  std::vector<double> counts(pairs.size());
  for (const Constraint& total : totals) {
    const double unexplained = squared(total.target - total.pairs.estimated) - total.noise_variance;
    const double logarithm = std::log(std::max(unexplained / total.pairs.variance, 1.0));
    for (const std::size_t index : total.pairs.missing) {
      logarithms[index] += logarithm;
      ++counts[index];
    }
  }
  for (std::size_t index = 0; index < pairs.size(); ++index)
    pairs[index].variance *= std::exp(logarithms[index] / std::max(counts[index], 1.0));
}

// One step of Gauss and Seidel: this multiplier is solved while the others stand.
void relax(Constraint& total, std::span<MissingPair> pairs) {
  double shortfall = total.target - total.noise_variance * total.multiplier;
  double variance = total.noise_variance;
  for (const std::size_t index : total.pairs.missing) {
    shortfall -= pairs[index].value();
    variance += pairs[index].variance;
  }
  total.multiplier += shortfall / variance;
  for (const std::size_t index : total.pairs.missing) pairs[index].pull += shortfall / variance;
}

}  // namespace

void TotalReconciler::Counter::add(double log_ratio, double missing_variance, double keep) {
  const double limit = squared(reconciler_tuning.teaching_deviations);
  const double reach = std::sqrt(limit * (variance() + missing_variance));
  const double ratio = weight > 0 ? std::clamp(log_ratio, mean() - reach, mean() + reach) : log_ratio;
  const double share = noise_variance() / (noise_variance() + missing_variance);
  if (weight > 0) {
    steps =
        steps * keep + squared(share) * std::min(squared(ratio - last_ratio) / 2, limit * noise_variance());
    step_weight = step_weight * keep + squared(share);
  }
  last_ratio = ratio;
  const double bin_weight = squared(share) + reconciler_tuning.least_bin_weight;
  weight = weight * keep + bin_weight;
  ratios = ratios * keep + bin_weight * ratio;
  squares = squares * keep + bin_weight * squared(ratio);
}

double TotalReconciler::Counter::mean() const {
  return ratios / (weight + lanes::tiny);
}

double TotalReconciler::Counter::variance() const {
  return std::max(squares / (weight + lanes::tiny) - squared(mean()), noise_variance());
}

// It is believed only beyond the error of the estimates that it was learnt from, which does not average out.
double TotalReconciler::Counter::factor() const {
  if (weight <= 0) return 1;
  const double doubt = variance() - noise_variance() + variance() / weight;
  return std::exp(mean() / (1 + squared(doubt / (squared(mean()) + lanes::tiny))));
}

double TotalReconciler::Counter::noise_variance() const {
  const double prior = reconciler_tuning.first_noise_bins * squared(reconciler_tuning.first_noise);
  return (steps + prior) / (step_weight + reconciler_tuning.first_noise_bins) +
         squared(reconciler_tuning.least_noise);
}

void TotalReconciler::reconcile(std::span<UncertainValue> pairs, std::span<const Cell> totals) {
  for (const Cell& total : totals) counters_.resize(std::max(counters_.size(), total_index(total.pair) + 1));
  std::vector<PairSums> sums(counters_.size());
  std::vector<MissingPair> missing;
  for (UncertainValue& pair : pairs) {
    for (const std::size_t total : totals_of(pair.pair)) {
      if (total >= sums.size()) continue;
      (pair.deviation > 0 ? sums[total].estimated : sums[total].measured) += pair.value;
      sums[total].variance += squared(pair.deviation);
      if (pair.deviation > 0) sums[total].missing.push_back(missing.size());
    }
    if (pair.deviation > 0) missing.push_back({&pair, squared(pair.deviation)});
  }

  std::vector<Constraint> constraints;
  for (const Cell& total : totals) {
    Counter& counter = counters_[total_index(total.pair)];
    PairSums& own = sums[total_index(total.pair)];
    const double level = total.value / counter.factor();
    const double all = own.measured + own.estimated;
    // In the first bins, some of its pairs may not be known yet.
    if (++counter.bins > scales_.warm_up() && all > 0 && total.value > 0)
      counter.add(std::log(total.value / all), own.variance / squared(all), keep_for(scales_.memory));
    if (own.missing.empty()) continue;
    constraints.push_back({std::max(level - own.measured, 0.0),
                           counter.noise_variance() * squared(level) + lanes::tiny, std::move(own)});
  }

  widen_surprised(constraints, missing);
  for (int sweep = 0; sweep < reconciler_tuning.sweeps; ++sweep) {
    for (Constraint& total : constraints) relax(total, missing);
  }
  std::vector<double> precisions(missing.size());
  for (const Constraint& total : constraints) {
    double variance = total.noise_variance;
    for (const std::size_t index : total.pairs.missing) variance += missing[index].variance;
    for (const std::size_t index : total.pairs.missing)
      precisions[index] += 1 / std::max(variance - missing[index].variance, total.noise_variance);
  }
  for (std::size_t index = 0; index < missing.size(); ++index) {
    const MissingPair& pair = missing[index];
    *pair.own = {pair.own->pair, pair.value(), 1 / std::sqrt(1 / pair.variance + precisions[index])};
  }
}

}  // namespace lacuna::completion
