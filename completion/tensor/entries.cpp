#include "completion/tensor/entries.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>

namespace lacuna::completion {

namespace {

kernels::Projection projection_of(std::span<const kernels::Entry> entries, const kernels::Factors& factors) {
  const std::size_t rank = factors.rank;
  kernels::Projection projection{.entries = static_cast<std::uint32_t>(entries.size())};
  for (const kernels::Entry& entry : entries) {
    const float* origin = &factors.origin[entry.origin * rank];
    const float* destination = &factors.destination[entry.destination * rank];
    for (std::size_t r = 0; r < rank; ++r) projection.sums[r] += entry.value * origin[r] * destination[r];
  }
  return projection;
}

}  // namespace

kernels::Shape shape_of(const Window& window, const Scaling& pairs) {
  kernels::Shape shape{
      .origins = 1, .destinations = 1, .bins = static_cast<std::uint32_t>(window.slabs().size())};
  for (const PairScale& pair : pairs) {
    shape.origins = std::max(shape.origins, pair.origin() + 1);
    shape.destinations = std::max(shape.destinations, pair.destination() + 1);
  }
  return shape;
}

std::vector<kernels::SlabEntry> scaled_slab(const Slab& slab, const Scaling& pairs) {
  std::vector<kernels::SlabEntry> entries;
  entries.reserve(slab ? slab->size() : 0);
  for_each_match(slab, pairs, [&](std::size_t index, float value) {
    entries.push_back({pairs[index].origin(), pairs[index].destination(), pairs[index].entry_value(value)});
  });
  return entries;
}

std::vector<kernels::Projection> load_and_project(kernels::Solver& solver, const Window& window,
                                                  const Scaling& pairs, const kernels::Factors& factors,
                                                  const Workers& workers) {
  const kernels::Shape shape = shape_of(window, pairs);
  if (kernels::ResidentWindow* resident = solver.resident_window()) {
    resident->load_scaled(shape, std::vector(window.slabs().begin(), window.slabs().end()), pairs);
    return resident->project(factors);
  }
  std::vector<std::size_t> starts(shape.bins + 1);
  workers.for_each(shape.bins, bins_per_group(window), [&](std::size_t bin) {
    std::size_t count = 0;
    for_each_match(window.slabs()[bin], pairs, [&](std::size_t, float) { ++count; });
    starts[bin + 1] = count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  // No vector, which one core would first fill with zeros.
  const auto entries = std::make_unique_for_overwrite<kernels::Entry[]>(starts.back());
  std::vector<kernels::Projection> projections(shape.bins);
  workers.for_each(shape.bins, bins_per_group(window), [&](std::size_t bin) {
    kernels::Entry* const first = entries.get() + starts[bin];
    kernels::Entry* next = first;
    for_each_match(window.slabs()[bin], pairs, [&](std::size_t index, float value) {
      const PairScale& pair = pairs[index];
      *next++ = {pair.origin(), pair.destination(), static_cast<std::uint32_t>(bin), pair.entry_value(value)};
    });
    projections[bin] = projection_of({first, next}, factors);
  });
  solver.load(shape, {entries.get(), starts.back()}, {});
  return projections;
}

}  // namespace lacuna::completion
