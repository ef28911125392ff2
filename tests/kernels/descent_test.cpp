// The gradient-descent methods: against their references, as solvers, and the order of block SGD.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include "kernels/descent/collinearity.hpp"
#include "kernels/descent/engines.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

constexpr SweepOptions robust{
    .ridge = 0.5F, .time_ridge = 0.2F, .smoothness = 2, .smoothing_rounds = 3, .huber = 0.4F};

// ‖actual − expected‖ / ‖expected − start‖: the error as a share of the move, which a small move cannot hide.
double error_of_move(const std::vector<float>& actual, const std::vector<float>& expected,
                     const std::vector<float>& start) {
  if (actual.size() != expected.size()) return std::numeric_limits<double>::infinity();
  double error = 0;
  double move = 1e-20;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    error += std::pow(actual[index] - expected[index], 2);
    move += std::pow(expected[index] - (index < start.size() ? start[index] : 0), 2);
  }
  return std::sqrt(error / move);
}

auto contents(const Factors& factors) {
  return std::tuple(factors.origin, factors.destination, factors.time, factors.pair_keys, factors.pair);
}

double median_error(const Factors& factors, std::span<const Entry> entries) {
  std::vector<double> errors;
  for (const auto& [origin, destination, bin, value] : entries) {
    double error = value;
    for (std::size_t r = 0; r < factors.rank; ++r) {
      error -= factors.loading(origin, destination, r) * factors.time[bin * factors.rank + r];
    }
    errors.push_back(std::isfinite(error) ? std::abs(error) : std::numeric_limits<double>::infinity());
  }
  std::ranges::sort(errors);
  return errors[errors.size() / 2];
}

class Descent : public testing::TestWithParam<std::tuple<Method, Backend>> {
 protected:
  void SetUp() override { require(backend); }

  std::unique_ptr<Solver> create(std::size_t rank, std::size_t threads = 3) const {
    return make_solver({.backend = backend, .method = method, .rank = rank, .threads = threads});
  }

  std::unique_ptr<Solver> start(const Problem& problem, const Factors& factors,
                                std::size_t threads = 3) const {
    std::unique_ptr<Solver> solver = create(factors.rank, threads);
    problem.load_into(*solver);
    solver->set_factors(factors);
    return solver;
  }

  void expect_reference_epoch(const Problem& problem, std::size_t rank, const SweepOptions& options) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    const Factors before = random_factors(problem.shape, rank, random);
    const std::unique_ptr<Solver> solver = start(problem, before);
    const std::unique_ptr<Solver> oracle = method == Method::tucker
                                               ? descent::make_solver(rank, reference::make_tucker(rank))
                                               : descent::make_solver(rank, reference::make_block_sgd(rank));
    problem.load_into(*oracle);
    oracle->set_factors(before);
    solver->sweep(options);
    oracle->sweep(options);
    const Factors actual = solver->factors();
    const Factors expected = oracle->factors();
    // The tensor cores' operands have 11 bits; all else has 24.
    const double tolerance = method == Method::tucker && backend == Backend::cuda ? 1e-2 : 1e-4;
    EXPECT_EQ(actual.pair_keys, expected.pair_keys);
    for (const auto factor : {&Factors::origin, &Factors::destination, &Factors::time, &Factors::pair}) {
      EXPECT_LT(error_of_move(actual.*factor, expected.*factor, before.*factor), tolerance);
    }
  }

  Method method = std::get<0>(GetParam());
  Backend backend = std::get<1>(GetParam());
  std::mt19937_64 random{test::seed()};
};

TEST_P(Descent, MatchesTheReferenceAtEveryWidth) {
  Problem problem({11, 9, 37}, skewed(2, 0.7), random);
  problem.weigh(0.3, random);
  for (const std::size_t rank : {1, 5, 16, 23, 64}) expect_reference_epoch(problem, rank, robust);
  expect_reference_epoch(problem, 8, {});
}

TEST_P(Descent, MatchesTheReferenceOnLongRowsAndManyPairs) {
  expect_reference_epoch(Problem({2, 5, 2100}, uniform(0.9), random), 4, robust);
  // More groups of pairs than of bins, each as large as a group may be.
  expect_reference_epoch(Problem({70, 65, 18}, uniform(0.3), random), 4, robust);
}

