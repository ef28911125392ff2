#include "completion/tensor/scaling.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

namespace lacuna::completion {

namespace {

constexpr struct ScalingTuning {
  // A pair is in the fit if it is busy, and was above zero in this many bins.
  std::uint32_t least_busy_bins = 4;
  // A pair that never varies must not make its rounding errors look large.
  float least_spread = 0.02F;
} scaling_tuning;

struct LogSums {
  double logs = 0;
  double deviations = 0;
  std::uint32_t measured = 0;
  std::uint32_t busy = 0;
  float history = 0;
  float last_hours = -std::numeric_limits<float>::infinity();
};

// Sets the pairs' centres too.
void add_up(std::span<PairScale> pairs, const Window& window, float hour, std::span<LogSums> sums) {
  float hours = 0;
  for (const Slab& slab : window.slabs()) {
    hours += 1 / hour;
    for_each_match(slab, pairs, [&](std::size_t pair, float value) {
      sums[pair].logs += std::log(value + pairs[pair].offset);
      ++sums[pair].measured;
      sums[pair].history += history_gained(hours - std::exchange(sums[pair].last_hours, hours));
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

BusyPairs scale_busy_pairs(Scaling pairs, const Window& window, float hour, const Workers& workers) {
  std::vector<LogSums> sums(pairs.size());
  workers.for_groups(pairs.size(), pairs_per_group, [&](std::size_t first, std::size_t end) {
    add_up(std::span(pairs).subspan(first, end - first), window, hour, std::span(sums).subspan(first));
  });
  BusyPairs busy;
  std::vector<PairSummary> summaries;
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    const LogSums& own = sums[pair];
    if (own.busy < scaling_tuning.least_busy_bins || own.busy < least_busy_share * own.measured) continue;
    busy.pairs.push_back(pairs[pair]);
    summaries.push_back({pair_of(pairs[pair].key), pairs[pair].centre,
                         static_cast<float>(own.deviations / own.measured + scaling_tuning.least_spread),
                         own.history});
  }
  busy.prior = PairPrior(summaries);
  for (std::size_t pair = 0; pair < summaries.size(); ++pair)
    busy.pairs[pair].spread = busy.prior.spread(summaries[pair]);
  return busy;
}

}  // namespace lacuna::completion
