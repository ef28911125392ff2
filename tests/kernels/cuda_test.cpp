// The CUDA back end's own paths, which the conformance suite's small tensors would not all reach.
#ifdef LACUNA_HAS_CUDA

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "kernels/cuda/plan.hpp"
#include "kernels/reference/backend.hpp"
#include "kernels/solver.hpp"
#include "tests/kernels/problem.hpp"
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

  void expect_every_tile_summed_once_into_its_row(const Plan& plan) const {
    ASSERT_EQ(plan.warp_starts.size(), plan.blocks * warps + 1);
    ASSERT_TRUE(std::ranges::is_sorted(plan.warp_starts));
    ASSERT_EQ(plan.warp_starts.back(), plan.runs.size());
    std::size_t next_tile = 0;
    std::uint32_t partial = 0;
    std::uint32_t summed = 0;
    auto segment = segments.begin();
    for (std::size_t index = 0; index < plan.runs.size(); ++index) {
      const Run& run = plan.runs[index];
      if (run.tiles == segment->tiles + segment->count) ++segment;
      ASSERT_EQ(run.tiles, &tiles[next_tile]);
      ASSERT_TRUE(run.count > 0 && run.tiles + run.count <= segment->tiles + segment->count);
      ASSERT_TRUE(run.row == segment->row && run.shift == segment->shift && run.tiles_before == next_tile);
      ASSERT_TRUE(plan.row_starts[run.row] <= partial && partial < plan.row_starts[run.row + 1]);
      ASSERT_LE(summed += run.count, max_tiles_per_sum);
      next_tile += run.count;
      if (run.partial == keep_summing) {
        ASSERT_FALSE(std::ranges::binary_search(plan.warp_starts, index + 1)) << "a warp drops its last sum";
      } else {
        ASSERT_EQ(run.partial, partial++);
        summed = 0;
      }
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
      expect_every_tile_summed_once_into_its_row(Planner(balancing, blocks, warps).plan(segments, rows));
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

constexpr SweepOptions robust{.ridge = 0.2F, .time_ridge = 0.1F, .smoothness = 2, .huber = 0.4F};

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    const GpuStatus gpu = probe_gpu();
    if (gpu.usable) return;
    ASSERT_FALSE(test::required("gpu")) << gpu.description;
    GTEST_SKIP() << "no GPU: " << gpu.description;
  }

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

  testing::AssertionResult sweeps_agree(const SweepOptions& options) {
    on_both([&](Solver& s) { s.sweep(options); });
    const testing::AssertionResult result = are_close(solver->factors(), oracle->factors(), 2e-2);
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

TEST_F(Cuda, EveryIdeaCanBeTurnedOff) {
  Problem problem({40, 37, 300}, skewed(3, 0.8), random);
  problem.weigh(0.3, random);
  for (const Tuning& tuning : {Tuning{.balancing = Balancing::equal_entries},
                               {.balancing = Balancing::row_per_block},
                               {.shared_cache = false},
                               {.bank_order = false},
                               {.implicit_products = false},
                               {.tensor_cores = false}}) {
    start(problem, 27, tuning);
    EXPECT_TRUE(sweeps_agree({}));
  }
  EXPECT_THROW(solver->sweep(robust), std::invalid_argument);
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
  for (const Storage storage : {Storage::sparse, Storage::dense}) {
    start(problem, 4, {.storage = storage});
    solver->sweep(options);
    const Factors expected = rescale(solver->factors());
    solver->set_factors(rescale(oracle->factors()));
    solver->sweep(options);
    EXPECT_TRUE(have_same_bits(solver->factors(), expected));
  }
}

TEST_F(Cuda, AWindowThatSlidesAcrossBlocksOfBins) {
  Problem trace({7, 6, 1400}, uniform(0.6), random);
  trace.weigh(0.2, random);
  for (const Storage storage : {Storage::sparse, Storage::dense}) {
    start(Problem({7, 6, 600}, uniform(0.5), random), 5, {.storage = storage});
    for (std::uint32_t bin = 0; bin < trace.shape.bins; ++bin) {
      const std::vector<SlabEntry> slab = trace.slab(bin);
      on_both([&](Solver& s) {
        s.append(slab);
        s.evict(bin == 900 ? 530 : bin < 900 ? 1 : 0);
        if (bin % 101 == 0) s.replace(bin % s.shape().bins, slab);
        if (bin == 333) s.grow(9, 40);
      });
      if (bin % 37 == 0 || bin % 256 < 2) {
        ASSERT_TRUE(sweeps_agree(bin % 2 == 0 ? robust : SweepOptions{})) << "at bin " << bin;
      }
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
