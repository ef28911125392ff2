// Which alarms belong together: joins the groups whose pairs' recent residuals are correlated.
//
// Any two faults that begin in the same bin correlate at first, so correlation alone joins nothing. It takes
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

#include "alerts/anomaly.hpp"
#include "kernels/correlation.hpp"
#include "kernels/fallback.hpp"

namespace lacuna::alerts {

// The most pairs that are correlated in one bin; the strongest are kept.
inline constexpr std::size_t max_correlated_pairs = 4096;

class Joiner {
 public:
  using Correlators = kernels::Fallback<kernels::Correlator>;

  explicit Joiner(kernels::Backend backend)
      : Joiner(backend, [](kernels::Backend chosen) { return kernels::make_correlator(chosen); }) {}
  Joiner(kernels::Backend backend, Correlators::Factory make) : correlators_(backend, std::move(make)) {}

  // `anomalies` are all of the bin's. A group that joins no other comes back as it was.
  std::vector<Group> join(std::vector<Group> groups, std::span<const Anomaly> anomalies);

  std::optional<std::string> take_gpu_failure() { return correlators_.take_failure(); }

 private:
  Correlators correlators_;
};

}  // namespace lacuna::alerts
