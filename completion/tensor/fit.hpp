// The low-rank part of the model, as it was fitted to a window.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "completion/tensor/scaling.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

struct FitSettings {
  std::size_t rank = 8;
  float penalty = 1;  // multiplies the ridge

  bool operator==(const FitSettings&) const = default;
};

// The scaled value of pair (i, j) in a period is about Σᵣ A(i, r) · B(j, r) · C(period − first, r).
struct Fit {
  Scaling pairs;
  PairPrior prior;  // for the pairs that are not among those, or are thin
  kernels::Factors factors;
  BinIndex first{};  // a period
  std::int64_t period_bins = 1;
  float penalty = 1;

  FitSettings settings() const { return {factors.rank, penalty}; }
  std::size_t periods() const { return factors.time.size() / std::max<std::size_t>(factors.rank, 1); }

  // The bins that the periods span.
  BinIndex first_bin() const { return BinIndex{(first - BinIndex{}) * period_bins}; }
  BinIndex end_bin() const { return first_bin() + static_cast<std::int64_t>(periods()) * period_bins; }
  bool covers(BinIndex bin) const { return bin >= first_bin() && bin < end_bin(); }

  // Adds `weight` times C at a bin, on a straight line between the middles of the periods around it.
  void add_time_row(BinIndex bin, float weight, std::span<float> sum) const {
    const double position =
        std::clamp((static_cast<double>(bin - first_bin()) + 0.5) / static_cast<double>(period_bins) - 0.5,
                   0.0, static_cast<double>(periods() - 1));
    const auto before = static_cast<std::size_t>(position);
    const std::size_t after = std::min(before + 1, periods() - 1);
    const float later = weight * static_cast<float>(position - static_cast<double>(before));
    for (std::size_t r = 0; r < factors.rank; ++r)
      sum[r] += (weight - later) * factors.time[before * factors.rank + r] +
                later * factors.time[after * factors.rank + r];
  }

  kernels::Factors::PairLoadings loadings(PairKey key) const {
    const Pair pair = pair_of(key);
    return factors.loadings(static_cast<std::uint32_t>(pair.origin),
                            static_cast<std::uint32_t>(pair.destination));
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs, prior, factors.rank, factors.origin, factors.destination, factors.time, factors.pair_keys,
            factors.pair, first, period_bins, penalty);
  }
};

struct FitResult {
  std::optional<Fit> fit;                   // empty if it diverged
  std::optional<std::string> device_error;  // after which the CPU made the fit
  double seconds = 0;
  double imbalance = 1;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(fit, seconds, imbalance);
  }
};

}  // namespace lacuna::completion
