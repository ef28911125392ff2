// The parts of the model that the daemon and `complete` share.
#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <cmath>
#include <random>

#include "completion/gaps/blending_network.hpp"
#include "completion/gaps/dynamics_learner.hpp"
#include "completion/gaps/regression.hpp"
#include "tests/support/support.hpp"

namespace lacuna::completion {
namespace {

using lanes::all;

constexpr float hour = 12;
const Traits known_traits{.dynamics = {all(0.6F), all(0.95F), all(1.5F), all(0.3F)}, .core = all(1)};

class Gaps : public testing::Test {
 protected:
  float normal() { return normal_(random_); }
  Lanes normals() { return Lanes{normal(), normal(), normal(), normal()}; }

 private:
  std::mt19937_64 random_{test::seed()};
  std::normal_distribution<float> normal_;
};

TEST_F(Gaps, TwoSidesEqualGaussianConditioningOnTheOtherBins) {
  constexpr int bins = 24;
  Eigen::VectorXd values(bins);
  Eigen::MatrixXd covariance(bins, bins);
  std::vector<float> seen;
  for (int bin = 0; bin < bins; ++bin) {
    values[bin] = normal();
    seen.push_back(normal() > -0.3F ? 1 : 0);
    for (int other = 0; other < bins; ++other) {
      const int lag = std::abs(bin - other);
      covariance(bin, other) = std::pow(0.6, lag) + 1.5 * 1.5 * std::pow(0.95, lag) + (lag == 0 ? 0.3 : 0);
    }
  }
  for (int bin = 0; bin < bins; ++bin) {
    std::vector<int> others;
    const auto side_from = [&](int end, int step) {
      Side side;
      for (int other = end; other != bin; other += step) {
        side.pass(all(static_cast<float>(values[other])), all(seen[other]), {}, known_traits,
                  Side::Step(hour));
        if (seen[other] > 0) others.push_back(other);
      }
      return side;
    };
    const Side before = side_from(0, 1);
    const Side after = side_from(bins - 1, -1);
    const Eigen::VectorXd shared = covariance(others, bin);
    const Eigen::VectorXd weights = Eigen::MatrixXd(covariance(others, others)).llt().solve(shared);
    const Bridge bridge(before.explained, after.explained, known_traits.dynamics);
    EXPECT_NEAR(bridge.mean(before.values, after.values)[0], weights.dot(Eigen::VectorXd(values(others))),
                1e-4);
    EXPECT_NEAR(bridge.variance()[0], covariance(bin, bin) - weights.dot(shared), 1e-4);
  }
}

TEST_F(Gaps, ALongStepEqualsAsManyEmptyBins) {
  Side stepped;
  stepped.pass(normals(), all(1), {}, known_traits, Side::Step(hour));
  Side leapt = stepped;
  for (int bin = 0; bin < 9; ++bin) stepped.skip(known_traits, Side::Step(hour));
  leapt.skip(known_traits, Side::Step(hour, 9));
  for (std::size_t field = 0; field < LaneOf<Side>().size(); ++field)
    EXPECT_NEAR(lane_of(leapt, 1)[field], lane_of(stepped, 1)[field], 1e-4) << field;
}

TEST_F(Gaps, LearntDynamicsTellNoiseFromWandering) {
  DynamicsLearner learner;
  float wander = 0;
  for (int bin = 0; bin < 4000; ++bin) {
    wander = 0.99F * wander + 0.1F * normal();
    learner.learn(Lanes{normal(), wander}, Lanes{1, 1}, hour, 1);
  }
  Explained explained;
  Gain gain;
  for (int bin = 0; bin < 100; ++bin) gain = explained.pass(all(1), learner.dynamics(hour));
  States states;
  states.pass(all(1), gain, learner.dynamics(hour));
  const Lanes followed = states.forecast();  // of a surprise, in the next bin
  EXPECT_LT(followed[0], 0.3) << "the best is 0";
  EXPECT_GT(followed[1], 0.8) << "the best is 1";
  EXPECT_NEAR(followed[2], 0.5, 0.1) << "a series that was never seen keeps the first dynamics";
}

TEST_F(Gaps, RegressionFindsSlopesThroughPersistentErrorsAndBursts) {
  Regression regression;
  Side side;
  Lanes wander{};
  for (int bin = 0; bin < 3000; ++bin) {
    wander = 0.99F * wander + 0.05F * normals();
    Covariates covariates{};
    for (Lanes& covariate : covariates) covariate = 0.2F * normals();
    covariates[1] += covariates[0];
    const Lanes value = 0.8F * covariates[0] - 0.4F * covariates[1] + wander + (bin % 100 == 99 ? 5.F : 0.F);
    regression.learn(value, all(1), covariates,
                     side.pass(value, all(1), covariates, known_traits, Side::Step(hour)), 1);
  }
  const Covariates slopes = regression.traits({}, 0).slopes;
  EXPECT_NEAR(slopes[0][2], 0.8, 0.1);
  EXPECT_NEAR(slopes[1][2], -0.4, 0.1);
  EXPECT_NEAR(slopes[2][2], 0, 0.1);
}

TEST_F(Gaps, TheNetworkLearnsWhichCandidateToBelieveAndHowFarItErrs) {
  const auto draw = [&] {
    Example example{.features = {.deviation = all(1)}, .size = all(1), .is_above_zero = all(1)};
    Features& features = example.features;
    features.candidates[0] = normals();
    features.candidates[1] = normals();
    features.context[0] = normals() > 0 ? all(1) : all(-1);
    example.truth =
        (features.context[0] > 0 ? features.candidates[0] : features.candidates[1]) + 0.1F * normals();
    return example;
  };
  BlendingNetwork network(MeasureKind::traffic);
  EXPECT_EQ(network.predict(std::array{draw().features})[0].median[0], 0) << "untrained, it changes nothing";
  std::array<Example, BlendingNetwork::batch_blocks> batch;
  for (int step = 0; step < 3000; ++step) {
    std::ranges::generate(batch, draw);
    network.train(batch, 1 - static_cast<float>(step) / 3000);
  }
  constexpr int trials = 500;
  Lanes errors{};
  Lanes covered{};
  for (int trial = 0; trial < trials; ++trial) {
    const Example example = draw();
    const auto [low, median, high] = network.predict(std::array{example.features})[0];
    errors += lanes::abs(median - example.truth);
    covered += lanes::one_if((low <= example.truth) & (example.truth <= high));
  }
  EXPECT_LT(lanes::sum(errors) / (trials * lane_count), 0.12) << "the noise gives 0.08, and their mean 0.57";
  EXPECT_NEAR(lanes::sum(covered) / (trials * lane_count), 0.9, 0.04);
}

TEST_F(Gaps, CrossPredictionEqualsAFitWithoutThePair) {
  constexpr int rank = 19;
  constexpr int blocks = 150;  // more than one core takes, and not a whole number of tiles
  Loadings loadings{std::vector<Lanes>(std::size_t{blocks} * rank), std::vector<double>(rank, 2)};
  std::vector<Lanes> values(blocks);
  std::vector<Lanes> weights(blocks);
  std::ranges::generate(loadings.by_block, [&] { return normals(); });
  std::ranges::generate(values, [&] { return normals(); });
  std::ranges::generate(weights, [&] { return lanes::abs(normals()); });
  const CrossPrediction prediction(loadings, weights, {});
  const std::vector<float> row = prediction.time_row(loadings, values, weights, {});
  const auto loading_of = [&](std::size_t slot) {
    Eigen::VectorXd own(rank);
    for (int r = 0; r < rank; ++r) own[r] = loadings.of(slot / lane_count)[r][slot % lane_count];
    return own;
  };
  for (const std::size_t slot : {0, 258, 599}) {
    Eigen::MatrixXd gram = 2 * Eigen::MatrixXd::Identity(rank, rank);
    Eigen::VectorXd moments = Eigen::VectorXd::Zero(rank);
    for (std::size_t other = 0; other < blocks * lane_count; ++other) {
      const double weight = other == slot ? 0 : lanes::floats_of(weights)[other];
      gram += weight * loading_of(other) * loading_of(other).transpose();
      moments += weight * lanes::floats_of(values)[other] * loading_of(other);
    }
    EXPECT_NEAR(prediction.from_others(loadings, row, slot / lane_count,
                                       values[slot / lane_count])[slot % lane_count],
                loading_of(slot).dot(gram.llt().solve(moments)), 1e-4);
  }
}

TEST_F(Gaps, PeersLeaveThePairItselfOut) {
  const auto between = [](std::uint32_t origin, std::uint32_t destination) {
    return Pair{NodeId{origin}, NodeId{destination}};
  };
  Peers peers;
  // The pair that is looked at comes before its reverse.
  peers.set_pairs(std::array<PairSlot, 2>{{{between(0, 1), 2}, {between(0, 2), 0}}}, 1, {});
  peers.set_pairs(
      std::array<PairSlot, 4>{
          {{between(0, 1), 2}, {between(0, 2), 0}, {between(1, 0), 3}, {between(2, 1), 1}}},
      1, {});
  const std::array told{Lanes{10, 20, 30, 40}};
  const std::array seen{Lanes{1, 0, 1, 1}};
  peers.set_weights({Lanes{1, 3, 5, 7}}, {}, {});
  const Peers::Block own =
      peers.of(0, peers.add_up(told, seen, {}, {}), [&](std::size_t) { return told[0]; }, seen[0], {});
  EXPECT_FLOAT_EQ(own.values[Peers::origin][2], 10.F / (1 + 1));
  EXPECT_FLOAT_EQ(own.values[Peers::destination][2], 60.F / (3 + 1));
  EXPECT_FLOAT_EQ(own.values[Peers::network][2], (10.F + 60 + 280) / (11 + 1));
  EXPECT_EQ(own.values[Peers::reverse][2], 40);
  EXPECT_EQ(own.values[Peers::reverse][0], 0);
  EXPECT_FLOAT_EQ(own.measured_shares[0][2], 0.5F);
  EXPECT_EQ(own.measured_shares[1][2], 0);
}

}  // namespace
}  // namespace lacuna::completion
