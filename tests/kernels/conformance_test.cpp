// What every back end owes to kernels/solver.hpp.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <thread>

#include "kernels/reference/backend.hpp"
#include "kernels/solver.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr SweepOptions robust{.ridge = 0.2F, .time_ridge = 0.1F, .smoothness = 2, .huber = 0.4F};

struct Subject {
  const char* name;
  Backend backend;
  Storage storage = Storage::by_density;

  friend std::ostream& operator<<(std::ostream& out, const Subject& subject) { return out << subject.name; }
};

class Conformance : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override { require(GetParam().backend); }

  void create(std::size_t rank) {
    solver = make_solver({.backend = GetParam().backend,
                          .rank = rank,
                          .threads = 3,
                          .tuning = {.storage = GetParam().storage}});
    oracle = reference::make_solver(rank);
    tolerance = tolerance_for(GetParam().backend, rank);
  }

  void on_both(const std::function<void(Solver&)>& call) {
    call(*solver);
    call(*oracle);
  }

  void randomise() {
    const Factors factors = random_factors(oracle->shape(), oracle->factors().rank, random);
    on_both([&](Solver& s) { s.set_factors(factors); });
  }

  void start(const Problem& problem, std::size_t rank) {
    create(rank);
    on_both([&](Solver& s) { problem.load_into(s); });
    randomise();
  }

  // The reference then goes on from the back end's factors, so that each sweep is judged alone.
  void expect_same_sweeps(const SweepOptions& options, int sweeps = 2) {
    ASSERT_EQ(solver->shape(), oracle->shape());
    ASSERT_EQ(solver->entry_count(), oracle->entry_count());
    ASSERT_TRUE(have_same_bits(solver->factors(), oracle->factors()));
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      on_both([&](Solver& s) { s.sweep(options); });
      ASSERT_TRUE(are_close(solver->factors(), oracle->factors(), tolerance)) << "in sweep " << sweep;
      oracle->set_factors(solver->factors());
    }
  }

  void expect_conformance(const Problem& problem, std::size_t rank) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    start(problem, rank);
    expect_same_sweeps({});
    SCOPED_TRACE("robust");
    randomise();
    expect_same_sweeps(robust);
  }

  // Each call must throw, and leave no trace in the factors or in the next sweep.
  void expect_rejected(const std::vector<std::function<void(Solver&)>>& mistakes) {
    start(Problem({4, 5, 6}, uniform(0.7), random), 3);
    for (std::size_t m = 0; m < mistakes.size(); ++m) {
      EXPECT_THROW(mistakes[m](*solver), std::invalid_argument) << "mistake " << m;
    }
    expect_same_sweeps({}, 1);
  }

  std::mt19937_64 random{test::seed()};
  std::unique_ptr<Solver> solver;
  std::unique_ptr<Solver> oracle;
  double tolerance = 0;
};

TEST_P(Conformance, EveryRank) {
  const Problem problem({11, 9, 21}, skewed(3, 0.5), random);
  for (std::size_t rank = 1; rank <= max_rank; ++rank) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    start(problem, rank);
    expect_same_sweeps(rank % 2 == 0 ? SweepOptions{} : robust, 1);
  }
}

TEST_P(Conformance, SkewedTensor) {
  const Problem problem({61, 47, 150}, skewed(3, 0.8), random);
  for (const std::size_t rank : {8, 32}) expect_conformance(problem, rank);
}

TEST_P(Conformance, VerySparseTensor) {
  const Problem problem({300, 280, 12}, uniform(0.006), random);
  for (const std::size_t rank : {4, 20}) expect_conformance(problem, rank);
}

TEST_P(Conformance, FullTensor) {
  const Problem problem({16, 16, 64}, uniform(1), random);
  for (const std::size_t rank : {5, 16, 64}) expect_conformance(problem, rank);
}

TEST_P(Conformance, NearlyFullTensor) {
  const Problem problem({13, 12, 301}, uniform(0.88), random);
  for (const std::size_t rank : {8, 12, 32}) expect_conformance(problem, rank);
}

