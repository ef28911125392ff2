// What the CPU back end promises beyond the conformance suite, and the paths that only it has.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <memory>
#include <thread>

#include "kernels/cpu/team.hpp"
#include "kernels/cpu/window.hpp"
#include "kernels/reference/backend.hpp"
#include "kernels/solver.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels::cpu {
namespace {

constexpr SweepOptions robust{.smoothness = 2, .smoothing_rounds = 2, .huber = 1.5F};

Factors after_sweep(Solver& solver, const Problem& problem, const Factors& start,
                    const SweepOptions& options) {
  problem.load_into(solver);
  solver.set_factors(start);
  solver.sweep(options);
  return solver.factors();
}

// Makes a solver for each instruction set that this processor has.
std::vector<std::pair<std::string, std::unique_ptr<Solver>>> solver_for_each_target(std::size_t rank) {
  std::vector<std::pair<std::string, std::unique_ptr<Solver>>> solvers;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    solvers.emplace_back(hwy::TargetName(target), make_solver({.rank = rank, .threads = 2}));
  }
  hwy::SetSupportedTargetsForTest(0);
  return solvers;
}

void expect_every_target_conforms(const Problem& problem, std::size_t rank, std::mt19937_64& random) {
  const double tolerance = tolerance_for(Backend::cpu, rank);
  const Factors start = random_factors(problem.shape, rank, random);
  for (const SweepOptions& options : {SweepOptions{}, robust}) {
    const Factors expected = after_sweep(*reference::make_solver(rank), problem, start, options);
    for (const auto& [target, solver] : solver_for_each_target(rank)) {
      EXPECT_TRUE(are_close(after_sweep(*solver, problem, start, options), expected, tolerance))
          << target << ", rank " << rank << ", Huber " << options.huber;
    }
  }
}

TEST(CpuSolver, EveryInstructionSetAndWidthAgreesWithTheReference) {
  std::mt19937_64 random(test::seed());
  const auto mixed = [](auto i, auto j, auto t) { return (i + j) % 2 == 0 && t != 300 ? 0.9 : 0.1; };
  Problem problem({7, 6, 601}, mixed, random);
  problem.weigh(0.1, random);
  for (const std::size_t rank : {3, 13, 22, 32, 41, 64}) expect_every_target_conforms(problem, rank, random);
}

// Rows of thousands of listed entries span chunks, and go to the matrix unit where there is one.
TEST(CpuSolver, LongRowsAgreeWithTheReference) {
  std::mt19937_64 random(test::seed());
  Problem problem({2, 130, 170}, uniform(0.4), random);
  for (const std::size_t rank : {29, 48, 59}) expect_every_target_conforms(problem, rank, random);
  problem.weigh(0.5, random);
  expect_every_target_conforms(problem, 32, random);
}

TEST(CpuSolver, FibresOfSeveralSegmentsAgreeWithTheReference) {
  std::mt19937_64 random(test::seed());
  expect_every_target_conforms(Problem({3, 4, 4100}, uniform(0.9), random), 4, random);
  expect_every_target_conforms(Problem({16, 150, 20}, uniform(0.9), random), 4, random);
}

TEST(CpuSolver, BitsDoNotDependOnTheThreads) {
  std::mt19937_64 random(test::seed());
  Problem problem({60, 70, 300}, skewed(9, 0.7), random);
  problem.weigh(0.1, random);
  const Factors start = random_factors(problem.shape, 32, random);
  const auto fit = [&](std::size_t threads) {
    const auto solver = make_solver({.rank = 32, .threads = threads});
    after_sweep(*solver, problem, start, {});
    solver->evict(100);
    solver->append(problem.slab(0));
    solver->sweep(robust);
    return solver->factors();
  };
  const Factors alone = fit(1);
  for (const std::size_t threads : {2, 7}) EXPECT_TRUE(have_same_bits(fit(threads), alone)) << threads;
}

TEST(CpuSolver, RejectsACellThatOccursTwice) {
  const auto solver = make_solver({});
  const std::vector<Entry> entries{{1, 2, 0, 1}, {0, 0, 0, 1}, {1, 2, 0, 3}};
  EXPECT_THROW(solver->load({3, 3, 1}, entries, {}), std::invalid_argument);
  EXPECT_EQ(solver->shape(), Shape{});
}

TEST(CpuSolver, MemoryStaysLevelAsTheWindowSlides) {
  std::mt19937_64 random(test::seed());
  const Problem problem({30, 30, 100}, skewed(9, 0.7), random);
  const std::vector<SlabEntry> slab = problem.slab(0);
  const auto solver = make_solver({.rank = 4, .threads = 1});
  problem.load_into(*solver);
  const auto slide = [&](int bins) {
    for (int bin = 0; bin < bins; ++bin) {
      solver->append(slab);
      solver->evict(1);
      if (bin % 50 == 0) solver->sweep({});
    }
    return solver->peak_bytes();
  };
  const std::size_t settled = slide(300);
  EXPECT_LE(slide(2000), settled + settled / 10);
}

TEST(CpuWindow, PairsTurnDenseAndBackAsTheyFillAndEmpty) {
  Memory memory;
  Team team(1);
  Window window(10, memory, team);
  window.grow(2, 2);
  const auto slide = [&](int bins, const std::vector<SlabEntry>& slab) {
    for (int bin = 0; bin < bins; ++bin) {
      window.append(slab);
      if (window.shape().bins > 40) window.evict(1);
      window.review();
    }
    return window.dense().pairs();
  };
  EXPECT_EQ(slide(9, {{0, 1, 1}}), std::vector<Pair>{});
  EXPECT_EQ(slide(40, {{0, 1, 1}}), (std::vector<Pair>{{0, 1}}));
  EXPECT_EQ(slide(10, {{0, 1, 1}, {1, 0, 1}}), (std::vector<Pair>{{0, 1}}));
  EXPECT_EQ(slide(35, {{1, 0, 1}}), (std::vector<Pair>{{1, 0}}));
  EXPECT_EQ(window.entry_count(), 45);
}

constexpr double much_work = 1e9;

TEST(CpuTeam, RunsEveryChunkOnceInEveryRound) {
  Team team(4);
  std::vector<int> visits(37);
  for (int round = 0; round < 500; ++round) {
    team.for_each(visits.size(), much_work, [&](std::size_t chunk, std::size_t) { ++visits[chunk]; });
  }
  EXPECT_EQ(visits, std::vector<int>(37, 500));
}

TEST(CpuTeam, PassesOnAnExceptionAndStaysUsable) {
  Team team(3);
  EXPECT_THROW(team.for_each(9, much_work, [](auto, auto) { throw std::bad_alloc(); }), std::bad_alloc);
  std::atomic<int> done = 0;
  team.for_each(9, much_work, [&](auto, auto) { ++done; });
  EXPECT_EQ(done, 9);
}

TEST(CpuTeam, IdleThreadsSleep) {
  Team team(4);
  team.for_each(4, much_work, [](auto, auto) {});
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

}  // namespace
}  // namespace lacuna::kernels::cpu
