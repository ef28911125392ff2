#include "kernels/cuda/launch_graph.hpp"

#include <exception>

namespace lacuna::kernels::cuda {

LaunchGraph::LaunchGraph(const Device& device, const std::function<void()>& queue)
    : stream_(device.stream()) {
  constexpr const char* doing = "recording a sweep";
  check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), doing);
  std::exception_ptr failure;
  try {
    queue();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream_, &recorded);
  const std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, Release> owner(recorded);
  if (failure) std::rethrow_exception(failure);
  check(status, doing);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, recorded), doing);
  graph_.reset(ready);
}

void LaunchGraph::launch() const {
  check(cudaGraphLaunch(graph_.get(), stream_), "launching a sweep");
}

}  // namespace lacuna::kernels::cuda
