#pragma once

#include <memory>

#include "kernels/solver.hpp"

namespace lacuna::kernels::cpu {

std::unique_ptr<Solver> make_solver(const SolverOptions& options);

}  // namespace lacuna::kernels::cpu
