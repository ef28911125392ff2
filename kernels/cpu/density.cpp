#include "kernels/cpu/density.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace lacuna::kernels::cpu {
namespace {

// Costs are in outer products. A listed pair takes one for each entry; a dense pair takes one for each
// missing cell, and this much for reading a cell. So a pair is better dense from 55% full.
constexpr double dense_cell_cost = 0.1;

// A new layout takes about as long as a few sweeps, so it must save this share of each.
constexpr double min_saving = 0.05;

// Counts are whole numbers, so a tally does not depend on how it was shared out.
struct Tally {
  std::vector<Pair> dense;
  std::size_t present_cost = 0;
  std::size_t best_cost = 0;

  void add(Pair pair, std::size_t entries, std::size_t bins, bool is_dense) {
    const std::size_t dense_cost = bins - entries + std::lround(dense_cell_cost * static_cast<double>(bins));
    present_cost += is_dense ? dense_cost : entries;
    best_cost += std::min(dense_cost, entries);
    if (dense_cost < entries) dense.push_back(pair);
  }
};

// Walks all the bins' lists side by side, one origin at a time.
void tally_listed(const Window& window, std::uint32_t first_origin, std::uint32_t end_origin, Tally& tally) {
  const auto& bins = window.rows(time_mode);
  std::vector<std::size_t> cursors;
  cursors.reserve(bins.size());
  for (const SparseRow& bin : bins) {
    cursors.push_back(std::ranges::lower_bound(bin.first(), first_origin) - bin.first().begin());
  }
  std::vector<std::uint32_t> counts(window.shape().destinations);
  std::vector<std::uint32_t> seen;
  for (std::uint32_t origin = first_origin; origin < end_origin; ++origin) {
    for (auto cursor = cursors.begin(); const SparseRow& bin : bins) {
      const auto origins = bin.first();
      const auto destinations = bin.second();
      for (std::size_t& e = *cursor++; e < origins.size() && origins[e] == origin; ++e) {
        if (counts[destinations[e]]++ == 0) seen.push_back(destinations[e]);
      }
    }
    for (const std::uint32_t destination : seen) {
      tally.add({origin, destination}, std::exchange(counts[destination], 0), bins.size(), false);
    }
    seen.clear();
  }
}

void tally_dense(const Window& window, std::uint32_t first_origin, std::uint32_t end_origin, Tally& tally) {
  const std::vector<Pair>& pairs = window.dense().pairs();
  const std::size_t bins = window.shape().bins;
  for (std::size_t p = std::ranges::lower_bound(pairs, Pair{first_origin, 0}) - pairs.begin();
       p < pairs.size() && pairs[p].origin < end_origin; ++p) {
    const std::span values(window.dense().pair(p).values, bins);
    tally.add(pairs[p], std::ranges::count_if(values, [](float x) { return !std::isnan(x); }), bins, true);
  }
}

}  // namespace

std::optional<std::vector<Pair>> better_dense_pairs(const Window& window, std::size_t min_dense_bins,
                                                    Team& team) {
  const Shape shape = window.shape();
  if (shape.bins < min_dense_bins) {
    return window.dense().pairs().empty() ? std::nullopt : std::optional(std::vector<Pair>());
  }
  std::vector<Tally> tallies(std::min<std::size_t>(shape.origins, 8 * team.size()));
  team.for_each(tallies.size(), window.entry_count(), [&](std::size_t chunk, std::size_t) {
    const std::uint32_t first = shape.origins * chunk / tallies.size();
    const std::uint32_t end = shape.origins * (chunk + 1) / tallies.size();
    tally_listed(window, first, end, tallies[chunk]);
    tally_dense(window, first, end, tallies[chunk]);
  });
  Tally all;
  for (const Tally& tally : tallies) {
    all.dense.insert(all.dense.end(), tally.dense.begin(), tally.dense.end());
    all.present_cost += tally.present_cost;
    all.best_cost += tally.best_cost;
  }
  if (static_cast<double>(all.best_cost) >= (1 - min_saving) * static_cast<double>(all.present_cost))
    return {};
  std::ranges::sort(all.dense);
  return std::move(all.dense);
}

}  // namespace lacuna::kernels::cpu
