// Routes, causes and the joining of groups, on cases small enough to work out by hand.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>

#include "alerts/findings/correlation.hpp"
#include "alerts/findings/grouping.hpp"
#include "alerts/incidents/matching.hpp"
#include "alerts/root_cause/causes.hpp"

namespace lacuna::alerts {
namespace {

// Two equal ways from a to d, a dearer direct one, and an island.
const std::vector<Link> diamond{{"ab", "a", "b"}, {"bd", "b", "d"},    {"ca", "c", "a"},
                                {"cd", "c", "d"}, {"ad", "a", "d", 3}, {"xy", "x", "y"}};

Pair pair(std::uint32_t origin, std::uint32_t destination) {
  return {NodeId{origin}, NodeId{destination}};
}

class DiamondCauses : public testing::Test {
 protected:
  using Shares = std::map<std::string, float>;

  // By suspect, the largest share among its causes.
  Shares shares_of(Pair traffic) const {
    std::vector<kernels::Target> targets;
    causes.append(traffic, targets);
    Shares shares;
    for (const auto [cause, share] : targets) {
      float& largest = shares[causes.suspect(cause).name];
      largest = std::max(largest, share);
    }
    return shares;
  }

  Topology topology{diamond};
  Causes causes{
      std::make_shared<std::vector<std::string>>(std::vector<std::string>{"a", "d", "x", "elsewhere"}),
      topology};
};

TEST_F(DiamondCauses, EqualRoutesShareAPair) {
  EXPECT_EQ(
      shares_of(pair(0, 1)),
      (Shares{
          {"a", 1}, {"d", 1}, {"b", 0.5}, {"c", 0.5}, {"ab", 0.5}, {"bd", 0.5}, {"ca", 0.5}, {"cd", 0.5}}));
}

TEST_F(DiamondCauses, APairWithoutARouteDependsOnItsEndsAlone) {
  EXPECT_EQ(shares_of(pair(0, 2)), (Shares{{"a", 1}, {"x", 1}}));
  EXPECT_EQ(shares_of(pair(3, 1)), (Shares{{"elsewhere", 1}, {"d", 1}}));
  EXPECT_EQ(shares_of(pair(0, 0)), (Shares{{"a", 1}}));
}

TEST_F(DiamondCauses, LoadsAreTheSumOfThePairsShares) {
  std::vector<Causes::Amount> amounts;
  std::vector<float> expected(causes.size());
  for (std::uint32_t cell = 0; cell < 16; ++cell) {
    amounts.push_back({pair(cell / 4, cell % 4), static_cast<float>(cell + 1)});
    std::vector<kernels::Target> targets;
    causes.append(amounts.back().pair, targets);
    for (const auto [cause, share] : targets) expected[cause] += share * amounts.back().amount;
  }
  EXPECT_EQ(causes.loads(amounts), expected);
}

constexpr float threshold = 6;
const std::vector<float> step{9, 0, 1, 0, -1, 0, 0, 1};
const std::vector<float> climb{9, 9, 8, 8, 7, 5, 2, 0};

// Node `origin` surges to nodes 100 and up.
void add_fan_out(std::vector<Anomaly>& anomalies, std::uint32_t origin, const std::vector<float>& recent,
                 std::uint32_t width = 20) {
  for (std::uint32_t destination = 100; destination < 100 + width; ++destination) {
    anomalies.push_back({.scope = pair(origin, destination), .score = 9, .excess = 1, .recent = recent});
  }
}

std::vector<Group> joined(const std::vector<Anomaly>& anomalies) {
  return GroupMerger(kernels::Backend::cpu).merge(group_by_node(anomalies, threshold), anomalies);
}

TEST(GroupMerger, NeedsAThirdToConfirmAMatch) {
  std::vector<Anomaly> anomalies;
  for (const std::uint32_t origin : {0, 1}) add_fan_out(anomalies, origin, step);
  EXPECT_EQ(joined(anomalies).size(), 2U);
  add_fan_out(anomalies, 2, step);
  EXPECT_EQ(joined(anomalies).size(), 1U);
}

TEST(GroupMerger, KeepsApartWhatMovesDifferently) {
  std::vector<Anomaly> anomalies;
  for (std::uint32_t origin = 0; origin < 6; ++origin)
    add_fan_out(anomalies, origin, origin % 2 == 0 ? step : climb);
  const std::vector<Group> groups = joined(anomalies);
  ASSERT_EQ(groups.size(), 2U);
  for (const Group& group : groups) {
    const auto& shape = group.members.front().recent;
    EXPECT_EQ(std::ranges::count(group.members, shape, &Anomaly::recent), 60);
  }
}

TEST(GroupMerger, JoinsUnrelatedPairsOnlyInACrowd) {
  std::vector<Anomaly> anomalies{{.scope = pair(50, 51), .score = 9, .excess = 1, .recent = climb}};
  for (std::uint32_t origin = 0; origin < 9; ++origin) {
    EXPECT_EQ(joined(anomalies).size(), anomalies.size());
    anomalies.push_back({.scope = pair(origin, origin + 100), .score = 8, .excess = 1, .recent = step});
  }
  const std::vector<Group> groups = joined(anomalies);
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].scope, pair(50, 51));
  EXPECT_EQ(groups[1].scope, whole_network);
}

