// Which node or link is to blame: local PageRank on a graph of anomalous pairs and their possible causes.
//
// A walk begins at one of the incident's pairs, chosen by its residual. From a pair it goes to a cause that
// the pair depends on, and from a cause to one of its anomalous pairs, again by residual. Pairs that are well
// give a cause an alibi: the fewer of its pairs are anomalous, the less often a walk goes there.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/scene.hpp"
#include "alerts/topology.hpp"
#include "kernels/pagerank.hpp"

namespace lacuna::alerts {

inline constexpr std::size_t max_suspects = 5;
// A graph takes pairs, strongest first, until it has this many edges from them to their causes.
inline constexpr std::size_t max_dependencies = 500'000;

class Investigator {
 public:
  Investigator(std::span<const Link> links, kernels::Backend backend)
      : topology_(links), pagerank_(backend) {}

  void set_links(std::span<const Link> links) { topology_ = Topology(links); }

  // For the incidents of one bin, and good for as long as the scene is. It does no work until it is called.
  // Of a bin that is still open the scene knows nothing, so there only an incident's own pairs testify.
  Blame blame_in(const Scene& scene, NodeNames names, bool is_open);

  std::optional<std::string> take_gpu_failure() { return pagerank_.take_gpu_failure(); }

 private:
  Topology topology_;
  kernels::PageRank pagerank_;
};

}  // namespace lacuna::alerts