TEST_P(Conformance, HalfFullTensor) {
  const Problem problem({19, 23, 67}, uniform(0.5), random);
  for (const std::size_t rank : {7, 48}) expect_conformance(problem, rank);
}

TEST_P(Conformance, DenseAndSparseMixed) {
  const auto density = [](std::uint32_t i, std::uint32_t j, std::uint32_t t) {
    if (t >= 40 && t < 50) return 0.05;
    return (i + j) % 3 == 0 ? 0.97 : 0.04;
  };
  Problem problem({33, 31, 131}, density, random);
  expect_conformance(problem, 16);
  problem.weigh(0.1, random);
  expect_conformance(problem, 24);
}

TEST_P(Conformance, OneRowHoldsNearlyEverything) {
  const Problem origin({9, 130, 257}, [](auto i, auto, auto) { return i == 4 ? 0.45 : 0.005; }, random);
  expect_conformance(origin, 8);
  const Problem bin({140, 130, 5}, [](auto, auto, auto t) { return t == 2 ? 0.9 : 0.02; }, random);
  expect_conformance(bin, 8);
}

TEST_P(Conformance, TinyAndOddShapes) {
  for (const Shape shape : {Shape{1, 1, 1}, {1, 1, 37}, {1, 29, 1}, {17, 1, 2}, {2, 3, 5}, {3, 2, 1025}}) {
    SCOPED_TRACE(testing::Message() << shape.origins << " x " << shape.destinations << " x " << shape.bins);
    for (const std::size_t rank : {1, 9}) expect_conformance(Problem(shape, uniform(1), random), rank);
  }
}

TEST_P(Conformance, EmptyTensors) {
  create(4);
  EXPECT_EQ(solver->shape(), Shape{});
  expect_same_sweeps(robust);
  for (const Shape shape : {Shape{}, {3, 4, 0}, {0, 0, 5}, {0, 2, 1}, {3, 4, 5}}) {
    const Problem problem(shape, uniform(0), random);
    expect_conformance(problem, 4);
  }
}

TEST_P(Conformance, Weights) {
  for (const double density : {0.15, 0.95}) {
    for (const double share : {0.05, 1.0}) {
      Problem problem({14, 15, 70}, uniform(density), random);
      problem.weigh(share, random);
      expect_conformance(problem, 10);
    }
  }
}

TEST_P(Conformance, HuberFromFewEntriesToAll) {
  const Problem problem({20, 20, 90}, skewed(6, 0.6), random);
  for (const float huber : {100.0F, 1.5F, 0.3F, 0.05F}) {
    SCOPED_TRACE(huber);
    start(problem, 6);
    expect_same_sweeps({.huber = huber}, 5);
  }
}

TEST_P(Conformance, Smoothness) {
  const auto gaps = [](auto, auto, std::uint32_t t) { return t % 7 < 3 ? 0 : 0.6; };
  for (const std::uint32_t bins : {4U, 5U, 40U}) {
    const Problem problem({10, 9, bins}, gaps, random);
    for (const std::uint32_t rounds : {1U, 2U, 5U}) {
      start(problem, 5);
      expect_same_sweeps({.time_ridge = 0.05F, .smoothness = 7, .smoothing_rounds = rounds});
    }
  }
}

TEST_P(Conformance, RowsWithoutEntriesBecomeZero) {
  const auto holes = [](auto i, auto j, auto t) { return i == 2 || j == 0 || t == 19 ? 0 : 0.9; };
  const Problem problem({8, 9, 20}, holes, random);
  for (const float ridge : {0.1F, 0.0F}) {
    start(problem, 2);
    expect_same_sweeps({.ridge = ridge, .time_ridge = ridge});
    const Factors factors = solver->factors();
    EXPECT_EQ(factors.origin[4], 0);
    EXPECT_EQ(factors.destination[1], 0);
    EXPECT_EQ(factors.time.back(), 0);
  }
}

TEST_P(Conformance, AComponentOfZerosStaysZeroWithoutARidge) {
  start(Problem({9, 9, 30}, uniform(0.8), random), 4);
  Factors factors = oracle->factors();
  for (std::size_t r = 1; r < factors.time.size(); r += 4) factors.time[r] = 0;
  on_both([&](Solver& s) { s.set_factors(factors); });
  expect_same_sweeps({.ridge = 0, .time_ridge = 0});
  EXPECT_EQ(solver->factors().origin[1], 0);
}

