// Which pairs go to the dense layout, by a model of what a sweep costs.
#include <algorithm>
#include <vector>

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/layout.hpp"

namespace lacuna::kernels::cuda {
namespace {

// In the time that the sparse layout takes for an entry.
struct Costs {
  double cell;
  std::uint32_t cells_per_pair;  // cost as much as the pair's own sums
  double launches;
};

constexpr double sparse_launches = 1.2e6;  // with those for the factors' copies
constexpr Costs fibre_costs{.cell = 0.95, .cells_per_pair = 64, .launches = 0.2e6};
constexpr Costs mma_costs{.cell = 0.42, .cells_per_pair = 256, .launches = 4.5e6};
constexpr Costs wgmma_costs{.cell = 0.17, .cells_per_pair = 640, .launches = 3.2e6};

DenseChoice take_all(DenseMethod method, const std::vector<CountedPair>& pairs) {
  DenseChoice choice{std::vector<std::uint32_t>(pairs.size()), method};
  std::ranges::transform(pairs, choice.keys.begin(), &CountedPair::key);
  return choice;
}

}  // namespace

DenseChoice choose_dense_pairs(const Workspace& workspace) {
  const auto& [device, slabs, factors, tuning] = workspace;
  if (tuning.storage == Storage::sparse || slabs.is_weighted()) return {};
  const bool wgmma = tuning.wgmma && device.has_wgmma();
  const DenseMethod products = wgmma ? DenseMethod::wgmma : DenseMethod::mma;
  const bool fibres_fit = factors[time_mode].rank() <= max_fibre_rank;
  if (tuning.storage != Storage::by_density)
    return take_all(tuning.storage == Storage::fibres && fibres_fit ? DenseMethod::fibres : products,
                    frequent_pairs(device, slabs, 1));

  // Counting the pairs should not take more memory than the entries do.
  const Shape shape = slabs.shape();
  const auto entries = static_cast<double>(slabs.entry_count());
  if (static_cast<double>(shape.origins) * shape.destinations > 2 * entries) return {};

  // A tensor too small for matrix products is all fibres, which saves the sparse launches, or all sparse.
  const Costs& product_costs = wgmma ? wgmma_costs : mma_costs;
  const bool is_small = entries + sparse_launches < product_costs.launches;
  if (is_small && !fibres_fit) return {};
  const DenseMethod method = is_small ? DenseMethod::fibres : products;
  const Costs& costs = is_small ? fibre_costs : product_costs;
  const double pair_cost = costs.cell * (slots_for(method, shape.bins) + costs.cells_per_pair);
  const std::vector<CountedPair> pairs =
      frequent_pairs(device, slabs, is_small ? 1 : static_cast<std::uint32_t>(pair_cost));
  double taken = 0;
  for (const CountedPair& pair : pairs) taken += pair.entries;
  const double saved = taken + (taken == entries ? sparse_launches : 0);
  const double spent = costs.launches + pair_cost * static_cast<double>(pairs.size());
  return saved > spent ? take_all(method, pairs) : DenseChoice{};
}

}  // namespace lacuna::kernels::cuda
