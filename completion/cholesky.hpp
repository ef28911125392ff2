#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace lacuna::completion {

// Solves a small symmetric positive definite system in place: `vector` becomes the solution. Only the lower
// triangle of `matrix`, by rows, is read, and it is overwritten.
void solve_positive_definite(std::span<double> matrix, std::span<double> vector);

// The inverse of such a matrix, in full.
std::vector<double> invert_positive_definite(std::span<const double> matrix, std::size_t size);

}  // namespace lacuna::completion