TEST_P(Descent, FillsInAPlantedTensorDespiteGrossErrors) {
  Problem problem({16, 16, 200}, uniform(0.7), random);
  const std::vector<Entry> held_out(problem.entries.end() - 1000, problem.entries.end());
  problem.entries.resize(problem.entries.size() - held_out.size());
  const std::unique_ptr<Solver> solver = start(problem, random_factors(problem.shape, 6, random));
  for (int epoch = 0; epoch < 25; ++epoch) solver->sweep({.huber = 0.2F});
  EXPECT_LT(median_error(solver->factors(), held_out), 0.045);  // the noise alone gives 0.034
}

TEST_P(Descent, RepeatsExactlyWhateverTheThreadsAndTheOrderOfEntries) {
  Problem problem({40, 40, 150}, skewed(8, 0.5), random);
  const Factors before = random_factors(problem.shape, 16, random);
  const auto fit = [&](std::size_t threads) {
    std::ranges::shuffle(problem.entries, random);
    const std::unique_ptr<Solver> solver = start(problem, before, threads);
    for (int epoch = 0; epoch < 2; ++epoch) solver->sweep(robust);
    return contents(solver->factors());
  };
  EXPECT_TRUE(fit(1) == fit(4));
}

TEST_P(Descent, ASlidWindowGoesOnAsOneLoadedAfresh) {
  const Problem source({7, 6, 24}, uniform(0.6), random);
  const std::unique_ptr<Solver> slid = create(5);
  slid->load({7, 6, 0}, {}, {});
  for (std::uint32_t bin = 0; bin < 20; ++bin) slid->append(source.slab(bin));
  slid->set_factors(random_factors(slid->shape(), 5, random));
  slid->sweep(robust);
  const std::vector<float> time = slid->factors().time;
  slid->evict(3);
  slid->append(source.slab(20));
  slid->replace(0, source.slab(23));
  slid->grow(8, 6);
  ASSERT_EQ(slid->shape(), (Shape{8, 6, 18}));
  std::vector<float> moved(time.begin() + 15, time.end());
  moved.insert(moved.end(), time.end() - 5, time.end());
  ASSERT_EQ(slid->factors().time, moved);

  std::vector<Entry> entries;
  for (Entry entry : source.entries) {
    if (entry.bin <= 3 || entry.bin == 21 || entry.bin == 22) continue;
    entry.bin = entry.bin == 23 ? 0 : entry.bin - 3;
    entries.push_back(entry);
  }
  ASSERT_EQ(slid->entry_count(), entries.size());
  const std::unique_ptr<Solver> fresh = create(5);
  fresh->load(slid->shape(), entries, {});
  for (int refit = 0; refit < 2; ++refit) {
    const Factors saved = slid->factors();
    if (refit > 0) slid->set_factors(saved);
    fresh->set_factors(saved);
    slid->sweep(robust);
    fresh->sweep(robust);
    EXPECT_TRUE(contents(slid->factors()) == contents(fresh->factors()));
  }
}

TEST_P(Descent, SmoothnessFillsAnEmptyBin) {
  const Problem problem({5, 5, 9}, [](auto, auto, std::uint32_t bin) { return bin == 4 ? 0 : 1; }, random);
  const std::unique_ptr<Solver> solver = start(problem, random_factors(problem.shape, 1, random));
  for (int epoch = 0; epoch < 60; ++epoch) solver->sweep({.time_ridge = 0, .smoothness = 20});
  const std::vector<float> time = solver->factors().time;
  EXPECT_NEAR(time[4], (time[3] + time[5]) / 2, 0.05);
}

TEST_P(Descent, StaysFiniteWithNothingToFitOrAStartOfAnySize) {
  create(3)->sweep({});
  for (const double density : {0.0, 0.05, 1.0}) {
    const Problem problem({6, 6, 20}, uniform(density), random);
    for (const float size : {0.F, 1e-3F, 30.F}) {
      const std::unique_ptr<Solver> solver =
          start(problem, {3, std::vector(18, size), std::vector(18, size), std::vector(60, size)});
      for (int epoch = 0; epoch < 5; ++epoch) solver->sweep({.ridge = 0, .time_ridge = 0});
      const Factors after = solver->factors();
      for (const auto& factor : {after.origin, after.destination, after.time, after.pair}) {
        EXPECT_TRUE(std::ranges::all_of(factor, [](float value) { return std::abs(value) < 1e4F; }))
            << "density " << density << ", size " << size;
      }
    }
  }
}

