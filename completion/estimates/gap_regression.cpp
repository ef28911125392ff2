#include "completion/estimates/gap_regression.hpp"

#include <Eigen/Cholesky>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace lacuna::completion {

namespace {

constexpr struct RegressionTuning {
  // Coefficients lean on their prior as if on this many examples. A feature that has hardly varied leans as
  // one would that has this share of the others' mean square.
  double prior_examples = 500;
  double least_feature_share = 0.02;
  // An error counts as at least this many deviations, or one lucky example would outweigh all others.
  float least_error = 0.2F;
  // In the logarithm: no gap is taken to move a pair further.
  float largest_move = 4;
  // Each side of the interval begins at this many deviations, and follows its quantile by steps of this
  // share.
  float first_reach = 1.8F;
  float tail = 0.05F;
  float reach_step = 0.01F;
} regression_tuning;

}  // namespace

GapRegression::GapRegression(const Features& prior) : prior_(prior) {
  buckets_.fill({.coefficients = prior,
                 .below = regression_tuning.first_reach,
                 .above = regression_tuning.first_reach});
}

std::size_t GapRegression::bucket_of(float gap_bins) {
  const auto bins = static_cast<std::uint32_t>(std::clamp(gap_bins, 1.F, float{1U << (bucket_count - 1)}));
  return std::bit_width(bins - 1);
}

float GapRegression::Bucket::move(const Features& features) const {
  return std::clamp(std::transform_reduce(features.begin(), features.end(), coefficients.begin(), 0.F),
                    -regression_tuning.largest_move, regression_tuning.largest_move);
}

// Once for each length of gap in the block, which mostly has only one.
GapRegression::Prediction GapRegression::predict(Lanes gap_bins, const BlockFeatures& features) const {
  LaneMask numbers{};
  for (std::size_t lane = 0; lane < lane_count; ++lane)
    numbers[lane] = static_cast<int>(bucket_of(gap_bins[lane]));
  Prediction prediction;
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    if (numbers[lane] < 0) continue;
    const Bucket& bucket = buckets_[numbers[lane]];
    static_assert(feature_count % 2 == 0);
    std::array<Lanes, 2> sums{};
    for (std::size_t k = 0; k < feature_count; k += 2) {
      sums[0] += bucket.coefficients[k] * features[k];
      sums[1] += bucket.coefficients[k + 1] * features[k + 1];
    }
    const Prediction own{lanes::clip(sums[0] + sums[1], regression_tuning.largest_move),
                         lanes::all(bucket.below), lanes::all(bucket.above)};
    const LaneMask is_own = numbers == numbers[lane];
    prediction = choose_lanes(is_own, own, prediction);
    numbers |= is_own;  // −1 marks a lane that is done
  }
  return prediction;
}

void GapRegression::add(float gap_bins, const Features& features, float move, float deviation, float weight) {
  Bucket& bucket = buckets_[bucket_of(gap_bins)];
  const float error = move - bucket.move(features);
  const float robust_weight = weight / std::max(std::abs(error), regression_tuning.least_error * deviation);
  const Features own = features;  // a copy cannot overlap the sums, so the loop becomes vector code
  for (std::size_t row = 0; row < feature_count; ++row) {
    const float weighted = robust_weight * own[row];
    bucket.moments[row] += weighted * move;
    for (std::size_t column = 0; column < feature_count; ++column)
      bucket.gram[row][column] += weighted * own[column];
  }
  ++bucket.examples;
}

void GapRegression::calibrate(float gap_bins, const Features& features, float move, float deviation) {
  Bucket& bucket = buckets_[bucket_of(gap_bins)];
  const float error = move - bucket.move(features);
  const auto follow = [&](float& reach, float beyond) {
    reach *= 1 + regression_tuning.reach_step *
                     ((beyond > reach * deviation ? 1.F : 0.F) - regression_tuning.tail);
    reach = std::max(reach, regression_tuning.least_error);
  };
  follow(bucket.below, -error);
  follow(bucket.above, error);
}

void GapRegression::solve(float keep) {
  using Vector = Eigen::Map<Eigen::VectorXf>;
  const Bucket* shorter = nullptr;
  for (Bucket& bucket : buckets_) {
    Eigen::Map<Eigen::MatrixXf> gram(bucket.gram[0].data(), feature_count, feature_count);
    Vector moments(bucket.moments.data(), feature_count);
    Vector coefficients(bucket.coefficients.data(), feature_count);
    bucket.coefficients = shorter != nullptr ? shorter->coefficients : prior_;
    if (bucket.examples >= 1 && gram.trace() > 0) {
      Eigen::MatrixXd matrix = gram.cast<double>();
      const Eigen::VectorXd slope = moments.cast<double>() - matrix * coefficients.cast<double>();
      const double least = regression_tuning.least_feature_share * matrix.diagonal().mean();
      matrix.diagonal().array() +=
          regression_tuning.prior_examples / bucket.examples * (matrix.diagonal().array() + least);
      coefficients += Eigen::VectorXd(matrix.ldlt().solve(slope)).cast<float>();
      gram *= keep;
      moments *= keep;
      bucket.examples *= keep;
    } else if (shorter != nullptr) {
      bucket.below = shorter->below;
      bucket.above = shorter->above;
    }
    shorter = &bucket;
  }
}

}  // namespace lacuna::completion
