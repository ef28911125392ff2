// The CUDA back end's own paths, which the conformance suite's small tensors would not all reach.
#ifdef LACUNA_HAS_CUDA

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <tuple>

#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/cuda/dense/fibre_plan.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/reference/backend.hpp"
#include "kernels/resident_window.hpp"
#include "kernels/solver.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels::cuda {
namespace {

constexpr std::uint32_t warps = 16;

// Row r has three segments of 9000 / (r + 1) tiles, and every seventh row has none.
class CudaPlan : public testing::Test {
 protected:
  CudaPlan() : tiles(200'000) {
    for (std::uint32_t row = 0; row < rows; ++row) {
      for (std::uint32_t shift = 0; shift < 3 && row % 7 != 3; ++shift) {
        segments.push_back({&tiles[used], 9000 / (row + 1), row, shift});
        used += segments.back().count;
      }
    }
  }

  // Also that only the last sums of one block's warps are shared, and those only if `may_share`.
  void expect_every_tile_summed_once_into_its_row(const Plan& plan, bool may_share) const {
    ASSERT_EQ(plan.warp_starts.size(), plan.blocks * warps + 1);
    ASSERT_TRUE(std::ranges::is_sorted(plan.warp_starts));
    ASSERT_EQ(plan.warp_starts.back(), plan.runs.size());
    std::size_t next_tile = 0;
    std::uint32_t partial = 0;
    std::uint32_t summed = 0;
    auto segment = segments.begin();
    std::map<std::uint32_t, std::size_t> blocks_of_last_sums;
    for (std::size_t index = 0; index < plan.runs.size(); ++index) {
      const Run& run = plan.runs[index];
      if (run.tiles == segment->tiles + segment->count) ++segment;
      ASSERT_EQ(run.tiles, &tiles[next_tile]);
      ASSERT_TRUE(run.count > 0 && run.tiles + run.count <= segment->tiles + segment->count);
      ASSERT_TRUE(run.row == segment->row && run.shift == segment->shift && run.tiles_before == next_tile);
      ASSERT_LE(summed += run.count, max_tiles_per_sum);
      next_tile += run.count;
      const auto next_warp = std::ranges::upper_bound(plan.warp_starts, index);
      const bool is_last = *next_warp == index + 1;
      if (run.partial == keep_summing) {
        ASSERT_FALSE(is_last) << "a warp drops its last sum";
        continue;
      }
      summed = 0;
      ASSERT_TRUE(plan.row_starts[run.row] <= run.partial && run.partial < plan.row_starts[run.row + 1]);
      const std::size_t block = (next_warp - plan.warp_starts.begin() - 1) / warps;
      if (run.partial < partial) {
        ASSERT_TRUE(may_share && is_last && blocks_of_last_sums.at(run.partial) == block);
        continue;
      }
      ASSERT_EQ(run.partial, partial++);
      if (is_last) blocks_of_last_sums[run.partial] = block;
    }
    EXPECT_EQ(next_tile, used);
    EXPECT_EQ(plan.row_starts.back(), partial);
  }

