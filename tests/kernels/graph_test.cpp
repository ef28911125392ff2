// PageRank, the block map and correlation, on both back ends.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/block_map.hpp"
#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/reference/correlation.hpp"
#include "kernels/reference/pagerank.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

using reference::rank_distance;
using Series = std::array<float, profile_length>;

const std::vector<Target> seeds{{0, 3}, {1, 1}, {5, 0.5F}};

// Every third vertex dangles, seed 5 among them. Vertex 0 is a hub; some edges are loops, and some repeat.
Graph random_graph(std::uint32_t vertices) {
  std::mt19937_64 random(test::seed());
  std::lognormal_distribution<float> weight(0, 1.5F);
  Graph graph;
  for (std::uint32_t vertex = 0; vertex < vertices; ++vertex) {
    const std::size_t degree = vertex == 0 ? 100 : vertex % 3 == 2 ? 0 : 1 + random() % 9;
    for (std::size_t edge = 0; edge < degree; ++edge) {
      graph.targets.push_back(
          {static_cast<std::uint32_t>(random() % (1 + random() % vertices)), weight(random)});
    }
    graph.end_vertex();
  }
  return graph;
}

std::vector<Series> random_series(std::size_t count) {
  std::mt19937_64 random(test::seed());
  std::normal_distribution<float> normal(100, 7);
  std::vector<Series> all(count);
  for (Series& series : all) std::ranges::generate(series, [&] { return normal(random); });
  return all;
}

std::vector<Profile> random_profiles(std::size_t count) {
  std::vector<Profile> profiles;
  for (const Series& series : random_series(count)) profiles.push_back(profile_of(series));
  return profiles;
}

class GraphKernels : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override { require(GetParam()); }

  static std::vector<float> walk(const WalkTable& table, const WalkOptions& options,
                                 const std::unique_ptr<Walker>& walker = make_walker(GetParam())) {
    return table.ranks(walker->walk(table, table.choices_among(seeds), options).counts);
  }

  static std::unique_ptr<Walker> pseudorandom_walker() {
#ifdef LACUNA_HAS_ABLATIONS
    if (GetParam() == Backend::cuda) return cuda::make_pseudorandom_walker();
#endif
    return reference::make_pseudorandom_walker();
  }

  static std::vector<std::unique_ptr<Correlator>> correlators() {
    std::vector<std::unique_ptr<Correlator>> all;
    all.push_back(make_correlator(GetParam()));
#ifdef LACUNA_HAS_ABLATIONS
    if (GetParam() == Backend::cuda) all.push_back(cuda::make_bounding_box_correlator());
#endif
    return all;
  }
};

INSTANTIATE_TEST_SUITE_P(, GraphKernels, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& test) { return test.param == Backend::cpu ? "cpu" : "cuda"; });

TEST_P(GraphKernels, WalksAgreeWithPowerIteration) {
  const Graph graph = random_graph(300);
  const std::vector<double> exact = reference::pagerank(graph, seeds, 0.8);
  const WalkTable table(graph);
  const double plain = rank_distance(walk(table, {0.8F, 1U << 18U}, pseudorandom_walker()), exact);
  const double even = rank_distance(walk(table, {0.8F, 1U << 18U}), exact);
  EXPECT_LT(plain, 0.02);
  EXPECT_LT(even, 0.6 * plain);
}