// Rows with fewer entries than unknowns have no one answer worth comparing, but must stay finite.
TEST_P(Conformance, SingularSystemsGiveFiniteFactors) {
  for (const double density : {0.03, 0.9}) {
    for (const float huber : {infinity, 0.1F}) {
      start(Problem({5, 4, 9}, uniform(density), random), 40);
      for (int sweep = 0; sweep < 4; ++sweep) solver->sweep({.ridge = 0, .time_ridge = 0, .huber = huber});
      const Factors factors = solver->factors();
      for (const auto* factor : {&factors.origin, &factors.destination, &factors.time}) {
        EXPECT_TRUE(std::ranges::all_of(*factor, [](float value) { return std::isfinite(value); }));
      }
    }
  }
}

TEST_P(Conformance, LoadingReplacesTheTensorAndZeroesTheFactors) {
  start(Problem({12, 12, 40}, uniform(0.9), random), 6);
  expect_same_sweeps(robust, 1);
  const Problem next({7, 15, 22}, uniform(0.4), random);
  on_both([&](Solver& s) { next.load_into(s); });
  expect_same_sweeps({}, 1);
  randomise();
  expect_same_sweeps(robust);
  EXPECT_GE(solver->peak_bytes(), next.entries.size());
}

// The window goes round several times, while the pairs that are busy change.
TEST_P(Conformance, SlidingWindow) {
  const auto drifting = [](auto i, auto j, auto t) { return (i + j + t / 50) % 3 == 0 ? 0.05 : 0.93; };
  Problem trace({9, 8, 230}, drifting, random);
  trace.weigh(0.05, random);
  create(5);
  on_both([](Solver& s) { s.grow(9, 8); });
  for (std::uint32_t bin = 0; bin < trace.shape.bins; ++bin) {
    SCOPED_TRACE("bin " + std::to_string(bin));
    on_both([&](Solver& s) { s.append(trace.slab(bin)); });
    if (bin >= 45) on_both([](Solver& s) { s.evict(1); });
    if (bin == 8) randomise();
    if (bin >= 8 && (bin % 7 == 0 || bin % 64 < 3)) {
      ASSERT_NO_FATAL_FAILURE(expect_same_sweeps(robust, 1));
    }
  }
}

TEST_P(Conformance, RandomEdits) {
  start(Problem({5, 6, 30}, uniform(0.8), random), 9);
  const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
  for (int step = 0; step < 120; ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    const Shape shape = oracle->shape();
    Problem fresh({shape.origins, shape.destinations, 1}, uniform(below(5) * 0.3), random);
    if (below(3) == 0) fresh.weigh(0.5, random);
    const std::uint32_t edit = below(10);
    const std::uint32_t bin = below(std::max(shape.bins, 1U));
    on_both([&](Solver& s) {
      if (edit < 5 || shape.bins < 10) return s.append(fresh.slab(0));
      if (edit < 8) return s.replace(bin, fresh.slab(0));
      if (edit < 9) return s.evict(bin % 6);
      return s.grow(shape.origins + bin % 3, shape.destinations + bin % 2);
    });
    if (below(3) != 0) continue;
    ASSERT_TRUE(have_same_bits(solver->factors(), oracle->factors()));
    randomise();
    ASSERT_NO_FATAL_FAILURE(expect_same_sweeps(step % 2 == 0 ? SweepOptions{} : robust, 1));
  }
}

TEST_P(Conformance, EvictingEverythingAndStartingAgain) {
  const Problem problem({6, 7, 12}, uniform(0.8), random);
  start(problem, 3);
  expect_same_sweeps({}, 1);
  on_both([](Solver& s) { s.evict(12); });
  expect_same_sweeps(robust, 1);
  for (std::uint32_t bin = 0; bin < 9; ++bin) on_both([&](Solver& s) { s.append(problem.slab(bin)); });
  ASSERT_TRUE(have_same_bits(solver->factors(), oracle->factors()));
  randomise();
  expect_same_sweeps(robust);
}

