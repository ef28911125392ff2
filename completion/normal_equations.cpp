#include "completion/normal_equations.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <utility>

namespace lacuna::completion {

namespace {

double lane_or_sum(Lanes sums, std::optional<std::size_t> lane) {
  return lane ? sums[*lane] : lanes::sum(sums);
}

// LDLᵀ with pivoting, since sums of floats can leave a matrix a little short of positive definite.
Eigen::LDLT<Eigen::MatrixXd> factorise(std::span<const Lanes> gram, std::span<const double> ridge,
                                       std::optional<std::size_t> lane) {
  const Eigen::Index size = std::ssize(ridge);
  Eigen::MatrixXd matrix(size, size);
  for (Eigen::Index row = 0; row < size; ++row) {
    for (Eigen::Index column = 0; column < size; ++column)
      matrix(row, column) = lane_or_sum(gram[row * size + column], lane);
    matrix(row, row) += ridge[row];
  }
  return Eigen::LDLT<Eigen::MatrixXd>(matrix);
}

void solve_in_place(const Eigen::LDLT<Eigen::MatrixXd>& factors, std::span<double> vector) {
  Eigen::Map<Eigen::VectorXd> mapped(vector.data(), std::ssize(vector));
  factors.solveInPlace(mapped);
}

}  // namespace

NormalEquations::NormalEquations(std::size_t unknowns, std::span<const Lanes> regressors,
                                 std::span<const Lanes> targets, std::span<const Lanes> weights,
                                 const Workers& workers)
    : NormalEquations(unknowns) {
  std::vector<NormalEquations> groups(targets.size() / blocks_per_group + 1, NormalEquations(0));
  workers.for_groups(targets.size(), blocks_per_group, [&](std::size_t first, std::size_t end) {
    NormalEquations own(unknowns);
    own.add_blocks(&regressors[first * unknowns], targets.subspan(first, end - first), &weights[first]);
    groups[first / blocks_per_group] = std::move(own);
  });
  workers.for_each(unknowns, blocks_per_group / groups.size() + 1, [&](std::size_t row) {
    for (const NormalEquations& group : groups) {
      if (group.moments_.empty()) continue;
      moments_[row] += group.moments_[row];
      for (std::size_t at = row * unknowns; at <= row * unknowns + row; ++at) gram_[at] += group.gram_[at];
    }
  });
}

// A few rows and columns at a time, so that their sums stay in registers while the blocks go by. A tile
// that passes the edge repeats the last row or column.
void NormalEquations::add_blocks(const Lanes* regressors, std::span<const Lanes> targets,
                                 const Lanes* weights) {
  constexpr std::size_t rows = 2;
  constexpr std::size_t columns = 4;
  constexpr std::size_t cached_blocks = 32;
  const std::size_t size = moments_.size();
  std::vector<std::array<Lanes, rows>> weighted(cached_blocks);
  for (std::size_t first = 0; first < targets.size(); first += cached_blocks) {
    const std::size_t count = std::min(cached_blocks, targets.size() - first);
    const Lanes* const own = regressors + first * size;
    for (std::size_t row = 0; row < size; row += rows) {
      const std::array at_rows{row, std::min(row + 1, size - 1)};
      std::array moments{moments_[at_rows[0]], moments_[at_rows[1]]};
      for (std::size_t block = 0; block < count; ++block) {
#pragma GCC unroll 2
        for (std::size_t r = 0; r < rows; ++r) {
          weighted[block][r] = weights[first + block] * own[block * size + at_rows[r]];
          moments[r] += weighted[block][r] * targets[first + block];
        }
      }
      for (std::size_t r = 0; r < rows; ++r) moments_[at_rows[r]] = moments[r];
      for (std::size_t column = 0; column <= at_rows[1]; column += columns) {
        const auto column_at = [&](std::size_t k) { return std::min(column + k % columns, size - 1); };
        std::array<Lanes, rows * columns> sums{};
#pragma GCC unroll 8
        for (std::size_t k = 0; k < sums.size(); ++k)
          sums[k] = gram_[at_rows[k / columns] * size + column_at(k)];
        for (std::size_t block = 0; block < count; ++block) {
#pragma GCC unroll 8
          for (std::size_t k = 0; k < sums.size(); ++k)
            sums[k] += weighted[block][k / columns] * own[block * size + column_at(k)];
        }
#pragma GCC unroll 8
        for (std::size_t k = 0; k < sums.size(); ++k)
          gram_[at_rows[k / columns] * size + column_at(k)] = sums[k];
      }
    }
  }
}

std::vector<double> NormalEquations::solve(std::span<const double> ridge,
                                           std::optional<std::size_t> lane) const {
  std::vector<double> unknowns(moments_.size());
  for (std::size_t row = 0; row < unknowns.size(); ++row) unknowns[row] = lane_or_sum(moments_[row], lane);
  solve_in_place(factorise(gram_, ridge, lane), unknowns);
  return unknowns;
}

std::vector<double> NormalEquations::covariance(std::span<const double> ridge) const {
  const auto factors = factorise(gram_, ridge, std::nullopt);
  const std::size_t size = moments_.size();
  std::vector<double> inverse(size * size);
  for (std::size_t row = 0; row < size; ++row) {
    inverse[row * size + row] = 1;
    solve_in_place(factors, std::span(inverse).subspan(row * size, size));
  }
  return inverse;
}

}  // namespace lacuna::completion