TEST_P(Descent, RefusesMistakesAndChangesNothing) {
  const Problem problem({4, 4, 6}, uniform(0.8), random);
  const Factors good = random_factors(problem.shape, 1, random);
  const std::unique_ptr<Solver> solver = start(problem, good);
  const auto set_pairs = [&](std::vector<std::uint64_t> keys, std::vector<float> rows) {
    solver->set_factors({1, good.origin, good.destination, good.time, std::move(keys), std::move(rows)});
  };
  EXPECT_THROW(set_pairs({1, 2}, {1}), std::invalid_argument);
  EXPECT_THROW(set_pairs({2, 2}, {1, 1}), std::invalid_argument);
  EXPECT_THROW(set_pairs({1}, {std::nanf("")}), std::invalid_argument);
  EXPECT_THROW(solver->set_factors({.rank = 1}), std::invalid_argument);
  EXPECT_THROW(solver->load({1, 1, 1}, problem.entries, {}), std::invalid_argument);
  EXPECT_THROW(solver->append(std::vector<SlabEntry>{{.origin = 4}}), std::invalid_argument);
  EXPECT_THROW(solver->replace(6, {}), std::invalid_argument);
  EXPECT_THROW(solver->evict(7), std::invalid_argument);
  EXPECT_THROW(solver->grow(3, 4), std::invalid_argument);
  EXPECT_THROW(solver->sweep({.ridge = -1}), std::invalid_argument);
  EXPECT_EQ(solver->shape(), problem.shape);
  EXPECT_EQ(solver->entry_count(), problem.entries.size());
  EXPECT_TRUE(contents(solver->factors()) == contents(good));
}

INSTANTIATE_TEST_SUITE_P(Methods, Descent,
                         testing::Combine(testing::Values(Method::tucker, Method::sgd),
                                          testing::Values(Backend::cpu, Backend::cuda)),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param) == Method::tucker ? "tucker" : "sgd") +
                                  (std::get<1>(test.param) == Backend::cpu ? "_cpu" : "_cuda");
                         });

class TuckerCores : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override { require(GetParam()); }

  static std::unique_ptr<descent::TuckerEngine> create(std::size_t rank) {
#ifdef LACUNA_HAS_CUDA
    if (GetParam() == Backend::cuda) return cuda::make_tucker(rank);
#endif
    return cpu::make_tucker(rank, 2);
  }

  std::mt19937_64 random{test::seed()};
};

// A solver's cores begin as the identity, which would hide a transposed or misplaced one.
TEST_P(TuckerCores, FarFromTheIdentityMatchTheReference) {
  const Problem problem({9, 8, 30}, uniform(0.7), random);
  const descent::Tensor tensor(problem.shape, problem.entries, problem.weights);
  for (const std::size_t rank : {16, 32, 64}) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    auto before = descent::TuckerModel::from(random_factors(problem.shape, rank, random), rank);
    for (float& element : before.cores)
      element = std::normal_distribution<float>(0, 1 / std::sqrt(rank))(random);
    const auto fit = [&](const std::unique_ptr<descent::TuckerEngine>& engine) {
      engine->load(tensor);
      engine->set_model(before);
      for (int epoch = 0; epoch < 2; ++epoch) engine->run_epoch(robust);
      return std::pair(engine->model(), engine->misfit());
    };
    const auto [actual, actual_misfit] = fit(create(rank));
    const auto [expected, expected_misfit] = fit(reference::make_tucker(rank));
    const double tolerance = GetParam() == Backend::cuda ? 1e-2 : 1e-3;
    EXPECT_LT(error_of_move(actual.rows, expected.rows, before.rows), tolerance);
    EXPECT_LT(error_of_move(actual.cores, expected.cores, before.cores), tolerance);
    EXPECT_NEAR(actual_misfit / expected_misfit, 1, tolerance);
  }
}

// Columns of a Hadamard matrix: of ±1, and orthogonal in every mode.
Factors orthogonal_factors(Shape shape, std::size_t rank) {
  const auto factor = [&](std::size_t rows) {
    std::vector<float> values(rows * rank);
    for (std::size_t index = 0; index < values.size(); ++index) {
      values[index] = std::popcount(index / rank & index % rank) % 2 == 0 ? 1 : -1;
    }
    return values;
  };
  return {rank, factor(shape.origins), factor(shape.destinations), factor(shape.bins)};
}

