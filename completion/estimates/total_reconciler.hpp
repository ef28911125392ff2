// Makes the estimates of missing pairs agree with measured totals, within the noise of both.
//
// Each total t asks that factor(t) · Σ pairs = total. The estimates move as little as they can for that, each
// in proportion to its variance, so the correction goes where the doubt is:
//
//     value(pair) = estimate(pair) + variance(pair) · Σ multiplier(t), over the totals t that hold the pair.
//
// Errors have long tails, so the pairs of a total that is far off are given larger variances first. One burst
// is thus put down to the pair whose two totals both show it.
//
// Counters and flows differ by a steady factor, from headers and from ports that are not sampled. Each
// total's factor and noise are learnt, mostly from the bins in which little of it is missing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/bin.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

struct UncertainValue {
  // An estimate with its 90% interval.
  static UncertainValue within(Pair pair, double value, double low, double high) {
    constexpr double deviations = 3.3;
    return {pair, value, (high - low) / deviations};
  }

  Pair pair;
  double value = 0;
  double deviation = 0;  // 0 if it was measured
};

class TotalReconciler {
 public:
  explicit TotalReconciler(const TimeScales& scales) : scales_(scales) {}

  // Corrects the values and deviations of all pairs of a bin. Bins come in ascending order.
  void reconcile(std::span<UncertainValue> pairs, std::span<const Cell> totals);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(counters_);
  }

 private:
  // Fading sums over the bins, of the logarithm of a total over the sum of its pairs.
  struct Counter {
    void add(double log_ratio, double missing_variance, double keep);
    double mean() const;
    double variance() const;
    double factor() const;
    double noise_variance() const;

    std::int64_t bins = 0;
    double weight = 0;
    double ratios = 0;
    double squares = 0;
    double steps = 0;  // from bin to bin, which the noise makes and a steady factor does not
    double step_weight = 0;
    double last_ratio = 0;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(bins, weight, ratios, squares, steps, step_weight, last_ratio);
    }
  };

  TimeScales scales_;
  std::vector<Counter> counters_;  // by total_index
};

}  // namespace lacuna::completion
