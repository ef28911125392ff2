#include "pipeline/backend.hpp"

#include <spdlog/spdlog.h>

#include "core/error.hpp"

namespace lacuna::pipeline {

kernels::Backend choose_backend(std::optional<kernels::Backend> wish) {
  if (wish == kernels::Backend::cpu) {
    spdlog::info("back end: cpu");
    return kernels::Backend::cpu;
  }
  const kernels::GpuStatus gpu = kernels::probe_gpu();
  if (gpu.usable) {
    spdlog::info("back end: cuda ({})", gpu.description);
    return kernels::Backend::cuda;
  }
  if (wish)
    throw Error("the cuda back end needs a GPU, and none is usable: " + gpu.description +
                ". Use cpu or auto.");
  spdlog::info("back end: cpu (no GPU: {})", gpu.description);
  return kernels::Backend::cpu;
}

}  // namespace lacuna::pipeline
