// The entry points of the CUDA back end. Defined only in builds with LACUNA_HAS_CUDA.
#pragma once

#include <memory>

#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

GpuStatus probe_gpu();
void start_gpu();

std::unique_ptr<Solver> make_solver(const SolverOptions& options);

}  // namespace lacuna::kernels::cuda
