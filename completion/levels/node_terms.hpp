// One value for each pair as the sum of a term of its origin and a term of its destination.
#pragma once

#include <cstddef>
#include <vector>

#include "completion/levels/pair_level.hpp"

namespace lacuna::completion {

class NodeTerms {
 public:
  NodeTerms() = default;

  // A node's term is a mean over its pairs, in which errors above `huber` count by their size and not by
  // their square. It is shrunk as if `prior_pairs` more had been zero.
  NodeTerms(const MeshLevels& mesh, float huber, float prior_pairs);

  // A node that the fit did not have adds nothing.
  float of(Pair pair) const { return term(out_, pair.origin) + term(in_, pair.destination); }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(out_, in_);
  }

 private:
  static float term(const std::vector<float>& terms, NodeId node) {
    return index_of(node) < terms.size() ? terms[index_of(node)] : 0;
  }

  std::vector<float> out_;
  std::vector<float> in_;
};

}  // namespace lacuna::completion
