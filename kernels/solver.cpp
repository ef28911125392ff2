#include "kernels/solver.hpp"

#include "kernels/cpu/backend.hpp"
#include "kernels/cuda/backend.hpp"

namespace lacuna::kernels {

std::unique_ptr<Solver> make_solver(const SolverOptions& options) {
  if (options.rank < 1 || options.rank > max_rank) {
    throw std::invalid_argument("the rank must be from 1 to " + std::to_string(max_rank));
  }
  if (options.backend == Backend::cpu) return cpu::make_solver(options);
  const GpuStatus gpu = probe_gpu();
#ifdef LACUNA_HAS_CUDA
  if (gpu.usable) return cuda::make_solver(options);
#endif
  throw DeviceError("no usable GPU: " + gpu.description);
}

GpuStatus probe_gpu() {
#ifdef LACUNA_HAS_CUDA
  return cuda::probe_gpu();
#else
  return {.usable = false, .description = "this build has no CUDA support"};
#endif
}

}  // namespace lacuna::kernels
