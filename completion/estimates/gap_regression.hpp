// Learns how far a pair moves during a gap, as a linear function of what is known without it.
//
// Each length of gap, in powers of two, has coefficients of its own, which lean on those of the next shorter
// one. They minimise the absolute error, by least squares in which each example is weighted by 1 / its error.
#pragma once

#include <array>
#include <cstddef>

#include "core/lanes.hpp"

namespace lacuna::completion {

class GapRegression {
 public:
  static constexpr std::size_t feature_count = 26;
  using Features = std::array<float, feature_count>;
  using BlockFeatures = std::array<Lanes, feature_count>;

  // The median move, and how far the 90% interval reaches on each side of it, in the pair's deviations.
  struct Prediction {
    Lanes move{};
    Lanes below{};
    Lanes above{};
  };

  // `prior` holds the coefficients that stand until examples say otherwise.
  explicit GapRegression(const Features& prior);

  Prediction predict(Lanes gap_bins, const BlockFeatures& features) const;

  void add(float gap_bins, const Features& features, float move, float deviation, float weight);

  // Moves the interval toward holding nine in ten of such moves.
  void calibrate(float gap_bins, const Features& features, float move, float deviation);

  // Brings the coefficients up to date, and keeps this share of the examples' weight.
  void solve(float keep);

  template <typename Archive>
  void serialize(Archive& archive) {
    for (Bucket& bucket : buckets_)
      archive(bucket.gram, bucket.moments, bucket.examples, bucket.coefficients, bucket.below, bucket.above);
  }

 private:
  struct Bucket {
    float move(const Features& features) const;

    std::array<Features, feature_count> gram{};
    Features moments{};
    float examples = 0;
    Features coefficients{};
    float below = 0;
    float above = 0;
  };

  static constexpr std::size_t bucket_count = 11;
  static std::size_t bucket_of(float gap_bins);

  Features prior_;
  std::array<Bucket, bucket_count> buckets_;
};

}  // namespace lacuna::completion
