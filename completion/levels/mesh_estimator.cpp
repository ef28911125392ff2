#include "completion/levels/mesh_estimator.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <set>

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
  // A node has shifted by as much as all but this share of its pairs have, if it has this many.
  float dissenting_share = 0.2F;
  std::size_t least_node_pairs = 3;
} mesh_tuning;

// Reorders the values.
float quantile(std::vector<float>& values, float share) {
  const auto at = values.begin() + std::lround(share * static_cast<float>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace

MeshEstimator::MeshEstimator(Measure measure, const Window& window, const Options& options)
    : measure_(measure) {
  std::map<PairKey, std::vector<float>> values;
  double total = 0;
  for (const Slab& slab : window.slabs()) {
    if (!slab) continue;
    for (const auto [key, value] : *slab) {
      if (pair_of(key).origin == pair_of(key).destination) continue;
      values[key].push_back(value);
      total += value;
    }
  }
  if (values.empty()) return;
  const bool is_ratio = measure->kind == MeasureKind::ratio;
  offset_ = (is_ratio ? mesh_tuning.ratio_offset_share : mesh_tuning.latency_offset_share) *
                static_cast<float>(total / static_cast<double>(window.entries())) +
            lanes::least_value;
  for (auto& [key, own] : values) {
    const float usual =
        is_ratio ? std::reduce(own.begin(), own.end()) / static_cast<float>(own.size()) : quantile(own, 0.5F);
    mesh_.pairs.push_back({pair_of(key), level_of(usual)});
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
    if (const PairLevel* reverse = find(reverse_of(pair))) {
      model_error += std::abs(level - find(pair)->level);
      reverse_error += std::abs(reverse->level - find(pair)->level);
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

// In the measure's unit, since a slow access link adds the same to all of its node's pairs.
std::vector<float> MeshEstimator::node_shifts(const Slab& bin) const {
  std::vector<float> shifts(mesh_.nodes);
  if (!bin) return shifts;
  std::vector<std::vector<float>> changes(mesh_.nodes);
  for (const auto [key, value] : *bin) {
    const PairLevel* known = find(pair_of(key));
    if (known == nullptr) continue;
    for (const NodeId node : {known->pair.origin, known->pair.destination})
      changes[index_of(node)].push_back(value + offset_ - std::exp(known->level));
  }
  for (std::size_t node = 0; node < mesh_.nodes; ++node) {
    if (changes[node].size() < mesh_tuning.least_node_pairs) continue;
    const float least = quantile(changes[node], mesh_tuning.dissenting_share);
    shifts[node] = std::clamp(0.F, least, quantile(changes[node], 1 - mesh_tuning.dissenting_share));
  }
  return shifts;
}

void MeshEstimator::estimate(const Slab& bin, const std::function<void(const MeshEstimate&)>& visit) const {
  if (!model_) return;
  const std::vector<float> shifts = node_shifts(bin);
  for (const NodeId origin : origins_) {
    for (const NodeId destination : destinations_) {
      const Pair pair{origin, destination};
      if (is_unmeasured(pair))
        visit(estimate_of(pair, *model_, shifts[index_of(origin)] + shifts[index_of(destination)]));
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
  if (const PairLevel* reverse = find(reverse_of(pair)))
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

const PairLevel* MeshEstimator::find(Pair pair) const {
  const auto found = std::ranges::lower_bound(mesh_.pairs, pair, {}, &PairLevel::pair);
  return found != mesh_.pairs.end() && found->pair == pair ? &*found : nullptr;
}

}  // namespace lacuna::completion
