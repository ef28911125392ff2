// Faults planted in a noisy network: how many incidents they raise, and whom those blame.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include "pipeline/engine/engine.hpp"
#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"
#include "tests/support/support.hpp"

namespace lacuna::pipeline {
namespace {

using Random = std::mt19937_64;

constexpr int calm_bins = 60;
constexpr int faulty_bins = 8;

std::string node_name(std::size_t node) {
  return "n" + std::to_string(node);
}

// What a pair's traffic is multiplied by while the fault lasts.
using Fault = std::function<double(std::size_t origin, std::size_t destination)>;

struct Outcome {
  std::vector<Incident> incidents;  // raised since the fault began, in their last state
  std::uint64_t gpu_failures = 0;
  std::vector<double> residuals;  // by origin, then destination: the size in the fault's first bin
};

// Pairs differ in size by orders of magnitude, and wander by 5% to 25%.
struct Network {
  std::size_t nodes = 0;
  std::function<bool(std::size_t origin, std::size_t destination)> carries = std::not_equal_to{};
  double size_spread = 1;
  std::vector<alerts::Link> links;
  kernels::Backend backend = kernels::Backend::cpu;

  Outcome suffer(const Fault& fault, std::uint64_t seed) const {
    struct Flow {
      Pair pair;
      double size, noise, drift;
    };
    Random random(seed);
    std::normal_distribution<double> normal;
    NodeTable table;
    for (std::size_t node = 0; node < nodes; ++node) table.intern(node_name(node));
    std::vector<Flow> flows;
    for (std::uint32_t cell = 0; cell < nodes * nodes; ++cell) {
      if (!carries(cell / nodes, cell % nodes)) continue;
      flows.push_back({{NodeId(cell / nodes), NodeId(cell % nodes)},
                       1e6 * std::exp(size_spread * normal(random)),
                       std::uniform_real_distribution(0.05, 0.25)(random),
                       normal(random)});
    }
    Engine engine(
        {.grid = grid, .model = {.backend = backend, .rank = 0, .threads = 1}, .alerts = {.links = links}});
    Outcome outcome;
    std::map<std::uint64_t, Incident> raised;
    for (int age = -calm_bins; age < faulty_bins; ++age) {
      ClosedBin bin{.index = BinIndex{calm_bins + age}, .nodes = table.names(), .matrices = {{}}};
      for (Flow& flow : flows) {
        flow.drift = 0.6 * flow.drift + 0.8 * normal(random);
        const double factor =
            age >= 0 ? fault(index_of(flow.pair.origin), index_of(flow.pair.destination)) : 1;
        bin.matrices[0].cells.push_back({flow.pair, factor * flow.size * std::exp(flow.noise * flow.drift)});
      }
      const BinReport report = engine.add(bin);
      outcome.gpu_failures = report.measures[0].model.device_failures;
      if (age == 0) outcome.residuals = residuals_in(report);
      for (const auto& [change, incident] : report.events) {
        if (incident.fired >= grid.start_of(BinIndex{calm_bins})) raised[incident.id] = incident;
      }
    }
    for (const auto& [id, incident] : raised) outcome.incidents.push_back(incident);
    return outcome;
  }

  std::vector<double> residuals_in(const BinReport& report) const {
    const auto number = [&](NodeId node) {
      return std::stoul(std::string(name_of(report.nodes, node).substr(1)));
    };
    std::vector<double> residuals(nodes * nodes);
    for (const Reading& reading : report.measures[0].readings) {
      if (reading.pair.is_total()) continue;
      residuals[number(reading.pair.origin) * nodes + number(reading.pair.destination)] =
          std::abs(reading.observed - reading.expected);
    }
    return residuals;
  }