TEST_P(GraphKernels, NeitherRenumberingNorTheBackEndChangesAVisit) {
  const Graph graph = random_graph(6000);
  const WalkTable renumbered(graph);
  const WalkTable plain(graph, Numbering::as_given);
  EXPECT_EQ(renumbered.starts.size(), 4001U);
  EXPECT_EQ(plain.starts.size(), 6001U);
  for (const std::uint32_t walks : {1U, 1001U, 250'003U}) {
    const WalkOptions options{max_damping, walks};
    const std::vector<float> even = walk(plain, options, make_walker(Backend::cpu));
    const std::vector<float> random = walk(plain, options, reference::make_pseudorandom_walker());
    for (const WalkTable* table : {&renumbered, &plain}) {
      EXPECT_EQ(walk(*table, options), even);
      EXPECT_EQ(walk(*table, options, pseudorandom_walker()), random);
    }
  }
}

TEST_P(GraphKernels, WalksOnAGraphWithoutEdgesStayAtTheSeeds) {
  const std::vector<float> ranks = walk(WalkTable({.starts = std::vector<std::uint32_t>(7)}), {});
  EXPECT_LT(rank_distance(ranks, std::vector{3 / 4.5, 1 / 4.5, 0., 0., 0., 0.5 / 4.5}), 1e-4);
}

TEST_P(GraphKernels, PairsAndTripletsMatchPlainLoops) {
  for (const auto& correlator : correlators()) {
    for (const std::size_t count : {0, 1, 3, 63, 64, 65, 333}) {
      const std::vector<Profile> profiles = random_profiles(count);
      for (const float least : {0.1F, 0.55F, 1.F}) {
        const Links links = reference::correlate(profiles, least);
        EXPECT_TRUE(correlator->correlate(profiles, least) == links) << count << " at " << least;
        EXPECT_TRUE(correlator->confirm(links) == reference::confirm(links)) << count << " at " << least;
      }
    }
  }
}

TEST_P(GraphKernels, OneChanceLinkIsNotConfirmed) {
  Links triangles(200);
  for (const auto [one, other] : {std::array{0, 70}, {70, 199}, {199, 0}, {1, 2}, {2, 130}, {130, 1}}) {
    triangles.add(one, other);
  }
  Links bridged = triangles;
  bridged.add(70, 130);
  EXPECT_TRUE(make_correlator(GetParam())->confirm(bridged) == triangles);
}

TEST(PageRank, MatchesAGraphSolvedByHand) {
  // 0 leads to 1 and, three times as often, to the dangling 2; 1 leads back. Visits go as 1 : 1/8 : 3/8.
  const Graph graph{.starts = {0, 2, 3, 3}, .targets = {{1, 1}, {2, 3}, {0, 7}}};
  const std::vector<Target> seed{{0}};
  const std::vector exact{8 / 12., 1 / 12., 3 / 12.};
  EXPECT_LT(rank_distance(PageRank(Backend::cpu).rank(graph, seed, {.damping = 0.5F}), exact), 1e-4);
  EXPECT_NEAR(reference::pagerank(graph, seed, 0.5)[2], exact[2], 1e-8);
}

TEST(PageRank, EveryPrefixOfTheSequenceIsEven) {
  const Sequence sequence = make_sequence({});
  for (int step = 0; step < max_walk_steps; ++step) {
    for (const unsigned bits : {1, 5, 11}) {
      std::vector<int> cells(std::size_t{1} << bits);
      for (std::uint32_t walk = 0; walk < cells.size(); ++walk) {
        ++cells[LowDiscrepancyDraws{&sequence}.draw(walk, step) >> (32 - bits)];
      }
      EXPECT_EQ(std::ranges::max(cells), 1) << "step " << step;
    }
  }
}

TEST(PageRank, IteratesOnSmallGraphsAndOutlivesItsGpu) {
  struct Broken : Walker {
    Visits walk(const WalkTable& /*table*/, std::span<const Choice> /*seeds*/,
                const WalkOptions& /*options*/) override {
      throw DeviceError("lost");
    }
  };
  std::vector<Backend> made;
  PageRank ranker(Backend::cuda, [&](Backend backend) {
    made.push_back(backend);
    return backend == Backend::cuda ? std::make_unique<Broken>() : make_walker(backend);
  });
  const Graph small = random_graph(300);
  EXPECT_LT(rank_distance(ranker.rank(small, seeds), reference::pagerank(small, seeds, 0.6)), 2e-4);
  EXPECT_TRUE(made.empty());
  const Graph large = random_graph(PageRank::most_iterated_edges / 3);
  const std::vector<float> ranks = PageRank(Backend::cpu).rank(large, seeds);
  EXPECT_LT(rank_distance(ranks, reference::pagerank(large, seeds, 0.6)), 0.05);
  EXPECT_EQ(ranker.rank(large, seeds), ranks);
  EXPECT_EQ(ranker.rank(large, seeds), ranks);
  EXPECT_EQ(ranker.take_gpu_failure(), "lost");
  EXPECT_EQ(ranker.take_gpu_failure(), std::nullopt);
  EXPECT_EQ(made, (std::vector{Backend::cuda, Backend::cpu, Backend::cpu}));
  EXPECT_EQ(PageRank(Backend::cuda).rank(large, seeds), ranks);
}

TEST(PageRank, RefusesACallersMistakes) {
  PageRank ranker(Backend::cpu);
  const Graph graph = random_graph(10);
  EXPECT_THROW(ranker.rank(graph, {}), std::invalid_argument);
  for (const Target bad : {Target{10, 1}, {0, 0}, {0, NAN}, {0, INFINITY}}) {
    EXPECT_THROW(ranker.rank(graph, std::span(&bad, 1)), std::invalid_argument);
    Graph spoilt = graph;
    spoilt.targets[0] = bad;
    EXPECT_THROW(ranker.rank(spoilt, seeds), std::invalid_argument);
  }
  EXPECT_THROW(ranker.rank({.starts = graph.starts}, seeds), std::invalid_argument);
  EXPECT_THROW(ranker.rank(graph, seeds, {.damping = 1}), std::invalid_argument);
  EXPECT_THROW(ranker.rank(graph, seeds, {.walks = 0}), std::invalid_argument);
}

TEST(BlockMap, NumbersTheBlocksInOrder) {
  std::uint32_t block = 0;
  for (std::uint32_t layer = 0; layer < 60; ++layer) {
    for (std::uint32_t row = 0; row <= layer; ++row) {
      for (std::uint32_t column = 0; column <= row; ++column) {
        ASSERT_EQ(place_in_tetrahedron(block++), (TetrahedronPlace{layer, row, column}));
      }
    }
  }
}

// A root can err only beside the start of a row or a layer, and these are all that 32 bits can number.
TEST(BlockMap, IsExactAtEveryBoundary) {
  for (std::uint32_t row = 1; triangle_size(row) <= UINT32_MAX; ++row) {
    const auto first = static_cast<std::uint32_t>(triangle_size(row));
    ASSERT_EQ(place_in_triangle(first), (TrianglePlace{row, 0}));
    ASSERT_EQ(place_in_triangle(first - 1), (TrianglePlace{row - 1, row - 1}));
  }
  for (std::uint32_t layer = 1; tetrahedron_size(layer) <= UINT32_MAX; ++layer) {
    const auto first = static_cast<std::uint32_t>(tetrahedron_size(layer));
    ASSERT_EQ(place_in_tetrahedron(first), (TetrahedronPlace{layer, 0, 0}));
    ASSERT_EQ(place_in_tetrahedron(first - 1), (TetrahedronPlace{layer - 1, layer - 1, layer - 1}));
  }
  EXPECT_EQ(place_in_triangle(UINT32_MAX), (TrianglePlace{92'681, 37'074}));
}

TEST(Correlation, ProfilesGivePearsonsCoefficient) {
  const std::vector<Series> series = random_series(100);
  const std::vector<Profile> profiles = random_profiles(100);
  for (std::size_t row = 0; row < series.size(); ++row) {
    const auto& own = profiles[row].values;
    for (std::size_t column = 0; column < row; ++column) {
      const int product = std::inner_product(own.begin(), own.end(), profiles[column].values.begin(), 0);
      ASSERT_NEAR(product / (profile_scale * profile_scale),
                  reference::correlation(series[row], series[column]), 0.02);
    }
  }
}

TEST(Correlation, SeriesWithoutAShapeMatchNothing) {
  for (const std::vector<float>& series : {std::vector<float>{}, {2, 2, 2}, {1, NAN, 3}, {1, INFINITY, 3}}) {
    EXPECT_EQ(profile_of(series).values, Profile{}.values);
  }
  EXPECT_THROW(make_correlator(Backend::cpu)->correlate({}, 0), std::invalid_argument);
  EXPECT_THROW(Links(max_profiles + 1), std::invalid_argument);
}

}  // namespace
}  // namespace lacuna::kernels