// A drop to a fifth on the pairs of 20 nodes that `is_hit` accepts, as found within these scopes.
Finding drop_in(const std::vector<Pair>& scopes,
                const std::function<bool(std::uint32_t, std::uint32_t)>& is_hit) {
  Finding finding{.scope = scopes.front()};
  for (const Pair scope : scopes) finding.claims.push_back({scope, -1});
  for (std::uint32_t cell = 0; cell < 400; ++cell) {
    const Pair one = pair(cell / 20, cell % 20);
    if (std::ranges::none_of(scopes, [&](Pair scope) { return covers(scope, one); })) continue;
    finding.members.push_back(
        {.pair = one, .direction = -1, .expected = 10, .observed = is_hit(cell / 20, cell % 20) ? 2.F : 9.F});
  }
  return finding;
}

TEST(Matching, ABlockTakesInItsOwnPairsAndNoOthers) {
  const auto from = [](std::uint32_t node) { return Pair{NodeId{node}, any_node}; };
  const auto to = [](std::uint32_t node) { return Pair{any_node, NodeId{node}}; };
  const auto opened = [](const Finding& first) {
    return TrackedIncident{.claims = first.claims, .members = first.members};
  };
  const auto in_block = [](std::uint32_t origin, std::uint32_t destination) {
    return origin < 5 && destination >= 10;
  };
  const auto all = [](auto...) { return true; };
  const Finding block = drop_in({from(0), from(1), to(10), to(11)}, in_block);
  const Finding straggler = drop_in({pair(4, 19)}, all);
  EXPECT_TRUE(shares_block(opened(block), straggler));
  EXPECT_TRUE(shares_block(opened(straggler), block));
  EXPECT_TRUE(shares_block(opened(block), drop_in({from(3)}, in_block)));
  EXPECT_FALSE(shares_block(opened(block), drop_in({pair(4, 9)}, all)));
  EXPECT_FALSE(shares_block(opened(block), drop_in({to(19)}, all)));
  EXPECT_FALSE(shares_block(opened(drop_in({from(0), from(1), to(0), to(1)}, all)), straggler));
}

TEST(GroupMerger, GoesOnWithoutItsGpu) {
  std::vector<Anomaly> anomalies;
  for (const std::uint32_t origin : {0, 1, 2})
    add_fan_out(anomalies, origin, step, kernels::least_gpu_profiles);
  int failures = 0;
  const auto make = [&](kernels::Backend backend) {
    if (backend == kernels::Backend::cpu) return kernels::make_correlator(backend);
    ++failures;
    throw kernels::DeviceError("lost");
  };
  GroupMerger merger(kernels::Backend::cuda, make);
  EXPECT_EQ(merger.merge(group_by_node(anomalies, threshold), anomalies).size(), 1U);
  EXPECT_EQ(merger.take_gpu_failure(), "lost");
  EXPECT_EQ(failures, 1);
}

}  // namespace
}  // namespace lacuna::alerts
