#include "completion/tensor/scaling.hpp"

#include <cstddef>
#include <cstdint>

namespace lacuna::completion {

namespace {

constexpr struct ScalingTuning {
  // A pair is in the fit if it was above zero in this share of its measured bins, and in this many.
  float least_busy_share = 0.1F;
  std::uint32_t least_busy_bins = 4;
  // A pair that never varies must not make its rounding errors look large.
  float least_spread = 0.02F;
} scaling_tuning;

struct LogSums {
  double logs = 0;
  double deviations = 0;
  std::uint32_t measured = 0;
  std::uint32_t busy = 0;
};

// Sets the pairs' centres too.
void add_up(std::span<PairScale> pairs, const Window& window, std::span<LogSums> sums) {
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, pairs, [&](std::size_t pair, float value) {
      sums[pair].logs += std::log(value + pairs[pair].offset);
      ++sums[pair].measured;
      sums[pair].busy += value > 0 ? 1 : 0;
    });
  }
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    if (sums[pair].measured > 0) pairs[pair].centre = sums[pair].logs / sums[pair].measured;
  }
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, pairs, [&](std::size_t pair, float value) {
      sums[pair].deviations += std::abs(std::log(value + pairs[pair].offset) - pairs[pair].centre);
    });
  }
}

}  // namespace

Scaling scale_busy_pairs(Scaling pairs, const Window& window, const Workers& workers) {
  std::vector<LogSums> sums(pairs.size());
  workers.for_groups(pairs.size(), pairs_per_group, [&](std::size_t first, std::size_t end) {
    add_up(std::span(pairs).subspan(first, end - first), window, std::span(sums).subspan(first));
  });
  Scaling busy;
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    const LogSums& own = sums[pair];
    if (own.busy < scaling_tuning.least_busy_bins ||
        own.busy < scaling_tuning.least_busy_share * own.measured)
      continue;
    busy.push_back(pairs[pair]);
    busy.back().spread = own.deviations / own.measured + scaling_tuning.least_spread;
  }
  return busy;
}

}  // namespace lacuna::completion
