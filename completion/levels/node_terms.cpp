#include "completion/levels/node_terms.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace lacuna::completion {

NodeTerms::NodeTerms(const MeshLevels& mesh, float huber, float prior_pairs)
    : out_(mesh.nodes), in_(mesh.nodes) {
  const auto update = [&](std::vector<float>& terms, NodeId Pair::* end) {
    std::vector<float> sums(mesh.nodes);
    std::vector<float> weights(mesh.nodes, prior_pairs);
    for (const auto [pair, value] : mesh.pairs) {
      const float error = value - of(pair);
      const float weight = huber / std::max(std::abs(error), huber);
      sums[index_of(pair.*end)] += weight * (error + terms[index_of(pair.*end)]);
      weights[index_of(pair.*end)] += weight;
    }
    std::ranges::transform(sums, weights, terms.begin(), std::divides{});
  };
  constexpr int rounds = 10;
  for (int round = 0; round < rounds; ++round) {
    update(out_, &Pair::origin);
    update(in_, &Pair::destination);
  }
}

}  // namespace lacuna::completion