  static constexpr BinGrid grid{.width = std::chrono::minutes(5)};
};

std::string summary(const Outcome& outcome) {
  std::string text;
  for (const Incident& incident : outcome.incidents)
    text += format_time(incident.fired) + " " + describe(incident) + "\n";
  return text;
}

std::multiset<std::string> first_suspects(const Outcome& outcome) {
  std::multiset<std::string> names;
  for (const Incident& incident : outcome.incidents) {
    names.insert(incident.suspects.empty() ? "nobody" : incident.suspects[0].name);
  }
  return names;
}

// The pairs from the first few nodes to the last few.
Fault block(std::size_t origins, std::size_t destinations, std::size_t nodes, double factor) {
  return [=](std::size_t origin, std::size_t destination) {
    return origin < origins && destination >= nodes - destinations ? factor : 1;
  };
}

// The origins and destinations of blocks of 200 pairs.
constexpr std::array<std::pair<std::size_t, std::size_t>, 4> blocks{{{4, 50}, {40, 5}, {8, 25}, {10, 20}}};

TEST(Grouping, OneFaultOn200PairsIsOneIncident) {
  const std::uint64_t seed = test::seed();
  for (const auto& [origins, destinations] : blocks) {
    for (const double factor : {0.0, 5.0}) {
      const Outcome outcome = Network{.nodes = 56}.suffer(block(origins, destinations, 56, factor), seed);
      EXPECT_EQ(outcome.incidents.size(), 1U) << origins << " origins, times " << factor << "\n"
                                              << summary(outcome);
    }
  }
}

// Nodes are joined through their anomalous pairs. A drop to a fifth shows in the nodes' totals at once, but
// leaves most pairs near the least score that counts as anomalous. In some networks too few of them reach it
// before the nodes fire, and incidents that have fired are never merged.
TEST(Grouping, AMildDropOn200PairsIsSeldomSplit) {
  constexpr std::size_t trials = 40;
  constexpr std::size_t most_split = 3;  // 12 of 1,440 were, over 36 seeds
  Random random(test::seed());
  std::size_t split = 0;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    const auto [origins, destinations] = blocks.at(trial % blocks.size());
    const Outcome outcome = Network{.nodes = 56}.suffer(block(origins, destinations, 56, 0.2), random());
    EXPECT_FALSE(outcome.incidents.empty()) << origins << " origins";
    EXPECT_LE(outcome.incidents.size(), std::min(origins, destinations)) << summary(outcome);
    split += outcome.incidents.size() > 1 ? 1 : 0;
  }
  std::cout << split << " of " << trials << " faults were split\n";
  EXPECT_LE(split, most_split);
}

TEST(Grouping, SoIsOneOn200PairsWithNoNodeInCommon) {
  const Network sparse{.nodes = 400, .carries = [](std::size_t origin, std::size_t destination) {
                         return (destination + 400 - origin) % 400 - 1 < 3;
                       }};
  const Outcome outcome = sparse.suffer(
      [](std::size_t origin, std::size_t destination) {
        return origin % 2 == 0 && destination == origin + 1 ? 0.1 : 1;
      },
      test::seed());
  EXPECT_EQ(outcome.incidents.size(), 1U) << summary(outcome);
}

TEST(Grouping, TwoUnrelatedFaultsInOneBinAreTwoIncidents) {
  const std::map<std::string, std::function<bool(std::size_t, std::size_t)>> cases{
      {"two fan-ins", [](std::size_t, std::size_t to) { return to == 3 || to == 7; }},
      {"a fan-in and a fan-out", [](std::size_t from, std::size_t to) { return to == 3 || from == 7; }},
      {"two nodes",
       [](std::size_t from, std::size_t to) { return to == 3 || from == 3 || to == 7 || from == 7; }}};
  const std::uint64_t seed = test::seed();
  for (const auto& [name, is_hit] : cases) {
    for (const double factor : {0.1, 5.0}) {
      const Outcome outcome = Network{.nodes = 24}.suffer(
          [&](std::size_t origin, std::size_t destination) {
            return is_hit(origin, destination) ? factor : 1;
          },
          seed);
      EXPECT_EQ(first_suspects(outcome), (std::multiset<std::string>{"n3", "n7"}))
          << name << ", times " << factor << "\n"
          << summary(outcome);
    }
  }
}

TEST(Grouping, AWideFaultDoesNotSwallowAnUnrelatedOne) {
  const Fault wide = block(5, 40, 56, 0.1);
  const Outcome outcome = Network{.nodes = 56}.suffer(
      [&](std::size_t origin, std::size_t destination) {
        return destination == 9 ? 0.1 : wide(origin, destination);
      },
      test::seed());
  ASSERT_EQ(outcome.incidents.size(), 2U) << summary(outcome);
  EXPECT_EQ(first_suspects(outcome).count("n9"), 1U) << summary(outcome);
}

TEST(Grouping, TheBackEndChangesNoIncident) {
  Network network{.nodes = 112};
  const Fault fault = block(4, 108, 112, 0);  // enough series to be worth the GPU
  const Outcome on_cpu = network.suffer(fault, 1);
  // Without a GPU this is the fall back to the CPU.
  network.backend = kernels::Backend::cuda;
  ASSERT_FALSE(on_cpu.incidents.empty());
  const Outcome on_gpu = network.suffer(fault, 1);
  EXPECT_TRUE(on_gpu.incidents == on_cpu.incidents);
  EXPECT_EQ(on_cpu.gpu_failures, 0U);
  EXPECT_EQ(on_gpu.gpu_failures, kernels::probe_gpu().usable ? 0U : 1U);
}

// A ring with chords, and its routes by Floyd and Warshall. Costs are too varied for two routes to tie.
struct Backbone {
  static constexpr std::size_t nodes = 20;

