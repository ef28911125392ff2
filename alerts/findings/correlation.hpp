// Which alarms belong together: merges the groups whose pairs' recent residuals are correlated.
//
// Any two faults that begin in the same bin correlate at first, so correlation alone merges nothing. It takes
// links that triplets confirm, between a good part of both groups, and one of two things more: the linked
// pairs share origins or destinations, as those behind one failed link do, or the groups are too many for
// chance.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "alerts/findings/finding.hpp"
#include "kernels/correlation.hpp"
#include "kernels/fallback.hpp"

namespace lacuna::alerts {

// The most pairs that are correlated in one bin; the strongest are kept.
inline constexpr std::size_t max_correlated_pairs = 4096;

class GroupMerger {
 public:
  using Correlators = kernels::Fallback<kernels::Correlator>;

  explicit GroupMerger(kernels::Backend backend)
      : GroupMerger(backend, [](kernels::Backend chosen) { return kernels::make_correlator(chosen); }) {}
  GroupMerger(kernels::Backend backend, Correlators::Factory make) : correlators_(backend, std::move(make)) {}

  // `anomalies` are all of the bin's. A group that merges with no other comes back as it was.
  std::vector<Group> merge(std::vector<Group> groups, std::span<const Anomaly> anomalies);

  std::optional<std::string> take_gpu_failure() { return correlators_.take_failure(); }

 private:
  Correlators correlators_;
};

}  // namespace lacuna::alerts
