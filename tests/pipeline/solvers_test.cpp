// The gradient-descent solvers behind the engine.
#include <gtest/gtest.h>

#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

class DescentInAnalyser : public testing::TestWithParam<kernels::Method> {};

TEST_P(DescentInAnalyser, ForecastsBitForBitAcrossSaveAndRestore) {
  // Where there is a GPU this runs on it.
  const auto backend = kernels::probe_gpu().usable ? kernels::Backend::cuda : kernels::Backend::cpu;
  const pipeline::EngineOptions options{.grid = {5min},
                                        .model = {.window = 12h, .backend = backend, .method = GetParam()}};
  Scenario steady(options);
  Scenario stopped(options);
  for (int bin = 0; bin < 240; ++bin) {
    steady.add(steady.make(times(bin / 6 == 35 ? 5 : 1, between(1, 2))));
    stopped.add(steady.history.back());
    ASSERT_EQ(stopped.reading(between(3, 4)).expected, steady.reading(between(3, 4)).expected) << bin;
    if (bin % 19 == 0) stopped.restart();
  }
  EXPECT_EQ(steady.told(), std::vector<std::string>{"surge b>c"});
  EXPECT_TRUE(stopped.incidents == steady.incidents);
  EXPECT_GT(stopped.status().refits, 20);
  EXPECT_EQ(stopped.status().rejected_refits, 0);
  EXPECT_EQ(stopped.status().backend, backend);
}

INSTANTIATE_TEST_SUITE_P(Methods, DescentInAnalyser,
                         testing::Values(kernels::Method::tucker, kernels::Method::sgd),
                         [](const auto& test) {
                           return test.param == kernels::Method::tucker ? "tucker" : "sgd";
                         });

}  // namespace
}  // namespace lacuna::test