TEST_P(TuckerCores, CollinearComponentsAreSeparatedAndFindTheMissingComponent) {
  constexpr Shape shape{32, 32, 64};
  const Factors planted = orthogonal_factors(shape, 3);
  Problem problem(shape, uniform(1), random);
  for (auto& [origin, destination, bin, value] : problem.entries) {
    value = 0;
    for (std::size_t r = 0; r < 3; ++r)
      value += planted.loading(origin, destination, r) * planted.time[bin * 3 + r];
  }
  // The last component all but repeats the second.
  Factors collinear = planted;
  for (std::vector<float>* factor : {&collinear.origin, &collinear.destination, &collinear.time}) {
    for (std::size_t row = 0; row < factor->size(); row += 3) {
      (*factor)[row + 1] *= 0.8F;
      (*factor)[row + 2] = (*factor)[row + 1] + 0.01F * (*factor)[row + 2];
    }
  }
  const auto error_after_fit = [&](const std::unique_ptr<Solver>& solver) {
    problem.load_into(*solver);
    solver->set_factors(collinear);
    for (int epoch = 0; epoch < 6; ++epoch) solver->sweep({});
    return median_error(solver->factors(), problem.entries);
  };
  EXPECT_GT(error_after_fit(descent::make_solver(3, create(3))), 0.9) << "descent alone stays on the plateau";
  EXPECT_LT(error_after_fit(make_solver({.backend = GetParam(), .method = Method::tucker, .rank = 3})), 0.01);
}

INSTANTIATE_TEST_SUITE_P(Backends, TuckerCores, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& test) { return test.param == Backend::cpu ? "cpu" : "cuda"; });

// Each epoch adds 1 to every element, and has the next of these misfits.
class ScriptedEngine final : public descent::TuckerEngine {
 public:
  explicit ScriptedEngine(std::vector<double> misfits) : TuckerEngine(2, 2), misfits_(std::move(misfits)) {}

  void load(const descent::Tensor&) override {}
  void set_model(const descent::TuckerModel& model) override { model_ = model; }
  descent::TuckerModel model() const override { return model_; }
  void run_epoch(const SweepOptions&) override {
    for (float& element : model_.rows) ++element;
    ++epochs_;
  }
  double misfit() const override { return misfits_[std::min(epochs_, misfits_.size()) - 1]; }
  std::size_t peak_bytes() const override { return 0; }

 private:
  std::vector<double> misfits_;
  descent::TuckerModel model_;
  std::size_t epochs_ = 0;
};

TEST(CollinearComponents, AStalledFitStaysTheAnswerUntilATrialHasBeatenIt) {
  using Rows = std::vector<std::vector<float>>;
  const auto answers = [](std::vector<double> misfits, int epochs, int first_with_other_ridge = 99) {
    const auto engine =
        descent::with_collinear_separated(std::make_unique<ScriptedEngine>(std::move(misfits)));
    engine->set_factors({2, {2, 0}, {2, 0}, {2, 0}});
    Rows rows;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      engine->run_epoch({.ridge = epoch < first_with_other_ridge ? 1.F : 2.F});
      rows.push_back(engine->factors().time);
    }
    return rows;
  };
  EXPECT_EQ(answers({9, 8, 7}, 3), (Rows{{3, 1}, {4, 2}, {5, 3}}));
  EXPECT_EQ(answers({9, 9, 20, 5}, 4), (Rows{{3, 1}, {4, 2}, {4, 2}, {6, 2}}));
  EXPECT_EQ(answers({9, 9, 20}, 4, 3), (Rows{{3, 1}, {4, 2}, {4, 2}, {5, 3}}));
  const Rows in_vain = answers({9}, 15);
  EXPECT_EQ(Rows(in_vain.begin() + 1, in_vain.end() - 3), Rows(11, {4, 2}));
  EXPECT_EQ(Rows(in_vain.end() - 3, in_vain.end()), (Rows{{5, 3}, {6, 4}, {7, 5}}));
}

