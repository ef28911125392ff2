#include "ingest/generator/generator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/error.hpp"
#include "ingest/generator/incident_plan.hpp"
#include "tests/support/support.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

std::vector<ClosedBin> drain(BinSource&& source) {
  std::vector<ClosedBin> bins;
  while (auto bin = source.next()) bins.push_back(std::move(*bin));
  return bins;
}

const std::vector<Cell>& cells_of(const ClosedBin& bin) {
  return bin.matrices.at(0).cells;
}

double total_of(const ClosedBin& bin) {
  double total = 0;
  for (const Cell& cell : cells_of(bin)) total += cell.value;
  return total;
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

// The median change of the logarithm over `lag` bins, for the median pair of each third by size.
std::vector<double> movement(const std::vector<ClosedBin>& bins, std::size_t lag) {
  std::multimap<double, double> by_size;
  for (std::size_t pair = 0; pair < cells_of(bins[0]).size(); ++pair) {
    std::vector<double> levels;
    std::vector<double> changes;
    for (std::size_t bin = lag; bin < bins.size(); bin += 7) {
      const double ratio = cells_of(bins[bin])[pair].value / cells_of(bins[bin - lag])[pair].value;
      levels.push_back(cells_of(bins[bin])[pair].value);
      if (std::isnormal(ratio)) changes.push_back(std::abs(std::log(ratio)));
    }
    by_size.emplace(median(levels), median(changes));
  }
  std::vector<std::vector<double>> thirds(3);
  std::size_t rank = 0;
  for (const auto& [level, change] : by_size) thirds[3 * rank++ / by_size.size()].push_back(change);
  return {median(thirds[0]), median(thirds[1]), median(thirds[2])};
}

TEST(Generator, RepeatsFromItsSeed) {
  const auto last = [](std::uint64_t seed) {
    return drain(Generator({.duration = 6h, .seed = seed, .sampling = 100})).back().matrices;
  };
  EXPECT_EQ(last(1), last(1));
  EXPECT_NE(last(1), last(2));
}

TEST(Generator, IncidentsChangeWhatTheirLabelsSayAndNothingElse) {
  GeneratorOptions options{
      .nodes = 6, .duration = 48h, .seed = test::seed(), .gaps = 0, .incidents_per_day = 8};
  Generator generator(options);
  const std::vector labels(generator.incidents().begin(), generator.incidents().end());
  options.incidents_per_day = 0;
  std::set<IncidentKind> kinds_seen;
  for (const ClosedBin& calm : drain(Generator(options))) {
    const ClosedBin bin = generator.next().value();
    const Timestamp time = generator.grid().start_of(bin.index);
    const auto label =
        std::ranges::find_if(labels, [&](const auto& one) { return one.start <= time && time < one.end; });
    if (label == labels.end()) {
      ASSERT_EQ(bin.matrices, calm.matrices);
      continue;
    }
    kinds_seen.insert(label->kind);
    EXPECT_NE(bin.matrices, calm.matrices);
    if (label->kind == IncidentKind::ramp && time + options.bin != label->end) continue;
    if (label->kind == IncidentKind::shift) {
      EXPECT_NEAR(total_of(bin), total_of(calm), 36);
    }
    for (std::size_t index = 0; index < cells_of(bin).size(); ++index) {
      const Cell& cell = cells_of(bin)[index];
      const std::string_view destination = name_of(bin.nodes, cell.pair.destination);
      if (destination == label->shifted_to) continue;
      const bool covered = (label->origin == "*" || label->origin == name_of(bin.nodes, cell.pair.origin)) &&
                           (label->destination == "*" || label->destination == destination);
      ASSERT_NEAR(cell.value, cells_of(calm)[index].value * (covered ? label->factor : 1), 5)
          << to_json(*label);
    }
  }
  EXPECT_EQ(kinds_seen.size(), traffic_incident_kinds.size());
}

TEST(Generator, FollowsTheDayAndTheWeek) {
  const auto bins =
      drain(Generator({.duration = 336h, .bin = 1h, .noise = 0, .gaps = 0, .incidents_per_day = 0}));
  constexpr std::size_t wednesday = 48;
  constexpr std::size_t sunday = 144;
  EXPECT_GT(total_of(bins[wednesday + 15]), 1.3 * total_of(bins[wednesday + 3]));
  EXPECT_GT(total_of(bins[wednesday + 15]), 1.1 * total_of(bins[sunday + 15]));
  EXPECT_NEAR(total_of(bins[wednesday + 168]) / total_of(bins[wednesday]), 1, 1e-6);
}

TEST(Generator, LeavesOutTheShareAskedFor) {
  std::size_t cells = 0;
  const auto bins = drain(Generator({.duration = 720h, .bin = 1h, .seed = test::seed(), .gaps = 0.3}));
  for (const ClosedBin& bin : bins) cells += cells_of(bin).size();
  EXPECT_NEAR(static_cast<double>(cells) / (144.0 * bins.size()), 0.7, 0.02);
}

TEST(Generator, SamplingCountsWholePacketsWithoutBias) {
  GeneratorOptions options{.duration = 1h, .bin = 1min, .gaps = 0};
  const ClosedBin exact = drain(Generator(options)).back();
  options.sampling = 4000;
  const ClosedBin sampled = drain(Generator(options)).back();
  EXPECT_NEAR(total_of(sampled) / total_of(exact), 1, 0.04);
  for (const Cell& cell : cells_of(sampled))
    EXPECT_NEAR(std::remainder(cell.value / cell.quantum, 1), 0, 1e-3);
}

TEST(Generator, LargeNetworksAreSparse) {
  const ClosedBin bin = Generator({.nodes = 2000, .gaps = 0}).next().value();
  EXPECT_NEAR(cells_of(bin).size(), 2000 * 50, 2000);
  EXPECT_EQ(std::ranges::adjacent_find(cells_of(bin), std::greater_equal{}, &Cell::pair),
            cells_of(bin).end());
}

TEST(Generator, RefusesOptionsOutOfRange) {
  for (const GeneratorOptions& options : std::vector<GeneratorOptions>{{.nodes = 1},
                                                                       {.nodes = 900'000},
                                                                       {.duration = 1s},
                                                                       {.duration = std::chrono::years(9000)},
                                                                       {.gaps = 1},
                                                                       {.sampling = 0},
                                                                       {.incidents_per_day = 200}}) {
    EXPECT_THROW(Generator{options}, Error);
  }
}

TEST(Generator, IsAsNoisyAndAsPersistentAsAbilene) {
  const auto path = test::outside_data("traces/abilene.csv.gz");
  if (!path) GTEST_SKIP() << "the Abilene trace is absent";
  const auto real = drain(std::move(*open_source(std::vector{path->string()}, {})));
  const auto made = drain(Generator({.duration = 28 * 24h, .gaps = 0, .incidents_per_day = 0}));
  for (const std::size_t lag : {1, 12, 72, 288}) {
    const std::vector<double> expected = movement(real, lag);
    const std::vector<double> found = movement(made, lag);
    for (std::size_t third = 0; third < 3; ++third) {
      EXPECT_NEAR(found[third] / expected[third], 1, 0.25) << "lag " << lag << ", third " << third;
    }
  }
}

}  // namespace
}  // namespace lacuna::ingest
