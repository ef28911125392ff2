#include "completion/levels/bin_changes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "completion/levels/quantile.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ChangeTuning {
  // A node has shifted by as much as all but this share of its pairs have, if it has this many.
  float dissenting_share = 0.2F;
  std::size_t least_node_pairs = 3;
  // A change is noise up to this many times the median one. The low-rank term needs this many larger ones.
  float noise_limit = 10;
  std::size_t least_changed_pairs = 8;
  std::size_t rank = 4;
  float ridge = 0.3F;  // in typical changes
  // It is used if, with one fold of the pairs held back at a time, it leaves at most this share of their
  // changes unexplained.
  std::size_t folds = 4;
  float most_unexplained = 0.9F;
} change_tuning;

std::vector<float> node_shifts(const MeshLevels& changes) {
  std::vector<std::vector<float>> by_node(changes.nodes);
  for (const auto [pair, change] : changes.pairs) {
    for (const NodeId node : {pair.origin, pair.destination}) by_node[index_of(node)].push_back(change);
  }
  std::vector<float> shifts(changes.nodes);
  for (std::size_t node = 0; node < changes.nodes; ++node) {
    if (by_node[node].size() < change_tuning.least_node_pairs) continue;
    const float least = quantile(by_node[node], change_tuning.dissenting_share);
    shifts[node] = std::clamp(0.F, least, quantile(by_node[node], 1 - change_tuning.dissenting_share));
  }
  return shifts;
}

// Sets the changes that are only noise to zero, and returns the sizes of the others.
std::vector<float> remove_noise(MeshLevels& changes) {
  std::vector<float> sizes(changes.pairs.size());
  std::ranges::transform(changes.pairs, sizes.begin(), [](PairLevel known) { return std::abs(known.level); });
  const float noise = sizes.empty() ? 0 : change_tuning.noise_limit * quantile(sizes, 0.5F);
  for (PairLevel& known : changes.pairs) known.level = std::abs(known.level) > noise ? known.level : 0;
  std::erase_if(sizes, [&](float size) { return size <= noise; });
  return sizes;
}

// Changes that have nothing in common usually fail on the first fold, which is then the only one fitted.
bool predicts_held_back(const MeshLevels& changes, MatrixSettings settings, const Options& options) {
  float error = 0;
  float size = 0;
  for (std::size_t fold = 0; fold < change_tuning.folds && error <= size; ++fold) {
    const auto is_held_back = [&](PairLevel known) {
      return fold_of(known.pair, change_tuning.folds) == fold;
    };
    MeshLevels kept = changes;
    std::erase_if(kept.pairs, is_held_back);
    const MatrixFactors factors(kept, settings, options);
    for (const PairLevel known : changes.pairs) {
      if (!is_held_back(known)) continue;
      error += std::abs(factors.value(known.pair) - known.level);
      size += std::abs(known.level);
    }
  }
  return error < change_tuning.most_unexplained * size;
}

}  // namespace

BinChanges::BinChanges(MeshLevels changes, const Options& options) : shifts_(node_shifts(changes)) {
  for (auto& [pair, change] : changes.pairs) change -= shift_of(pair);
  std::vector<float> sizes = remove_noise(changes);
  if (sizes.size() < change_tuning.least_changed_pairs || options.rank == 0U) return;
  const float unit = quantile(sizes, 0.75F);
  const MatrixSettings settings{change_tuning.rank, unit, change_tuning.ridge * unit,
                                std::numeric_limits<float>::infinity()};
  if (predicts_held_back(changes, settings, options))
    between_groups_ = MatrixFactors(changes, settings, options);
}

}  // namespace lacuna::completion
