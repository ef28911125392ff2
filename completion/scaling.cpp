#include "completion/scaling.hpp"

#include <cstddef>
#include <cstdint>

namespace lacuna::completion {

namespace {

constexpr float least_busy_share = 0.1F;
constexpr std::uint32_t least_busy_bins = 4;
// A pair that never varies must not make its rounding errors look large.
constexpr float least_spread = 0.02F;

struct Tally {
  double logs = 0;
  double deviations = 0;
  std::uint32_t measured = 0;
  std::uint32_t busy = 0;
};

}  // namespace

Scaling scale_busy_pairs(Scaling pairs, const Window& window) {
  std::vector<Tally> tallies(pairs.size());
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, pairs, [&](std::size_t pair, float value) {
      tallies[pair].logs += std::log(value + pairs[pair].offset);
      ++tallies[pair].measured;
      tallies[pair].busy += value > 0 ? 1 : 0;
    });
  }
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    if (tallies[pair].measured > 0) pairs[pair].centre = tallies[pair].logs / tallies[pair].measured;
  }
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, pairs, [&](std::size_t pair, float value) {
      tallies[pair].deviations += std::abs(std::log(value + pairs[pair].offset) - pairs[pair].centre);
    });
  }
  Scaling busy;
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    const Tally& tally = tallies[pair];
    if (tally.busy < least_busy_bins || tally.busy < least_busy_share * tally.measured) continue;
    busy.push_back(pairs[pair]);
    busy.back().spread = tally.deviations / tally.measured + least_spread;
  }
  return busy;
}

}  // namespace lacuna::completion