  static constexpr std::uint32_t rows = 900;
  std::vector<Tile> tiles;
  std::vector<Segment> segments;
  std::size_t used = 0;
  using Run = cuda::Run;
};

TEST_F(CudaPlan, CoversEveryTileOnce) {
  for (const Balancing balancing : {Balancing::heat, Balancing::equal_entries, Balancing::row_per_block}) {
    for (const std::uint32_t blocks : {1U, 132U}) {
      const Plan apart = Planner(balancing, blocks, warps).plan(segments, rows);
      const Plan shared = Planner(balancing, blocks, warps).plan(segments, rows, {.shares_last_sums = true});
      expect_every_tile_summed_once_into_its_row(
          Planner(balancing, blocks, warps).plan(segments, rows, {.is_bank_ordered = true}), false);
      expect_every_tile_summed_once_into_its_row(apart, false);
      expect_every_tile_summed_once_into_its_row(shared, true);
      EXPECT_LT(shared.row_starts.back(), apart.row_starts.back());
    }
  }
  const Plan empty = Planner(Balancing::heat, 132, warps).plan({}, 2);
  EXPECT_TRUE(empty.runs.empty());
  EXPECT_EQ(empty.row_starts, std::vector<std::uint32_t>(3));
}

TEST_F(CudaPlan, HeatConductionBalancesBest) {
  const auto imbalance = [&](Balancing balancing) {
    return Planner(balancing, 132, warps).plan(segments, rows).imbalance;
  };
  EXPECT_LT(imbalance(Balancing::heat), 1.05);
  EXPECT_GT(imbalance(Balancing::equal_entries), 1.15);
  EXPECT_GT(imbalance(Balancing::row_per_block), 50);
}

// Short segments keep more bank conflicts, so the block of the longest takes more tiles.
TEST_F(CudaPlan, BankOrderMakesLongSegmentsCheaper) {
  const auto tiles_of_first_block = [&](PassTraits traits) {
    const Plan plan = Planner(Balancing::heat, 20, warps).plan(segments, rows, traits);
    return plan.runs[plan.warp_starts[warps]].tiles_before;
  };
  EXPECT_GT(tiles_of_first_block({.is_bank_ordered = true}), 1.03 * tiles_of_first_block({}));
}

TEST(CudaFibrePlan, CoversEveryStepOfEveryFibreOnceWithinItsGroup) {
  const std::vector<std::uint32_t> sizes{24, 0, 1, 33, 500, 7};
  for (const std::uint32_t steps : {1U, 37U, 9000U}) {
    const FibrePlan plan =
        plan_fibres(sizes, steps, {.multiprocessors = 132, .most_fibres = 16, .most_steps = 4096});
    ASSERT_EQ(plan.group_starts.size(), sizes.size() + 1);
    ASSERT_EQ(plan.group_starts.back(), plan.tasks.size());
    std::uint32_t fibre = 0;
    for (std::size_t group = 0; group < sizes.size(); ++group) {
      const std::uint32_t end = fibre + sizes[group];
      std::uint32_t step = 0;
      for (std::size_t number = plan.group_starts[group]; number < plan.group_starts[group + 1]; ++number) {
        const FibreTask& task = plan.tasks[number];
        ASSERT_TRUE(task.first_fibre == fibre && task.fibres > 0 && task.fibres <= 16);
        ASSERT_TRUE(task.first_step == step && task.end_step > step && task.end_step <= step + 4096);
        ASSERT_EQ(task.end_step == steps, (number + 1) % plan.parts == 0);
        step = task.end_step % steps;
        if (step == 0) fibre += task.fibres;
      }
      ASSERT_EQ(fibre, end);
    }
  }
}

TEST(CudaFibrePlan, FewFibresAreCutToFillTheCardOnce) {
  const std::vector<std::uint32_t> sizes(20, 20);
  const FibrePlan plan =
      plan_fibres(sizes, 128, {.multiprocessors = 108, .most_fibres = 32, .most_steps = 4096});
  EXPECT_TRUE(plan.tasks.size() > 90 && plan.tasks.size() <= 108) << plan.tasks.size();
}

constexpr Tuning sparse{.storage = Storage::sparse};
constexpr Tuning dense{.storage = Storage::dense};
constexpr Tuning dense_without_wgmma{.storage = Storage::dense, .wgmma = false};
constexpr Tuning fibres{.storage = Storage::fibres};

const char* name_of(const Tuning& tuning) {
  if (tuning.storage == Storage::dense) return tuning.wgmma ? "dense" : "dense without wgmma";
  return tuning.storage == Storage::fibres ? "fibres" : "sparse";
}

constexpr SweepOptions robust{.ridge = 0.2F, .time_ridge = 0.1F, .smoothness = 2, .huber = 0.4F};

testing::AssertionResult have_close_rows(const Factors& actual, const Factors& expected) {
  return are_close(actual, expected, 2e-2);
}

// In every bin, to a root mean square of 0.5% of the values' scale.
testing::AssertionResult predict_alike(const Factors& actual, const Factors& expected) {
  const std::size_t rank = expected.rank;
  const std::size_t pairs = expected.origin.size() / rank * (expected.destination.size() / rank);
  for (std::size_t t = 0; t < expected.time.size(); t += rank) {
    double squares = 0;
    for (std::size_t i = 0; i < expected.origin.size(); i += rank) {
      for (std::size_t j = 0; j < expected.destination.size(); j += rank) {
        double difference = 0;
        for (std::size_t r = 0; r < rank; ++r) {
          difference += actual.origin[i + r] * actual.destination[j + r] * actual.time[t + r] -
                        expected.origin[i + r] * expected.destination[j + r] * expected.time[t + r];
        }
        squares += difference * difference;
      }
    }
    const double error = std::sqrt(squares / static_cast<double>(pairs));
    if (!(error <= 5e-3)) return testing::AssertionFailure() << "bin " << t / rank << " is off by " << error;
  }
  return testing::AssertionSuccess();
}

class Cuda : public testing::Test {
 protected:
  void SetUp() override { require(Backend::cuda); }

