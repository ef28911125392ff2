// Which node or link is to blame: local PageRank on a graph of anomalous pairs and their possible causes.
//
// A walk begins at one of the incident's pairs, chosen by its residual. From a pair it goes to a cause that
// the pair depends on, and from a cause to one of its anomalous pairs, again by residual. Healthy pairs
// speak against a cause: the fewer of its pairs are anomalous, the less often a walk goes there.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "alerts/findings/finding.hpp"
#include "alerts/root_cause/topology.hpp"
#include "alerts/scoring/scored_bin.hpp"
#include "kernels/pagerank.hpp"

namespace lacuna::alerts {

inline constexpr std::size_t max_suspects = 5;
// A graph takes pairs, strongest first, until it has this many edges from them to their causes.
inline constexpr std::size_t max_dependencies = 500'000;

class CauseRanker {
 public:
  CauseRanker(std::span<const Link> links, kernels::Backend backend) : topology_(links), pagerank_(backend) {}

  void set_links(std::span<const Link> links) { topology_ = Topology(links); }

  // For the incidents of one bin, and good for as long as `scored` is. It does no work until it is called.
  // A bin that is still open has not been scored, so there only an incident's own pairs are looked at.
  FindRootCause finder_for(const ScoredBin& scored, NodeNames names, bool is_open, const Workers& workers);

  std::optional<std::string> take_gpu_failure() { return pagerank_.take_gpu_failure(); }

 private:
  Topology topology_;
  kernels::PageRank pagerank_;
};

}  // namespace lacuna::alerts
