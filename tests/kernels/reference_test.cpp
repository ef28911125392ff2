// The reference against an independent oracle: each row as a stacked least-squares problem, solved by
// Eigen's QR. No normal equations are formed here.
#include <gtest/gtest.h>

#include <Eigen/QR>
#include <array>
#include <cmath>

#include "kernels/reference/backend.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

// Each penalty is one more equation for each component, below those of the entries.
void fit_row(const Problem& problem, const SweepOptions& options, const Factors& before, std::size_t mode,
             std::size_t row, std::vector<float>& factor) {
  const auto rank = static_cast<Eigen::Index>(before.rank);
  const auto count = static_cast<Eigen::Index>(problem.entries.size());
  Eigen::MatrixXd design = Eigen::MatrixXd::Zero(count + 3 * rank, rank);
  Eigen::VectorXd target = Eigen::VectorXd::Zero(design.rows());
  for (Eigen::Index e = 0; e < count; ++e) {
    const auto& [i, j, t, value] = problem.entries[e];
    if (std::array{i, j, t}[mode] != row) continue;
    double residual = value;
    for (Eigen::Index r = 0; r < rank; ++r) {
      const std::array<double, 3> rows{before.origin[i * rank + r], before.destination[j * rank + r],
                                       before.time[t * rank + r]};
      design(e, r) = rows[(mode + 1) % 3] * rows[(mode + 2) % 3];
      residual -= rows[0] * rows[1] * rows[2];
    }
    const double root = std::sqrt(problem.weights[e] * std::min(1.0, options.huber / std::abs(residual)));
    design.row(e) *= root;
    target(e) = root * value;
  }
  const double ridge = mode == 2 ? options.time_ridge : options.ridge;
  for (Eigen::Index r = 0; r < rank; ++r) {
    design(count + r, r) = std::sqrt(diagonal_guard * design.col(r).squaredNorm() + ridge);
    for (const Eigen::Index side : {1, 2}) {
      const std::size_t neighbour = side == 1 ? row - 1 : row + 1;
      if (mode != 2 || neighbour >= problem.shape.bins) continue;
      design(count + side * rank + r, r) = std::sqrt(options.smoothness);
      target(count + side * rank + r) = std::sqrt(options.smoothness) * factor[neighbour * rank + r];
    }
  }
  const Eigen::VectorXd solution = design.householderQr().solve(target);
  for (Eigen::Index r = 0; r < rank; ++r) factor[row * rank + r] = static_cast<float>(solution(r));
}

void sweep_by_qr(const Problem& problem, const SweepOptions& options, Factors& factors) {
  const std::array modes{&Factors::origin, &Factors::destination, &Factors::time};
  for (std::size_t mode = 0; mode < 3; ++mode) {
    const Factors before = factors;
    std::vector<float>& factor = factors.*modes[mode];
    for (std::size_t half = 0; half < 2 * options.smoothing_rounds; ++half) {
      for (std::size_t row = half % 2; row < factor.size() / factors.rank; row += 2) {
        fit_row(problem, options, before, mode, row, factor);
      }
    }
  }
}

TEST(Reference, AgreesWithLeastSquaresByQr) {
  std::mt19937_64 random(test::seed());
  Problem problem({6, 5, 9}, [](auto, auto, auto t) { return t == 4 ? 0 : 0.7; }, random);
  problem.weigh(0.5, random);
  for (const SweepOptions& options :
       {SweepOptions{},
        {.ridge = 0.3F, .time_ridge = 0.02F, .smoothness = 3, .smoothing_rounds = 3, .huber = 0.5F}}) {
    Factors expected = random_factors(problem.shape, 4, random);
    const auto solver = reference::make_solver(4);
    problem.load_into(*solver);
    solver->set_factors(expected);
    solver->sweep(options);
    sweep_by_qr(problem, options, expected);
    EXPECT_TRUE(are_close(solver->factors(), expected, 2e-6));
  }
}

TEST(Reference, SlidesAndGrowsItsFactors) {
  const auto solver = reference::make_solver(1);
  solver->grow(1, 1);
  solver->append({});
  EXPECT_EQ(solver->factors().time, std::vector<float>{0});
  solver->append(std::vector<SlabEntry>{{0, 0, 1}});
  solver->set_factors({1, {2}, {3}, {4, 5}});
  solver->append({});
  solver->evict(1);
  solver->grow(2, 1);
  EXPECT_TRUE(have_same_bits(solver->factors(), {1, {2, 0}, {3}, {5, 5}}));
  EXPECT_EQ(solver->entry_count(), 1);
  solver->replace(0, {});
  EXPECT_EQ(solver->entry_count(), 0);
}

TEST(Comparison, FailsOnNanAndOnOneWrongRow) {
  const Factors good{1, {1, 1, 1}, {1}, {1}};
  const Factors lost{1, {1, 1, 1}, {1}, {std::nanf("")}};
  EXPECT_TRUE(are_close(good, good, 0));
  EXPECT_FALSE(are_close({1, {1, 1.1F, 1}, {1}, {1}}, good, 0.02));
  EXPECT_FALSE(are_close(lost, good, 1));
  EXPECT_FALSE(are_close(good, lost, 1));
  EXPECT_FALSE(have_same_bits(lost, lost));
}

}  // namespace
}  // namespace lacuna::kernels
