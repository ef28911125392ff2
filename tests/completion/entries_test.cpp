#include "completion/tensor/entries.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "completion/tensor/factoriser.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using kernels::Backend;

TEST(Entries, AreScaledAndBoundedAndOnlyOfThePairsInTheFit) {
  const auto cell = [](std::uint32_t origin, double logarithm) {
    return Cell{{NodeId{origin}, NodeId{1}}, std::exp(logarithm)};
  };
  const Window window(BinIndex{}, {make_slab(std::vector{cell(0, 5), cell(1, 5), cell(2, 40)}), nullptr});
  const Scaling pairs{{.key = key_of(cell(0, 0).pair), .centre = 1, .spread = 2},
                      {.key = key_of(cell(2, 0).pair)}};
  const auto solver = kernels::make_solver({.rank = 1, .threads = 1});
  const auto projections = load_and_project(*solver, window, pairs,
                                            {.rank = 1, .origin = {1, 1000, 10}, .destination = {0, 3}}, {});
  EXPECT_EQ(solver->shape(), (kernels::Shape{3, 2, 2}));
  EXPECT_EQ(projections.at(0).entries, 2);
  EXPECT_FLOAT_EQ(projections.at(0).sums[0], 2 * 1 * 3 + 8 * 10 * 3);
  EXPECT_EQ(projections.at(1).entries, 0);
}

// The card scales its own copy of the window, and must come to what the host does.
class CudaWindow : public testing::Test {
 protected:
  void SetUp() override { kernels::require(Backend::cuda); }

  // Every 17th bin is empty, and a few values are far beyond the bound.
  void add_bins(int count) {
    for (const BinIndex end = window.end() + count; window.end() < end;) {
      const std::int64_t bin = window.end() - BinIndex{};
      std::vector<Cell> cells;
      for (std::uint32_t pair = 0; pair < nodes * nodes && bin % 17 != 5; ++pair) {
        const double cycle = std::sin(static_cast<double>(bin) / 7 + static_cast<double>(pair / nodes % 2));
        if (uniform(random) < 0.8)
          cells.push_back({{NodeId{pair / nodes}, NodeId{pair % nodes}},
                           std::exp(cycle + 0.1 * uniform(random) + (uniform(random) < 0.002 ? 30 : 0))});
      }
      window.put(window.end(), make_slab(cells));
    }
  }

  Scaling some_pairs() {
    Scaling pairs;
    for (std::uint32_t pair = 0; pair < nodes * nodes; ++pair) {
      if (uniform(random) < 0.9)
        pairs.push_back({key_of({NodeId{pair / nodes}, NodeId{pair % nodes}}), uniform(random) / 10,
                         uniform(random) / 10, 1 + uniform(random) / 10});
    }
    return pairs;
  }

  static constexpr std::uint32_t nodes = 30;
  std::mt19937_64 random{test::seed()};
  std::uniform_real_distribution<float> uniform;
  Window window{100};
};

TEST_F(CudaWindow, GivesTheEntriesAndProjectionsThatTheHostDoes) {
  for (const std::size_t rank : {3, 33, 64}) {
    const auto card = kernels::make_solver({.backend = Backend::cuda, .rank = rank});
    const auto host = kernels::make_solver({.rank = rank, .threads = 1});
    for (int load = 0; load < 3; ++load) {
      add_bins(40);
      const Scaling pairs = some_pairs();
      const kernels::Factors factors = kernels::random_factors(shape_of(window, pairs), rank, random);
      const auto actual = load_and_project(*card, window, pairs, factors, {});
      const auto expected = load_and_project(*host, window, pairs, factors, {});
      ASSERT_EQ(card->entry_count(), host->entry_count());
      ASSERT_EQ(actual.size(), expected.size());
      for (std::size_t bin = 0; bin < actual.size(); ++bin) {
        ASSERT_EQ(actual[bin].entries, expected[bin].entries);
        // Values are halves on the card.
        for (std::size_t r = 0; r < rank; ++r)
          ASSERT_NEAR(actual[bin].sums[r], expected[bin].sums[r], 1e-4 * expected[bin].entries);
      }
    }
  }
}

TEST_F(CudaWindow, AFreshFitDoesNotDependOnWhatTheCardHeldBefore) {
  const Options options{.backend = Backend::cuda};
  Factoriser kept(options, 2, {});
  for (const std::size_t rank : {4, 4, 4, 20, 20}) {
    add_bins(30);
    const Scaling pairs = some_pairs();
    const FitResult again = kept.fit(window, pairs, {.rank = rank});
    const FitResult first = Factoriser(options, 2, {}).fit(window, pairs, {.rank = rank});
    ASSERT_TRUE(again.fit && first.fit && !again.device_error && !first.device_error);
    const Fit fit = again.fit.value_or(Fit{});
    EXPECT_TRUE(kernels::have_same_bits(fit.factors, first.fit.value_or(Fit{}).factors));
    add_bins(3);
    EXPECT_TRUE(kept.refit(window, fit).fit);
  }
}

}  // namespace
}  // namespace lacuna::completion
