// A run of launches that is recorded once, and then started with one call.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>

#include "kernels/cuda/device.hpp"

namespace lacuna::kernels::cuda {

class LaunchGraph {
 public:
  // Records what `queue` puts on the device's stream, without running it. It must not wait for the device,
  // and the memory that it names must stay where it is.
  LaunchGraph(const Device& device, const std::function<void()>& queue);

  void launch() const;

 private:
  struct Release {
    void operator()(cudaGraph_t graph) const { cudaGraphDestroy(graph); }
    void operator()(cudaGraphExec_t graph) const { cudaGraphExecDestroy(graph); }
  };

  cudaStream_t stream_;
  std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, Release> graph_;
};

}  // namespace lacuna::kernels::cuda
