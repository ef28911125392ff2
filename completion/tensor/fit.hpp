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
#include "core/lanes.hpp"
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

  float loading(PairKey key, std::size_t component) const {
    const Pair pair = pair_of(key);
    return factors.loading(static_cast<std::uint32_t>(pair.origin),
                           static_cast<std::uint32_t>(pair.destination), component);
  }

  // Writes what each component adds to a pair's logarithm into one lane of `loadings`. A pair that is not in
  // the fit follows its two nodes, if it is busy and so level_if_busy() gives a level.
  template <typename Level>
  void write_loadings(PairKey key, const Level& level_if_busy, std::span<Lanes> loadings,
                      std::size_t lane) const {
    const Pair pair = pair_of(key);
    if (index_of(pair.origin) * factors.rank >= factors.origin.size() ||
        index_of(pair.destination) * factors.rank >= factors.destination.size())
      return;
    const auto fitted = std::ranges::lower_bound(pairs, key, {}, &PairScale::key);
    const bool is_fitted = fitted != pairs.end() && fitted->key == key;
    const std::optional<float> level = is_fitted ? std::nullopt : level_if_busy();
    if (!is_fitted && !level) return;
    const float spread = is_fitted ? fitted->spread : prior.spread(pair, level.value_or(0));
    for (std::size_t r = 0; r < factors.rank; ++r) loadings[r][lane] = spread * loading(key, r);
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