  explicit Backbone(Random& random) : distance(nodes, std::vector<std::uint32_t>(nodes, 100'000'000)) {
    while (ends.size() < nodes * 3 / 2) {
      const std::size_t one = ends.size() < nodes ? ends.size() : random() % nodes;
      const std::size_t other = ends.size() < nodes ? (one + 1) % nodes : random() % nodes;
      if (one == other || distance[one][other] < 100'000'000) continue;
      const std::uint32_t cost = distance[one][other] = distance[other][one] = 100'000 + random() % 100'000;
      links.push_back({"link" + std::to_string(ends.size()), node_name(one), node_name(other), cost});
      ends.emplace_back(one, other);
    }
    for (std::size_t via = 0; via < nodes; ++via) {
      distance[via][via] = 0;
      for (auto& from : distance) {
        for (std::size_t to = 0; to < nodes; ++to)
          from[to] = std::min(from[to], from[via] + distance[via][to]);
      }
    }
  }

  bool passes(std::size_t from, std::size_t to, std::size_t node) const {
    return distance[from][node] + distance[node][to] == distance[from][to];
  }
  bool crosses_forward(std::size_t from, std::size_t to, std::size_t link) const {
    return distance[from][ends[link].first] + links[link].cost + distance[ends[link].second][to] ==
           distance[from][to];
  }
  bool crosses(std::size_t from, std::size_t to, std::size_t link) const {
    return crosses_forward(from, to, link) || crosses_forward(to, from, link);
  }

  // The largest-residual rule, told which kind to choose from: the one whose pairs' residuals add up to most.
  std::size_t largest_residual(SuspectKind kind, const Outcome& outcome) const {
    std::vector<double> sums(kind == SuspectKind::link ? links.size() : nodes);
    for (std::size_t suspect = 0; suspect < sums.size(); ++suspect) {
      for (std::size_t cell = 0; cell < nodes * nodes; ++cell) {
        const auto [from, to] = std::pair(cell / nodes, cell % nodes);
        const bool is_involved =
            kind == SuspectKind::link ? crosses(from, to, suspect) : from == suspect || to == suspect;
        sums[suspect] += is_involved ? outcome.residuals[cell] : 0;
      }
    }
    return std::ranges::max_element(sums) - sums.begin();
  }

