// Writes what each component of a fit adds to a pair's logarithm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "completion/tensor/cross_prediction.hpp"
#include "completion/tensor/fit.hpp"

namespace lacuna::completion {

class LoadingWriter {
 public:
  LoadingWriter(const Fit& fit, Loadings& loadings) : fit_(fit), loadings_(loadings) {}

  // A pair that is not in the fit follows its two nodes, if it is busy and so level_if_busy() gives a level.
  // Any other slot is left as it is.
  template <typename Level>
  void write(PairKey key, std::size_t slot, const Level& level_if_busy) {
    const Pair pair = pair_of(key);
    const kernels::Factors& factors = fit_.factors;
    if (index_of(pair.origin) * factors.rank >= factors.origin.size() ||
        index_of(pair.destination) * factors.rank >= factors.destination.size())
      return;
    const PairScale* fitted = find(key);
    const std::optional<float> level = fitted != nullptr ? std::nullopt : level_if_busy();
    if (fitted == nullptr && !level) return;
    const float spread = fitted != nullptr ? fitted->spread : fit_.prior.spread(pair, level.value_or(0));
    float* own = lanes::floats_of(loadings_.by_block) + slot / lane_count * factors.rank * lane_count +
                 slot % lane_count;
    const auto unscaled = fit_.loadings(key);
    for (std::size_t r = 0; r < factors.rank; ++r) own[r * lane_count] = spread * unscaled[r];
  }

 private:
  // Keys mostly come in their order.
  const PairScale* find(PairKey key) {
    const Scaling& pairs = fit_.pairs;
    if (next_ == pairs.size() || pairs[next_].key != key)
      next_ = std::ranges::lower_bound(pairs, key, {}, &PairScale::key) - pairs.begin();
    return next_ < pairs.size() && pairs[next_].key == key ? &pairs[next_++] : nullptr;
  }

  const Fit& fit_;
  Loadings& loadings_;
  std::size_t next_ = 0;  // in the fit's pairs
};

}  // namespace lacuna::completion
