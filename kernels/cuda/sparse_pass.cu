#include "kernels/cuda/sparse_pass.cuh"

#include <cmath>

namespace lacuna::kernels::cuda {

void run_pass(const Device& device, const SparsePass& pass) {
  const auto run = [&](auto constant) {
    constexpr int width = constant();
    if (std::isfinite(pass.root_huber)) return launch_implicit<width, true, TensorSums<width>>(device, pass);
    return launch_implicit<width, false, TensorSums<width>>(device, pass);
  };
  if (pass.width == narrow_width) return run(std::integral_constant<int, narrow_width>());
  with_width(pass.width, run);
}

}  // namespace lacuna::kernels::cuda
