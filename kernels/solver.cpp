#include "kernels/solver.hpp"

#include <algorithm>

#include "kernels/cpu/backend.hpp"
#include "kernels/cuda/backend.hpp"
#include "kernels/descent/collinearity.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels {
namespace {

std::unique_ptr<Solver> make_on_cpu(const SolverOptions& options) {
  const std::size_t rank = options.rank;
  if (options.method == Method::als) return cpu::make_solver(options);
  if (options.method == Method::sgd)
    return descent::make_solver(rank, cpu::make_block_sgd(rank, options.threads));
  return descent::make_solver(rank,
                              descent::with_collinear_separated(cpu::make_tucker(rank, options.threads)));
}

#ifdef LACUNA_HAS_CUDA
std::unique_ptr<Solver> make_on_gpu(const SolverOptions& options) {
  const std::size_t rank = options.rank;
  if (options.method == Method::als) return cuda::make_solver(options);
  if (options.method == Method::sgd) return descent::make_solver(rank, cuda::make_block_sgd(rank));
  return descent::make_solver(rank, descent::with_collinear_separated(cuda::make_tucker(rank)));
}
#endif

}  // namespace

const float* Factors::own_row(std::uint32_t origin_row, std::uint32_t destination_row) const {
  const std::uint64_t key = pair_key(origin_row, destination_row);
  const auto own = std::ranges::lower_bound(pair_keys, key);
  return own != pair_keys.end() && *own == key ? &pair[(own - pair_keys.begin()) * rank] : nullptr;
}

std::unique_ptr<Solver> make_solver(const SolverOptions& options) {
  if (options.rank < 1 || options.rank > max_rank) {
    throw std::invalid_argument("the rank must be from 1 to " + std::to_string(max_rank));
  }
  if (options.backend == Backend::cpu) return make_on_cpu(options);
  const GpuStatus gpu = probe_gpu();
#ifdef LACUNA_HAS_CUDA
  if (gpu.usable) return make_on_gpu(options);
#endif
  throw DeviceError("no usable GPU: " + gpu.description);
}

void start_gpu() {
#ifdef LACUNA_HAS_CUDA
  cuda::start_gpu();
#endif
}

GpuStatus probe_gpu() {
#ifdef LACUNA_HAS_CUDA
  return cuda::probe_gpu();
#else
  return {.usable = false, .description = "this build has no CUDA support"};
#endif
}

}  // namespace lacuna::kernels
