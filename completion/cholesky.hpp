#pragma once

#include <span>

namespace lacuna::completion {

// Solves a small symmetric positive definite system in place: `vector` becomes the solution. Only the lower
// triangle of `matrix`, by rows, is read, and it is overwritten.
void solve_positive_definite(std::span<double> matrix, std::span<double> vector);

}  // namespace lacuna::completion