  void on_both(const std::function<void(Solver&)>& call) {
    call(*solver);
    call(*oracle);
  }

  void start(const Problem& problem, std::size_t rank, const Tuning& tuning = {}) {
    solver = make_solver({.backend = Backend::cuda, .rank = rank, .tuning = tuning});
    oracle = reference::make_solver(rank);
    const Factors factors = random_factors(problem.shape, rank, random);
    on_both([&](Solver& s) { problem.load_into(s); });
    on_both([&](Solver& s) { s.set_factors(factors); });
  }

  testing::AssertionResult sweeps_agree(const SweepOptions& options,
                                        decltype(&have_close_rows) check = have_close_rows) {
    on_both([&](Solver& s) { s.sweep(options); });
    const testing::AssertionResult result = check(solver->factors(), oracle->factors());
    oracle->set_factors(solver->factors());
    return result;
  }

  std::mt19937_64 random{test::seed()};
  std::unique_ptr<Solver> solver;
  std::unique_ptr<Solver> oracle;
};

// 7500 rows fit in no card's shared memory at any rank.
TEST_F(Cuda, FactorsTooLargeForSharedMemory) {
  for (const Shape shape : {Shape{7500, 9, 11}, {9, 7500, 11}, {9, 11, 7500}}) {
    Problem problem(shape, uniform(0.05), random);
    problem.weigh(0.3, random);
    for (const std::size_t rank : {6, 19, 35}) {
      start(problem, rank);
      EXPECT_TRUE(sweeps_agree({})) << shape.origins << " x " << shape.destinations << ", rank " << rank;
      EXPECT_TRUE(sweeps_agree(robust)) << shape.origins << " x " << shape.destinations << ", rank " << rank;
    }
  }
}

TEST_F(Cuda, AResidentWindowIsSentOnlyTheBinsThatItLacks) {
  const auto bin_of = [](std::size_t pairs) {
    auto bin = std::make_shared<std::vector<Measurement>>();
    for (std::uint32_t destination = 0; destination < pairs; ++destination) bin->push_back({destination, 2});
    return bin;
  };
  solver = make_solver({.backend = Backend::cuda, .rank = 2});
  ResidentWindow& window = *solver->resident_window();
  const Shape shape{1, 9, 3};
  const std::vector<PairScale> pairs{{.key = 1}, {.key = 4}};
  std::vector<MeasuredBin> bins{bin_of(3), nullptr, bin_of(5)};
  EXPECT_EQ(window.load_scaled(shape, bins, pairs), 8);
  EXPECT_EQ(solver->entry_count(), 3);
  EXPECT_EQ(window.load_scaled(shape, bins, std::span(pairs).last(1)), 0);
  EXPECT_EQ(solver->entry_count(), 1);

  const MeasuredBin::weak_type evicted = bins.front();
  bins = {bin_of(7), bins.back(), nullptr};
  EXPECT_TRUE(evicted.expired());
  EXPECT_EQ(window.load_scaled(shape, bins, pairs), 7);
  EXPECT_EQ(solver->entry_count(), 4);

  EXPECT_THROW(window.load_scaled({1, 4, 3}, bins, pairs), std::invalid_argument);
  EXPECT_THROW(window.load_scaled({1, 9, 2}, bins, pairs), std::invalid_argument);
  EXPECT_THROW(window.load_scaled(shape, bins, std::vector{pairs[1], pairs[0]}), std::invalid_argument);
  EXPECT_EQ(solver->entry_count(), 4);
}

TEST_F(Cuda, EveryTechniqueCanBeTurnedOff) {
  Problem problem({40, 37, 300}, skewed(3, 0.8), random);
  problem.weigh(0.3, random);
  for (const Tuning& tuning : {Tuning{.balancing = Balancing::equal_entries},
                               {.balancing = Balancing::row_per_block},
                               {.shared_cache = false},
                               {.bank_order = false}}) {
    start(problem, 27, tuning);
    EXPECT_TRUE(sweeps_agree({}));
  }
#ifdef LACUNA_HAS_ABLATIONS
  for (const auto kernel : {run_pass_with_stored_products, run_pass_without_tensor_cores}) {
    start(problem, 27, {.storage = Storage::sparse, .sparse_kernel = kernel});
    EXPECT_TRUE(sweeps_agree({}));
    EXPECT_THROW(solver->sweep(robust), std::invalid_argument);
  }
#endif
  for (const std::size_t rank : {3, 20, 50}) {
    start(problem, rank, {.shared_cache = false, .time_parts = true});
    EXPECT_TRUE(sweeps_agree(robust)) << "rank " << rank;
    EXPECT_GE(solver->sweep({}).measured_imbalance, 1);
  }
}

// Without a ridge, scaling the components by powers of two must scale the answer and change no other bit.
TEST_F(Cuda, FactorsFarOutsideHalfPrecision) {
  const Problem problem({20, 21, 50}, uniform(0.6), random);
  const auto rescale = [](Factors factors) {
    for (std::size_t r = 0; r < factors.origin.size(); r += 2) factors.origin[r] *= 0x1p-30F;
    for (std::size_t r = 0; r < factors.destination.size(); r += 2) factors.destination[r] *= 0x1p45F;
    for (std::size_t r = 0; r < factors.time.size(); r += 2) factors.time[r] *= 0x1p-15F;
    return factors;
  };
  constexpr SweepOptions options{.ridge = 0, .time_ridge = 0, .huber = 0.5F};
  for (const Tuning& tuning : {sparse, dense, dense_without_wgmma, fibres}) {
    start(problem, 4, tuning);
    solver->sweep(options);
    const Factors expected = rescale(solver->factors());
    solver->set_factors(rescale(oracle->factors()));
    solver->sweep(options);
    EXPECT_TRUE(have_same_bits(solver->factors(), expected));
  }
}

// Above the planted rank of 3, two components become nearly equal. Dense storage rounds each product of two
// columns, which moves weight between them by a few percent; so there it is judged by its predictions.
TEST_F(Cuda, AWindowThatSlidesAcrossBlocksOfBins) {
  for (const auto& [tuning, nodes, rank, is_weighted] : {std::tuple(sparse, 7U, 5U, true),
                                                         {dense, 7U, 3U, true},
                                                         {dense_without_wgmma, 7U, 3U, false},
                                                         {fibres, 7U, 3U, false},
                                                         {fibres, 20U, 5U, false},
                                                         {dense_without_wgmma, 20U, 5U, false},
                                                         {dense, 20U, 5U, false}}) {
    const auto check = tuning.storage != Storage::sparse && rank > 3 ? predict_alike : have_close_rows;
    SCOPED_TRACE(testing::Message() << nodes << " nodes, rank " << rank << ", " << name_of(tuning));
    Problem trace({nodes, nodes - 1, 1400}, uniform(0.6), random);
    if (is_weighted) trace.weigh(0.2, random);
    // The pairs that are missing at first go to the sparse layout, until the dense ones are chosen again.
    const auto at_first = [](auto i, auto j, auto) { return (i + j) % 5 == 0 ? 0 : 0.5; };
    start(Problem({nodes, nodes - 1, 600}, at_first, random), rank, tuning);
    for (std::uint32_t bin = 0; bin < trace.shape.bins; ++bin) {
      const std::vector<SlabEntry> slab = trace.slab(bin);
      on_both([&](Solver& s) {
        s.append(slab);
        s.evict(bin == 900 ? 530 : bin < 900 ? 1 : 0);
        if (bin % 101 == 0) s.replace(bin % s.shape().bins, slab);
        if (bin == 333) s.grow(21, 40);
      });
      if (bin % 37 == 0 || bin % 256 < 2) {
        ASSERT_TRUE(sweeps_agree(bin % 2 == 0 ? robust : SweepOptions{}, check)) << "at bin " << bin;
      }
    }
  }
}

// With few entries and a strong pull, a bin feels neighbours as far away as the rounds reach.
TEST_F(Cuda, SmoothingAcrossBlocksAndLaunches) {
  const Problem problem({5, 4, 83}, [](auto, auto, auto t) { return t % 40 == 7 ? 1 : 0; }, random);
  for (const std::uint32_t rounds : {1U, 6U, 7U, 20U}) {
    for (const std::size_t rank : {2, 33}) {
      start(problem, rank);
      EXPECT_TRUE(sweeps_agree({.time_ridge = 0, .smoothness = 50, .smoothing_rounds = rounds})) << rounds;
    }
  }
}

TEST_F(Cuda, DenseStorage) {
  for (const Shape shape : {Shape{23, 27, 70}, {15, 18, 300}, {70, 75, 20}, {0, 3, 2}, {3, 3, 0}}) {
    Problem problem(shape, [](auto i, auto, auto t) { return i == 2 || t == 9 ? 0 : 0.8; }, random);
    for (std::size_t index = 0; index < problem.entries.size(); index += 7) problem.entries[index].value = 0;
    for (const Tuning& tuning : {dense, dense_without_wgmma, fibres}) {
      for (const std::size_t rank : {5, 12, 30, 41}) {
        SCOPED_TRACE(testing::Message()
                     << shape.origins << " origins, rank " << rank << ", " << name_of(tuning));
        start(problem, rank, tuning);
        EXPECT_TRUE(sweeps_agree({}));
        EXPECT_TRUE(sweeps_agree(robust));
        EXPECT_EQ(solver->sweep({}).dense_entries, problem.entries.size());
      }
    }
  }
}

// There are more bundles than any card has multiprocessors, so each task takes as many terms as it can.
TEST_F(Cuda, LongFibres) {
  for (const Shape shape : {Shape{150, 3, 1280}, {40, 32, 4400}}) {
    const Problem problem(shape, uniform(0.1), random);
    for (const std::size_t rank : {3, 17, 33}) {
      start(problem, rank, fibres);
      EXPECT_TRUE(sweeps_agree(rank == 3 ? SweepOptions{} : robust))
          << shape.origins << " origins, rank " << rank;
    }
  }
}

TEST_F(Cuda, ASmallTensorIsDenseUntilAnEntryHasAWeight) {
  const Problem problem({12, 12, 300}, skewed(3, 0.8), random);
  start(problem, 3);
  EXPECT_EQ(solver->sweep({}).dense_entries, problem.entries.size());
  oracle->set_factors(solver->factors());
  std::vector<SlabEntry> slab = problem.slab(0);
  for (SlabEntry& entry : slab) entry.weight = 0.2F;
  on_both([&](Solver& s) { s.append(slab); });
  EXPECT_TRUE(sweeps_agree({}));
  EXPECT_EQ(solver->sweep({}).dense_entries, 0U);
}

// The pairs of the first 64 origins are nearly always measured, and the others seldom.
TEST_F(Cuda, OnlyFrequentPairsAreDense) {
  const Problem problem({128, 130, 1100}, [](auto i, auto, auto) { return i < 64 ? 0.97 : 0.05; }, random);
  start(problem, 3);
  EXPECT_TRUE(sweeps_agree({}));
  EXPECT_TRUE(sweeps_agree(robust));
  EXPECT_EQ(solver->sweep({}).dense_entries,
            std::ranges::count_if(problem.entries, [](const Entry& entry) { return entry.origin < 64; }));
  on_both([](Solver& s) { s.evict(1000); });
  EXPECT_EQ(solver->sweep({}).dense_entries, 0U);
}

// Small enough for compute-sanitizer's racecheck.
TEST_F(Cuda, EveryKernelOnce) {
  const Problem problem({4, 3, 6}, uniform(0.9), random);
  for (const Tuning& tuning : {sparse, dense, dense_without_wgmma, fibres}) {
    for (const std::size_t rank : {3, 17, 33}) {
      start(problem, rank, tuning);
      on_both([&](Solver& s) { s.append(problem.slab(0)); });
      on_both([&](Solver& s) { s.evict(1); });
      EXPECT_TRUE(sweeps_agree({}));
      EXPECT_TRUE(sweeps_agree(robust));
    }
  }
}

TEST_F(Cuda, TooManyNodesAreRefusedByName) {
  start(Problem({max_nodes, 1, 2}, uniform(0.6), random), 2);
  EXPECT_TRUE(sweeps_agree({}));
  EXPECT_THROW(solver->grow(max_nodes + 1, 1), DeviceError);
}

}  // namespace
}  // namespace lacuna::kernels::cuda

#endif
