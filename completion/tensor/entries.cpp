#include "completion/tensor/entries.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace lacuna::completion {

namespace {

// Scaled values are held within this, so that a collector fault is one more outlier.
constexpr float largest_scaled = 8.F;

kernels::SlabEntry entry_of(const PairScale& scale, float value) {
  const Pair pair = pair_of(scale.key);
  return {static_cast<std::uint32_t>(pair.origin), static_cast<std::uint32_t>(pair.destination),
          std::clamp(scale.scaled(value), -largest_scaled, largest_scaled)};
}

}  // namespace

std::vector<kernels::SlabEntry> scaled_slab(const Slab& slab, const Scaling& pairs) {
  std::vector<kernels::SlabEntry> entries;
  entries.reserve(slab ? slab->size() : 0);
  for_each_match(slab, pairs,
                 [&](std::size_t index, float value) { entries.push_back(entry_of(pairs[index], value)); });
  return entries;
}

WindowEntries::WindowEntries(const Window& window, const Scaling& pairs, const Workers& workers)
    : shape_{.origins = 1, .destinations = 1, .bins = static_cast<std::uint32_t>(window.slabs().size())},
      starts_(shape_.bins + 1) {
  for (const PairScale& scale : pairs) {
    const Pair pair = pair_of(scale.key);
    shape_.origins = std::max(shape_.origins, static_cast<std::uint32_t>(pair.origin) + 1);
    shape_.destinations = std::max(shape_.destinations, static_cast<std::uint32_t>(pair.destination) + 1);
  }
  workers.for_each(shape_.bins, bins_per_group(window), [&](std::size_t bin) {
    std::size_t count = 0;
    for_each_match(window.slabs()[bin], pairs, [&](std::size_t, float) { ++count; });
    starts_[bin + 1] = count;
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_ = std::make_unique_for_overwrite<kernels::Entry[]>(starts_.back());
  workers.for_each(shape_.bins, bins_per_group(window), [&](std::size_t bin) {
    std::size_t next = starts_[bin];
    for_each_match(window.slabs()[bin], pairs, [&](std::size_t index, float value) {
      const kernels::SlabEntry entry = entry_of(pairs[index], value);
      entries_[next++] = {entry.origin, entry.destination, static_cast<std::uint32_t>(bin), entry.value};
    });
  });
}

}  // namespace lacuna::completion
