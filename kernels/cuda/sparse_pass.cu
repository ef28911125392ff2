#include "kernels/cuda/sparse_pass.cuh"

#include <cmath>

namespace lacuna::kernels::cuda {

void run_pass(const Device& device, const SparsePass& pass) {
  with_pass_width(pass.width, [&](auto constant) {
    constexpr int width = constant();
    if (std::isfinite(pass.root_huber)) return launch_implicit<width, true, TensorSums<width>>(device, pass);
    return launch_implicit<width, false, TensorSums<width>>(device, pass);
  });
}

}  // namespace lacuna::kernels::cuda
