// A mesh's estimator for the daemon. No score depends on it, so it is fitted only when somebody asks for it.
#pragma once

#include <cstddef>
#include <future>
#include <utility>

#include "completion/levels/mesh_estimator.hpp"

namespace lacuna::completion {

// Any thread may use a copy.
class UnmeasuredPairs {
 public:
  UnmeasuredPairs(Measure measure, const Window& window, NodeNames nodes, const Options& options)
      : nodes_(std::move(nodes)),
        estimator_(
            std::async(std::launch::deferred, [=] { return MeshEstimator(measure, window, options); })) {}

  // The names of the estimator's nodes.
  const NodeNames& nodes() const { return nodes_; }

  // The first call fits it, and others wait for that one.
  const MeshEstimator& estimator() const { return estimator_.get(); }

 private:
  NodeNames nodes_;
  std::shared_future<MeshEstimator> estimator_;
};

}  // namespace lacuna::completion
