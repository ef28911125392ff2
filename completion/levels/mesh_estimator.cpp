#include "completion/levels/mesh_estimator.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <set>

#include "completion/levels/bin_changes.hpp"
#include "completion/levels/quantile.hpp"

namespace lacuna::completion {

namespace {

constexpr struct MeshTuning {
  // Levels are logarithms of a value plus this share of the mesh's mean, which for a ratio is mostly zeros.
  float latency_offset_share = 1e-3F;
  float ratio_offset_share = 1;
  // The coordinates are the mean of this many fits, which matters where few pairs are measured.
  std::size_t starts = 4;
  // The interval leaves out this share on each side.
  float tail = 0.05F;
  // A mesh too small to hold pairs back gets this interval, in the logarithm, beyond the spread of its
  // levels.
  float least_reach = 0.7F;
} mesh_tuning;

// One measurement of each pair of two different nodes, ascending.
std::vector<Measurement> probed_pairs(const Window& window) {
  std::vector<Measurement> pairs;
  std::vector<Measurement> merged;
  for (const Slab& slab : window.slabs()) {
    if (!slab) continue;
    merged.clear();
    std::ranges::set_union(pairs, *slab, std::back_inserter(merged), {}, &Measurement::key,
                           &Measurement::key);
    pairs.swap(merged);
  }
  std::erase_if(pairs,
                [](Measurement own) { return pair_of(own.key).origin == pair_of(own.key).destination; });
  return pairs;
}

}  // namespace

MeshEstimator::MeshEstimator(Measure measure, const Window& window, const Options& options)
    : measure_(measure), bin_options_(options) {
  bin_options_.threads = 1;  // one bin's fit is over before other threads would have started
  const std::vector<Measurement> pairs = probed_pairs(window);
  if (pairs.empty()) return;
  std::vector<std::vector<float>> values(pairs.size());
  double total = 0;
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, pairs, [&](std::size_t index, float value) {
      values[index].push_back(value);
      total += value;
    });
  }
  const bool is_ratio = measure->kind == MeasureKind::ratio;
  offset_ = (is_ratio ? mesh_tuning.ratio_offset_share : mesh_tuning.latency_offset_share) *
                static_cast<float>(total / static_cast<double>(window.entries())) +
            lanes::least_value;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    std::vector<float>& own = values[index];
    const float usual =
        is_ratio ? std::reduce(own.begin(), own.end()) / static_cast<float>(own.size()) : quantile(own, 0.5F);
    mesh_.pairs.push_back({pair_of(pairs[index].key), level_of(usual)});
  }
  find_ends();
  if (unmeasured_pairs() == 0) return;
  const LevelChoice choice = choose_level_settings(mesh_, options);
  model_.emplace(mesh_, choice.settings.dimensions, mesh_tuning.starts)
      .fit_factors(mesh_, choice.settings.rank, choice.settings.ridge, options);
  calibrate(window, choice.held_back);
}

void MeshEstimator::find_ends() {
  std::set<NodeId> origins;
  std::set<NodeId> destinations;
  for (const PairLevel& known : mesh_.pairs) {
    origins.insert(known.pair.origin);
    destinations.insert(known.pair.destination);
  }
  std::vector<NodeId> all;
  std::ranges::set_union(origins, destinations, std::back_inserter(all));
  mesh_.nodes = index_of(all.back()) + 1;
  const bool is_full = 2 * (origins.size() + destinations.size() - all.size()) > all.size();
  origins_ = is_full ? all : std::vector(origins.begin(), origins.end());
  destinations_ = is_full ? all : std::vector(destinations.begin(), destinations.end());
}

// The interval holds nine in ten of the values of pairs that were held back. The reverse of a pair counts for
// as much as reverses have been closer than the model.
void MeshEstimator::calibrate(const Window& window, std::span<const PairLevel> held_back) {
  if (held_back.empty()) {
    const auto [least, most] = std::ranges::minmax(mesh_.pairs, {}, &PairLevel::level);
    above_ = most.level - least.level + mesh_tuning.least_reach;
    below_ = -above_;
    return;
  }
  std::vector<Measurement> predicted;
  float model_error = lanes::tiny;
  float reverse_error = 0;
  for (const auto [pair, level] : held_back) {
    predicted.push_back({key_of(pair), level});
    if (const PairLevel* reverse = mesh_.find(reverse_of(pair))) {
      model_error += std::abs(level - mesh_.find(pair)->level);
      reverse_error += std::abs(reverse->level - mesh_.find(pair)->level);
    }
  }
  const float ratio = reverse_error / model_error;
  reverse_share_ = 1 / (1 + ratio * ratio);
  std::vector<float> errors;
  for (const Slab& slab : window.slabs()) {
    for_each_match(slab, predicted, [&](std::size_t index, float value) {
      errors.push_back(level_of(value) - predicted[index].value);
    });
  }
  below_ = std::min(quantile(errors, mesh_tuning.tail), 0.F);
  above_ = std::max(quantile(errors, 1 - mesh_tuning.tail), 0.F);
}

std::size_t MeshEstimator::unmeasured_pairs() const {
  const auto is_target = [&](NodeId node) { return std::ranges::binary_search(destinations_, node); };
  return origins_.size() * destinations_.size() - std::ranges::count_if(origins_, is_target) -
         mesh_.pairs.size();
}

void MeshEstimator::estimate(const Slab& bin, const std::function<void(const MeshEstimate&)>& visit) const {
  if (!model_) return;
  MeshLevels probed{.nodes = mesh_.nodes};
  for (const auto [key, value] : bin ? *bin : std::span<const Measurement>()) {
    if (const PairLevel* known = mesh_.find(pair_of(key)))
      probed.pairs.push_back({known->pair, value + offset_ - std::exp(known->level)});
  }
  const BinChanges changes(std::move(probed), bin_options_);
  for (const NodeId origin : origins_) {
    for (const NodeId destination : destinations_) {
      const Pair pair{origin, destination};
      if (is_unmeasured(pair)) visit(estimate_of(pair, *model_, changes.of(pair)));
    }
  }
}

std::optional<MeshEstimate> MeshEstimator::estimate(Pair pair) const {
  const bool is_in_mesh = std::ranges::binary_search(origins_, pair.origin) &&
                          std::ranges::binary_search(destinations_, pair.destination);
  if (!model_ || !is_in_mesh || !is_unmeasured(pair)) return std::nullopt;
  return estimate_of(pair, *model_, 0);
}

MeshEstimate MeshEstimator::estimate_of(Pair pair, const LevelModel& model, float shift) const {
  float level = model.level(pair);
  if (const PairLevel* reverse = mesh_.find(reverse_of(pair)))
    level = std::lerp(level, reverse->level, reverse_share_);
  const auto at = [&](float reach, float added) {
    return static_cast<float>(
        std::clamp<double>(std::exp(level + reach) - offset_ + added, 0, measure_->most));
  };
  // Few samples may all be good, however lossy the path.
  return {pair, at(0, shift), at(0, 0), measure_->kind == MeasureKind::ratio ? 0 : at(below_, shift),
          at(above_, shift)};
}

float MeshEstimator::level_of(float value) const {
  return std::log(value + offset_);
}

}  // namespace lacuna::completion