TEST(CollinearComponents, MayCancelButAreNeitherUnlikeNorEmpty) {
  const Factors cancelling{2, {2, 1, 0, 1}, {2, 1, 0, 1}, {2, -1, 0, 1}};
  const std::vector<float> apart{2, 0, 0, 1};
  EXPECT_TRUE(contents(descent::separate_collinear(cancelling).value_or(cancelling)) ==
              contents({2, apart, apart, apart}));
  EXPECT_FALSE(descent::separate_collinear(orthogonal_factors({4, 4, 8}, 4)));
  EXPECT_FALSE(descent::separate_collinear({2, {1, 0}, {1, 0}, {1, 0}}));
}

using Cell = std::tuple<std::uint64_t, std::uint32_t, float>;  // the pair's key, the bin and the value

// Any two updates of a stage may run at once, unless they are in different batches of one block. So a pair or
// a bin must belong to one block of the stage, and occur once in a batch.
void expect_no_conflict(const descent::BlockGrid& grid, std::uint32_t stage, std::vector<Cell>& visited) {
  const descent::GridShape& shape = grid.shape;
  struct Use {
    std::size_t place = SIZE_MAX;
    std::size_t batch = SIZE_MAX;
  };
  std::vector<Use> pair_uses(shape.pairs);
  std::vector<Use> bin_uses(shape.bins);
  for (std::uint32_t place = 0; place < shape.blocks_per_stage(); ++place) {
    const descent::Block block = shape.block(stage, place);
    const std::size_t start = grid.starts.at(shape.number(block));
    ASSERT_EQ(start % descent::bins_per_block, 0);
    for (std::size_t s = start; s < grid.starts.at(shape.number(block) + 1); ++s) {
      const descent::Slot& slot = grid.slots.at(s);
      if (slot.member == descent::Slot::vacant) continue;
      ASSERT_LT(slot.member, shape.members(block));
      const std::uint32_t pair = shape.pair(block, slot.member);
      const std::uint32_t bin = shape.bin(block, s % descent::bins_per_block);
      for (Use* use : {&pair_uses.at(pair), &bin_uses.at(bin)}) {
        ASSERT_TRUE(use->place == SIZE_MAX || use->place == place) << "shared by two blocks";
        ASSERT_NE(use->batch, s / descent::bins_per_block) << "twice in a batch";
        *use = {place, s / descent::bins_per_block};
      }
      visited.emplace_back(grid.pair_keys[pair], bin, slot.value);
    }
  }
}

TEST(BlockGrid, ConcurrentUpdatesShareNoPairOrBinAndEachEntryComesOnce) {
  std::mt19937_64 random(test::seed());
  for (const Shape shape : {Shape{1, 1, 1}, {1, 2, 100}, {30, 30, 3}, {12, 12, 70}, {17, 19, 129}}) {
    for (const Density& density : {uniform(0), uniform(0.03), uniform(1), skewed(3, 0.8)}) {
      const Problem problem(shape, density, random);
      std::vector<Cell> cells;
      cells.reserve(problem.entries.size());
      for (const auto& [origin, destination, bin, value] : problem.entries) {
        cells.emplace_back(pair_key(origin, destination), bin, value);
      }
      std::ranges::sort(cells);
      for (const std::uint32_t most_members : {7, 1000}) {
        const descent::BlockGrid grid({shape, problem.entries, {}}, most_members);
        if (grid.shape.pairs > 0) {
          EXPECT_LE(grid.shape.members({}), most_members);
        }
        std::vector<Cell> visited;
        for (std::uint32_t stage = 0; stage < grid.shape.stages(); ++stage) {
          ASSERT_NO_FATAL_FAILURE(expect_no_conflict(grid, stage, visited));
        }
        std::ranges::sort(visited);
        EXPECT_TRUE(visited == cells);
      }
    }
  }
}

TEST(BlockGrid, AFullMatrixRunsManyUpdatesAtOnce) {
  std::mt19937_64 random(test::seed());
  const Problem problem({20, 20, 160}, uniform(1), random);
  const descent::BlockGrid grid({problem.shape, problem.entries, {}}, 1000);
  EXPECT_EQ(grid.shape.blocks_per_stage(), 10);
  EXPECT_LT(grid.slots.size(), problem.entries.size() * 11 / 10);
}

}  // namespace
}  // namespace lacuna::kernels
