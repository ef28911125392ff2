#include "completion/normal_equations.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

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
  std::vector groups(targets.size() / blocks_per_group + 1, *this);
  workers.for_each(targets.size(), blocks_per_group, [&](std::size_t block) {
    groups[block / blocks_per_group].add(&regressors[block * unknowns], targets[block], weights[block]);
  });
  for (const NormalEquations& group : groups) {
    std::ranges::transform(gram_, group.gram_, gram_.begin(), std::plus{});
    std::ranges::transform(moments_, group.moments_, moments_.begin(), std::plus{});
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
