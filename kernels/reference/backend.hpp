// The definition of the solver's answers: plain loops in float64, on one thread. Tests compare the other
// back ends with it.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/solver.hpp"

namespace lacuna::kernels::reference {

std::unique_ptr<Solver> make_solver(std::size_t rank);

}  // namespace lacuna::kernels::reference