TEST_P(Conformance, SameCallsGiveSameBitsOnAnyThread) {
  Problem problem({40, 40, 120}, skewed(8, 0.7), random);
  problem.weigh(0.1, random);
  const Factors first = random_factors(problem.shape, 16, random);
  const auto fit = [&] {
    create(16);
    problem.load_into(*solver);
    solver->set_factors(first);
    for (std::uint32_t bin = 0; bin < 3; ++bin) {
      std::jthread([&] { solver->sweep(bin == 0 ? SweepOptions{} : robust); }).join();
      solver->append(problem.slab(bin));
      solver->evict(1);
    }
    return solver->factors();
  };
  EXPECT_TRUE(have_same_bits(fit(), fit()));
}

TEST_P(Conformance, ReportsTimeAndImbalance) {
  start(Problem({20, 20, 50}, uniform(0.5), random), 8);
  const SweepReport report = solver->sweep({});
  EXPECT_GT(report.seconds, 0);
  EXPECT_GE(report.imbalance, 1 - 1e-6);
}

TEST_P(Conformance, RejectsBadLoads) {
  const auto loading = [](Entry entry, const std::vector<float>& weights = {}) {
    return [=](Solver& s) { s.load({2, 3, 4}, std::vector<Entry>{{0, 0, 0, 1}, entry}, weights); };
  };
  expect_rejected({loading({2, 0, 0, 1}), loading({0, 3, 0, 1}), loading({0, 0, 4, 1}),
                   loading({1, 1, 1, not_a_number}), loading({1, 1, 1, -infinity}),
                   loading({1, 1, 1, 1}, {1}), loading({1, 1, 1, 1}, {1, 0}),
                   loading({1, 1, 1, 1}, {1, 1.5F}), loading({1, 1, 1, 1}, {not_a_number, 1})});
}

TEST_P(Conformance, RejectsBadSlabs) {
  std::vector<std::function<void(Solver&)>> mistakes{[](Solver& s) { s.replace(6, {}); }};
  for (const SlabEntry second : {SlabEntry{4, 0, 1},
                                 {2, 5, 1},
                                 {2, 2, not_a_number},
                                 {2, 2, 1, 0},
                                 {2, 2, 1, 2},
                                 {1, 1, 1},
                                 {1, 0, 1},
                                 {0, 3, 1}}) {
    const std::vector<SlabEntry> slab{{1, 1, 1}, second};
    mistakes.emplace_back([=](Solver& s) { s.append(slab); });
    mistakes.emplace_back([=](Solver& s) { s.replace(2, slab); });
  }
  expect_rejected(mistakes);
}

TEST_P(Conformance, RejectsBadShapesFactorsAndOptions) {
  const auto setting = [](void (*spoil)(Factors&)) {
    return [=](Solver& s) {
      Factors factors = s.factors();
      factors.origin[0] += 1;
      spoil(factors);
      s.set_factors(factors);
    };
  };
  const auto sweeping = [](SweepOptions options) { return [=](Solver& s) { s.sweep(options); }; };
  expect_rejected({[](Solver& s) { s.evict(7); }, [](Solver& s) { s.grow(3, 9); },
                   [](Solver& s) { s.grow(9, 4); }, setting([](Factors& f) { f.rank = 2; }),
                   setting([](Factors& f) { f.destination.pop_back(); }),
                   setting([](Factors& f) { f.time.back() = not_a_number; }), sweeping({.ridge = -1}),
                   sweeping({.time_ridge = not_a_number}), sweeping({.smoothness = infinity}),
                   sweeping({.smoothing_rounds = 0}), sweeping({.huber = 0})});
  EXPECT_THROW(create(0), std::invalid_argument);
  EXPECT_THROW(create(max_rank + 1), std::invalid_argument);
}

// Left to choose, the GPU holds most of these small tensors densely.
INSTANTIATE_TEST_SUITE_P(Backends, Conformance,
                         testing::Values(Subject{"cpu", Backend::cpu}, Subject{"cuda", Backend::cuda},
                                         Subject{"cuda_sparse", Backend::cuda, Storage::sparse}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lacuna::kernels
