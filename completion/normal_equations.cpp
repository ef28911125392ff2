#include "completion/normal_equations.hpp"

#include <Eigen/Cholesky>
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
    for (std::size_t block = first; block < end; ++block)
      own.add(&regressors[block * unknowns], targets[block], weights[block]);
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
