#include "completion/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace lacuna::completion {

namespace {

void factor(std::span<double> matrix, std::size_t size) {
  const auto at = [&](std::size_t row, std::size_t column) -> double& { return matrix[row * size + column]; };
  for (std::size_t row = 0; row < size; ++row) {
    const double least_pivot = 1e-6 * at(row, row) + 1e-12;  // rounding must not make it singular
    for (std::size_t column = 0; column <= row; ++column) {
      double rest = at(row, column);
      for (std::size_t k = 0; k < column; ++k) rest -= at(row, k) * at(column, k);
      at(row, column) = column == row ? std::sqrt(std::max(rest, least_pivot)) : rest / at(column, column);
    }
  }
}

void substitute(std::span<const double> lower, std::span<double> vector) {
  const std::size_t size = vector.size();
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t k = 0; k < row; ++k) vector[row] -= lower[row * size + k] * vector[k];
    vector[row] /= lower[row * size + row];
  }
  for (std::size_t row = size; row-- > 0;) {
    for (std::size_t k = row + 1; k < size; ++k) vector[row] -= lower[k * size + row] * vector[k];
    vector[row] /= lower[row * size + row];
  }
}

}  // namespace

void solve_positive_definite(std::span<double> matrix, std::span<double> vector) {
  factor(matrix, vector.size());
  substitute(matrix, vector);
}

std::vector<double> invert_positive_definite(std::span<const double> matrix, std::size_t size) {
  std::vector<double> lower(matrix.begin(), matrix.end());
  factor(lower, size);
  std::vector<double> inverse(size * size);
  for (std::size_t row = 0; row < size; ++row) {
    inverse[row * size + row] = 1;
    substitute(lower, std::span(inverse).subspan(row * size, size));
  }
  return inverse;
}

}  // namespace lacuna::completion
