// Which pairs to probe next. A probe teaches most where the model's fits from different starts disagree, and
// about hosts that have few measured pairs. Each pair that is chosen counts as measured for the choice of the
// next.
#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

#include "completion/levels/mesh_estimator.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ProbeTuning {
  // No pair is known better than this, in the logarithm, however well the fits agree.
  float least_doubt = 0.05F;
  // Only this many of each origin's pairs are considered, so that memory follows the nodes.
  std::size_t candidates_per_origin = 64;
} probe_tuning;

struct Candidate {
  float gain = 0;
  float doubt = 0;
  Pair pair;

  auto operator<=>(const Candidate&) const = default;
};

}  // namespace

std::vector<MeshEstimate> MeshEstimator::suggest_probes(std::size_t most) const {
  if (!model_) return {};
  std::vector<float> degrees(mesh_.nodes, 1);
  const auto count = [&](Pair pair) {
    ++degrees[index_of(pair.origin)];
    ++degrees[index_of(pair.destination)];
  };
  for (const PairLevel& known : mesh_.pairs) count(known.pair);
  std::set<Pair> chosen;
  const auto gain_of = [&](Pair pair, float doubt) {
    const bool has_reverse = mesh_.find(reverse_of(pair)) != nullptr || chosen.contains(reverse_of(pair));
    return doubt * (has_reverse ? 1 - reverse_share_ : 1) *
           (1 / degrees[index_of(pair.origin)] + 1 / degrees[index_of(pair.destination)]);
  };

  std::priority_queue<Candidate> queue;
  for (const NodeId origin : origins_) {
    std::vector<Candidate> own;
    for (const NodeId destination : destinations_) {
      const Pair pair{origin, destination};
      if (!is_unmeasured(pair)) continue;
      const float doubt = std::hypot(model_->disagreement(pair), probe_tuning.least_doubt);
      own.push_back({gain_of(pair, doubt), doubt, pair});
    }
    std::ranges::sort(own, std::greater{});
    own.resize(std::min(own.size(), probe_tuning.candidates_per_origin));
    for (const Candidate& candidate : own) queue.push(candidate);
  }

  // Gains only fall, so one that is still the largest once it has been worked out again is the best.
  std::vector<MeshEstimate> suggestions;
  while (!queue.empty() && suggestions.size() < most) {
    Candidate next = queue.top();
    queue.pop();
    next.gain = gain_of(next.pair, next.doubt);
    if (!queue.empty() && next.gain < queue.top().gain) {
      queue.push(next);
      continue;
    }
    chosen.insert(next.pair);
    count(next.pair);
    suggestions.push_back(estimate_of(next.pair, *model_, 0));
  }
  return suggestions;
}

}  // namespace lacuna::completion
