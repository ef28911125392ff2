#include "kernels/cpu/backend.hpp"

#include "kernels/reference/backend.hpp"

namespace lacuna::kernels::cpu {

std::unique_ptr<Solver> make_solver(const SolverOptions& options) {
  return reference::make_solver(options.rank);
}

}  // namespace lacuna::kernels::cpu
