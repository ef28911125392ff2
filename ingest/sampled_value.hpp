// Values that may say how many probes they rest on, and how several of them become one.
#pragma once

#include "core/bin.hpp"

namespace lacuna::ingest {

struct SampledValue {
  double value = 0;
  double samples = 0;  // 0 if unknown

  Cell to_cell(Measure measure, Pair pair) const {
    const bool has_quantum = measure->kind == MeasureKind::ratio && samples > 0;
    return {pair, value, has_quantum ? static_cast<float>(1 / samples) : 0};
  }
};

// Weighs values by their samples. If one of them does not say, all count alike and the samples are unknown.
class SampledMean {
 public:
  void add(SampledValue next) {
    ++count_;
    sum_ += next.value;
    weighted_sum_ += next.value * next.samples;
    samples_ += next.samples;
    all_sampled_ &= next.samples > 0;
  }

  double sum() const { return sum_; }

  SampledValue mean() const {
    if (!all_sampled_) return {sum_ / count_};
    // A lone value keeps every digit.
    return {count_ == 1 ? sum_ : weighted_sum_ / samples_, samples_};
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double weighted_sum_ = 0;
  double samples_ = 0;
  bool all_sampled_ = true;
};

}  // namespace lacuna::ingest