  std::vector<std::vector<std::uint32_t>> distance;
  std::vector<std::pair<std::size_t, std::size_t>> ends;
  std::vector<alerts::Link> links;
};

using Reach = std::function<bool(const Backbone&, std::size_t from, std::size_t to, std::size_t culprit)>;

// Plants each way of failing at each strength, and judges the first incident.
void expect_culprits_first(SuspectKind kind, const std::vector<Reach>& ways,
                           const std::vector<double>& factors) {
  constexpr std::size_t trials = 96;
  Random random(test::seed());
  std::size_t noticed = 0;
  std::size_t single = 0;
  std::size_t by_pagerank = 0;
  std::size_t by_residual = 0;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    const Backbone backbone(random);
    const std::size_t culprit =
        random() % (kind == SuspectKind::link ? backbone.links.size() : Backbone::nodes);
    const Fault fault = [&](std::size_t from, std::size_t to) {
      return ways[trial % ways.size()](backbone, from, to, culprit)
                 ? factors[trial / ways.size() % factors.size()]
                 : 1;
    };
    const Outcome outcome =
        Network{.nodes = Backbone::nodes, .links = backbone.links}.suffer(fault, random());
    if (outcome.incidents.empty()) continue;
    const std::vector<Suspect>& suspects = outcome.incidents[0].suspects;
    ASSERT_FALSE(suspects.empty());
    EXPECT_TRUE(std::ranges::is_sorted(suspects, std::greater{}, &Suspect::score));
    const std::string name = kind == SuspectKind::link ? backbone.links[culprit].name : node_name(culprit);
    ++noticed;
    single += outcome.incidents.size() == 1 ? 1 : 0;
    by_pagerank += suspects[0].kind == kind && suspects[0].name == name ? 1 : 0;
    by_residual += backbone.largest_residual(kind, outcome) == culprit ? 1 : 0;
  }
  std::cout << trials << " " << name_of(kind) << " faults, " << noticed << " noticed, " << single
            << " as one incident. First by PageRank: " << by_pagerank
            << "; by largest residual: " << by_residual << "\n";
  EXPECT_GE(noticed, trials * 3 / 4);
  EXPECT_GE(10 * single, 8 * noticed);
  EXPECT_GE(10 * by_pagerank, 9 * noticed);
}

TEST(Suspects, AFailedNodeRanksFirst) {
  expect_culprits_first(
      SuspectKind::node,
      {[](const Backbone&, auto from, auto, auto node) { return from == node; },
       [](const Backbone&, auto, auto to, auto node) { return to == node; },
       [](const Backbone&, auto from, auto to, auto node) { return from == node || to == node; },
       &Backbone::passes},
      {0, 0.3, 0.5, 3});
}

TEST(Suspects, AFailedLinkRanksFirst) {
  expect_culprits_first(SuspectKind::link, {&Backbone::crosses, &Backbone::crosses_forward}, {0, 0.1, 0.3});
}

TEST(Suspects, ATopologyDoesNotMergeTwoFailedNodes) {
  // With seed 3, most of n0's traffic passes through n1.
  for (const std::uint64_t seed : {test::seed(), std::uint64_t{3}}) {
    Random random(seed);
    for (std::size_t other = 1; other < Backbone::nodes; other += 2) {
      const Outcome outcome = Network{.nodes = Backbone::nodes, .links = Backbone(random).links}.suffer(
          [&](std::size_t from, std::size_t to) {
            return from == 0 || to == 0 || from == other || to == other ? 0.1 : 1;
          },
          random());
      EXPECT_EQ(first_suspects(outcome), (std::multiset{node_name(0), node_name(other)})) << summary(outcome);
    }
  }
}

TEST(Suspects, ReachTheEventAndTheNotification) {
  const Incident incident{.origin = "a",
                          .destination = "*",
                          .suspects = {{SuspectKind::link, "a - b", 0.75}, {SuspectKind::node, "a\n", 0.25}}};
  EXPECT_TRUE(incident_from_json(to_json(incident)) == incident);
  EXPECT_TRUE(explain(incident).ends_with("\nSuspects: link a - b (75%), node a\\x0a (25%)"))
      << explain(incident);
}

}  // namespace
}  // namespace lacuna::pipeline
