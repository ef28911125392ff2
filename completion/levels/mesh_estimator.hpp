// Estimates for the pairs of a mesh that were never measured.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/levels/level_model.hpp"
#include "completion/tensor/window.hpp"

namespace lacuna::completion {

inline constexpr std::size_t max_suggested_probes = 10'000;

struct MeshEstimate {
  Pair pair;
  float value = 0;
  float usual = 0;  // without what the bin's own probes say
  float low = 0;    // the 90% interval
  float high = 0;
};

// If most nodes both probe and are probed, the mesh is every pair of two nodes. Otherwise it is every pair
// from a prober to a target.
class MeshEstimator {
 public:
  // Its size follows the measured pairs and the nodes.
  MeshEstimator(Measure measure, const Window& window, const Options& options);

  std::size_t unmeasured_pairs() const;

  // Calls `visit` for each pair that the window never measured, in ascending order. `bin` is what was
  // measured in the bin in question, and the estimates follow its faults.
  void estimate(const Slab& bin, const std::function<void(const MeshEstimate&)>& visit) const;

  // One such pair at its usual level. Empty for any other.
  std::optional<MeshEstimate> estimate(Pair pair) const;

  // Those of them whose probes would teach the most, the best first. Each choice allows for the ones before
  // it.
  std::vector<MeshEstimate> suggest_probes(std::size_t most) const;

 private:
  bool is_unmeasured(Pair pair) const {
    return pair.origin != pair.destination && mesh_.find(pair) == nullptr;
  }
  float level_of(float value) const;
  MeshEstimate estimate_of(Pair pair, const LevelModel& model, float shift) const;
  void find_ends();
  void calibrate(const Window& window, std::span<const PairLevel> held_back);

  Measure measure_;
  Options bin_options_;
  float offset_ = 0;  // which keeps the logarithm of a zero finite
  MeshLevels mesh_;
  std::vector<NodeId> origins_;
  std::vector<NodeId> destinations_;
  std::optional<LevelModel> model_;
  float reverse_share_ = 1;  // of the estimate for a pair whose reverse was measured
  // The interval's ends, in the logarithm.
  float below_ = 0;
  float above_ = 0;
};

}  // namespace lacuna::completion
