// What the daemon asks of the engine, and how it comes through a solver's faults.
#include "pipeline/engine/engine.hpp"

#include <gtest/gtest.h>

#include <boost/crc.hpp>
#include <cstring>
#include <future>
#include <limits>

#include "core/error.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/pipeline/meddled_solver.hpp"
#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

// Counts a bin as a collector would, showing the engine its totals every 10 s. `counted` gives the seconds
// of its ordinary traffic that b>c has carried so far. Returns when the first incident was raised.
std::optional<Duration> count_bin(Scenario& net, const std::function<double(double)>& counted) {
  const ClosedBin whole = net.make();
  const double width = to_seconds(net.options.grid.width);
  std::optional<Duration> raised;
  ClosedBin so_far;
  for (Duration elapsed = 10s; elapsed <= net.options.grid.width; elapsed += 10s) {
    so_far = whole;
    for (Cell& cell : so_far.matrices[0].cells) {
      cell.value *= (cell.pair == b_to_c ? counted(to_seconds(elapsed)) : to_seconds(elapsed)) / width;
    }
    const std::vector<IncidentEvent> news = net.engine->scan_open_bin(so_far, net.now() + elapsed);
    if (!news.empty() && !raised) raised = elapsed;
    net.note(news);
  }
  net.add(so_far);
  return raised;
}

TEST(OpenBin, RaisesATenfoldFloodWithinAMinuteAtAnyWidth) {
  for (const Duration width : std::vector<Duration>{1min, 5min, 1h}) {
    for (const int bins_before : {5, 200}) {
      SCOPED_TRACE(format_duration(width) + " after " + std::to_string(bins_before));
      Scenario net({.grid = {width}});
      net.run(bins_before * width);
      const Duration onset = width / 3;
      const auto flood = [&](double second) {
        return second + 9 * std::max(second - to_seconds(onset), 0.0);
      };
      EXPECT_LE(count_bin(net, flood).value_or(Duration::max()), onset + 1min);
      net.run(2 * width, times(10, b_to_c));
      ASSERT_EQ(net.told(), Lines{"surge b>c"}) << "the closed bins continue the incident";
      EXPECT_FALSE(net.incidents[0].end);
    }
  }
}

TEST(OpenBin, IgnoresASteadyFlowExportedAllAtOnce) {
  Scenario net;
  net.run(10h);
  EXPECT_FALSE(count_bin(net, [](double second) { return second < 290 ? 0 : second; }));
  EXPECT_EQ(net.told(), Lines{});
}

TEST(OpenBin, TakesNoPairPastTheLimitForANewFlood) {
  Scenario net({.grid = {5min}, .model = {.max_pairs = 40}});
  const Twist one_is_large = times(50, between(7, 6));
  net.run(30h, one_is_large);
  const ClosedBin whole = net.make(one_is_large);
  for (int tenths = 1; tenths <= 10; ++tenths) {
    ClosedBin so_far = whole;
    for (Cell& cell : so_far.matrices[0].cells) cell.value *= tenths / 10.0;
    net.note(net.engine->scan_open_bin(so_far, net.now() + tenths * 30s));
  }
  EXPECT_EQ(net.told(), Lines{});
}

TEST(Checkpoint, RestoringGivesTheSameIncidentsAsRunningOn) {
  const auto story = [](bool with_restarts) {
    Scenario net({.grid = {5min}, .model = {.window = 24h}});
    const auto run = [&](Duration duration, const Twist& twist = {}) {
      net.run(duration, twist);
      if (with_restarts) net.restart();
    };
    run(20min);
    EXPECT_EQ(net.engine->last_bin(), net.next - 1);
    for (int stop = 0; stop < 7; ++stop) run(4h + 5min);
    run(30min, times(5, b_to_c));
    run(30min, times(5, b_to_c));
    run(5h);
    run(1h, times(2, {any_node, NodeId{5}}));
    run(2h);
    return std::pair(net.incidents, net.status().refits);
  };
  const auto [straight, straight_refits] = story(false);
  const auto [restored, restored_refits] = story(true);
  EXPECT_EQ(restored_refits, straight_refits);
  ASSERT_EQ(straight.size(), 2);
  ASSERT_EQ(restored.size(), 2);
  for (std::size_t index = 0; index < straight.size(); ++index) {
    const auto facts = [&](const Incident& of) {
      return std::tie(of.kind, of.origin, of.destination, of.start, of.fired, of.end);
    };
    EXPECT_EQ(facts(restored[index]), facts(straight[index]));
    EXPECT_NEAR(restored[index].score / straight[index].score, 1, 1e-3);
    EXPECT_NEAR(restored[index].excess / straight[index].excess, 1, 1e-3);
  }
}

// The restarts fall at every place in a round of the estimates' training.
TEST(Checkpoint, RestoringGivesTheSameForecastsAsRunningOn) {
  const auto forecasts = [](bool with_restarts) {
    Scenario net({.grid = {5min}, .model = {.window = 24h, .rank = 0}});
    std::vector<std::tuple<float, float, float>> all;
    for (int stop = 0; stop < 16; ++stop) {
      net.run(15min);
      for (const pipeline::Reading& reading : net.report.measures.at(0).readings)
        all.emplace_back(reading.low, reading.expected, reading.high);
      if (with_restarts) net.restart();
    }
    return all;
  };
  EXPECT_EQ(forecasts(true), forecasts(false));
}

TEST(Checkpoint, OneThatDoesNotFitIsRefusedAndChangesNothing) {
  Scenario net;
  net.run(4h);
  const std::string saved = net.engine->checkpoint()();
  const auto no_bins = [] { return std::optional<ClosedBin>(); };
  for (const std::size_t position : {std::size_t{0}, std::size_t{8}, saved.size() / 2}) {
    std::string damaged = saved;
    damaged[position] ^= 2;
    EXPECT_THROW(net.engine->restore(damaged, no_bins), Error);
    EXPECT_THROW(net.engine->restore(saved.substr(0, position), no_bins), Error);
  }
  EXPECT_THROW(pipeline::Engine({.grid = {1min}}).restore(saved, no_bins), Error);
  EXPECT_EQ(net.engine->checkpoint()(), saved);

  net.engine->restore(saved, no_bins);
  net.run(4h);
  EXPECT_EQ(net.status().window_entries, 48 * 64) << "bins that are not handed back count as missing";
}

// Each byte that could be the top of a count makes it huge in turn, under a checksum that is right.
TEST(Checkpoint, AFalseCountAllocatesNothing) {
  Scenario net({.grid = {5min}, .model = {.rank = 1}});
  const auto alone = [](double factor) {
    return [=](Cell& cell) { return times(factor, b_to_c)(cell) && cell.pair == b_to_c; };
  };
  net.run(4h, alone(1));
  net.engine->set_maintenance({{{"c"}, net.now() + 1h, net.now() + 2h}});
  net.run(10min, alone(20));
  const auto refusals = [](std::string_view saved, const std::function<void(const std::string&)>& read) {
    constexpr std::size_t head_bytes = 16;
    int refused = 0;
    for (std::size_t at = head_bytes; at < saved.size(); ++at) {
      if (saved.compare(at - 5, 6, std::string(6, 0)) != 0 || (saved[at - 7] == 0 && saved[at - 8] == 0))
        continue;
      std::string forged(saved);
      forged[at] = 0x0f;
      boost::crc_32_type crc;
      crc.process_bytes(&forged[head_bytes], forged.size() - head_bytes);
      const std::uint32_t checksum = crc.checksum();
      std::memcpy(&forged[head_bytes - sizeof checksum], &checksum, sizeof checksum);
      try {
        read(forged);
      } catch (const Error&) {
        ++refused;
      }
    }
    return refused;
  };
  const auto no_bins = [] { return std::optional<ClosedBin>(); };
  const std::string checkpoint = net.engine->checkpoint()();
  const std::string tracking = net.engine->tracking_record();
  EXPECT_GT(refusals(seed_fuzzer("checkpoint", checkpoint),
                     [&](const std::string& forged) { net.engine->restore(forged, no_bins); }),
            20);
  EXPECT_GT(refusals(seed_fuzzer("checkpoint", tracking),
                     [&](const std::string& forged) { pipeline::Engine(net.options).resume(forged); }),
            10);
}

TEST(Engine, StateStaysFlatOverAYearOfChangingNodes) {
  Scenario net({.grid = {1h}, .model = {.window = 48h}});
  std::vector<std::size_t> sizes;
  for (int day = 0; day < 365; ++day) {
    std::vector<std::string> names = *net.names;
    names[day % names.size()] = "node" + std::to_string(1000 + day);
    net.names = std::make_shared<const std::vector<std::string>>(names);
    net.run(24h);
    net.history.clear();
    if (day == 30 || day == 364) sizes.push_back(net.engine->checkpoint()().size());
  }
  EXPECT_LT(sizes[1], sizes[0] * 11 / 10);
  EXPECT_LE(net.report.nodes->size(), 12);
}

TEST(Engine, AGapOfYearsIsAColdStart) {
  Scenario net;
  net.run(6h);
  net.next = net.next + 100'000'000;
  net.run(5min);
  EXPECT_TRUE(net.status().warming_up);
  net.run(12h);
  EXPECT_EQ(net.told(), Lines{});
  EXPECT_THROW(net.engine->add(net.history.back()), std::invalid_argument);
}

TEST(Engine, PairsPastTheLimitAreCountedAndTakeNoRoom) {
  Scenario net({.grid = {5min}, .model = {.max_pairs = 40}});
  net.run(12h);
  net.restart();
  net.run(10min, times(20, b_to_c));
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
  EXPECT_EQ(net.status().pairs, 40);
  EXPECT_EQ(net.status().window_entries, 40 * net.history.size());
  EXPECT_EQ(net.status().ignored_cells, (64 - 40) * net.history.size());
}

TEST(Engine, UnusableValuesAreCountedAndExtremeOnesAreSurvived) {
  Scenario net;
  net.run(6h);
  for (const double value : {std::numeric_limits<double>::quiet_NaN(), -1.0, 1e300, 1e-300, 0.0}) {
    net.run(10min, [&](Cell& cell) {
      if (cell.pair.origin == NodeId{1}) cell.value = value;
      return true;
    });
  }
  net.run(6h);
  EXPECT_EQ(net.status().ignored_cells, 2 * 2 * 8);
  for (const pipeline::Reading& reading : net.report.measures[0].readings) {
    EXPECT_TRUE(std::isfinite(reading.score));
    EXPECT_NEAR(reading.expected / reading.observed, 1, 0.5);
  }
}

TEST(Engine, RevisingReplacesAPastBinInTheSolver) {
  std::size_t entries = 0;
  Scenario net(meddled([&](kernels::Solver& solver, kernels::Backend) { entries = solver.entry_count(); },
                       {.refit_interval = 5min}));
  net.run(10h);
  // The solver holds half-hours, and loses a pair only when all six bins of one do.
  const auto half_hour =
      std::ranges::find_if(net.history.begin() + 48, net.history.end(),
                           [](const ClosedBin& bin) { return (bin.index - BinIndex{}) % 6 == 0; });
  for (ClosedBin late : std::span(half_hour, 6)) {
    late.matrices[0].cells.resize(4);
    net.engine->revise(late);
  }
  net.run(5min);
  net.engine->wait_for_refit();
  EXPECT_EQ(net.status().window_entries, 121 * 64 - 6 * 60);
  EXPECT_EQ(entries, 21 * 64 - 60);
}

TEST(Engine, SensitivityAndTheSmallestRateDecideIncidentsButNotScores) {
  std::vector<float> scores;
  for (const alerts::Options& options : {alerts::Options{}, {.sensitivity = 0.1}, {.min_rate = 1e6}}) {
    Scenario net;
    net.run(10h);
    net.engine->reconfigure(options);
    net.run(15min, times(4, b_to_c));
    EXPECT_EQ(net.incidents.size(), scores.empty() ? 1 : 0);
    scores.push_back(net.reading(b_to_c).score);
    EXPECT_EQ(scores.back(), scores.front());
  }
}

TEST(Engine, AnAcceptedIncidentIsTheNewNormal) {
  Scenario net;
  net.engine->number_incidents_after(2);
  net.run(30h);
  net.run(10min, times(20, b_to_c));
  EXPECT_FALSE(net.engine->accept(1));
  EXPECT_TRUE(net.engine->accept(3));
  net.run(12h, times(20, b_to_c));
  ASSERT_EQ(net.incidents.size(), 3);
  EXPECT_EQ(net.incidents[2].end, net.now() - 12h);
  EXPECT_NEAR(net.reading(b_to_c).expected / net.reading(b_to_c).observed, 1, 0.3);
  net.run(15min, times(0, b_to_c));
  EXPECT_EQ(net.told().back(), "black-hole b>c");
}

TEST(Maintenance, SilencesItsNodesAndWhatIsStillWrongFiresAfterIt) {
  Scenario net;
  net.run(30h);
  net.engine->set_maintenance({{{"c"}, net.now(), net.now() + 3h}});
  const auto broken = [](Cell& cell) { return times(0.1, b_to_c)(cell) && times(10, between(4, 6))(cell); };
  net.run(3h, broken);
  EXPECT_EQ(net.told(), Lines{"surge e>g"});
  EXPECT_LT(net.reading(b_to_c).observed, 0.2 * net.reading(b_to_c).expected) << "shown, but not learnt";
  net.run(10min, broken);
  EXPECT_EQ(net.told(), (Lines{"surge e>g", "drop b>c"}));
}

TEST(Maintenance, CanBeBackdated) {
  for (const bool is_repaired : {true, false}) {
    Scenario net;
    net.run(30h);
    net.run(2h, times(0.1, b_to_c));
    net.engine->set_maintenance({{{}, net.now() - 2h, net.now() + 1h}});
    net.run(1h, times(0.1, b_to_c));
    ASSERT_EQ(net.told(), Lines{"drop b>c"});
    EXPECT_TRUE(net.incidents[0].end);
    EXPECT_EQ(net.status().window_entries, 30 * 12 * 64);
    net.run(1h, times(is_repaired ? 1 : 0.1, b_to_c));
    EXPECT_EQ(net.incidents.size(), is_repaired ? 1 : 2);
  }
}

TEST(Refit, GoesOnWithTheCpuWhenTheGpuFails) {
  int sweeps = 0;
  Scenario net(meddled(
      [&](kernels::Solver&, kernels::Backend backend) {
        if (backend == kernels::Backend::cuda && ++sweeps == 25)
          throw kernels::DeviceError("fell off the bus");
      },
      {.backend = kernels::Backend::cuda}));
  Scenario healthy;
  net.run(12h);
  healthy.run(12h);
  EXPECT_EQ(net.status().backend, kernels::Backend::cpu);
  EXPECT_EQ(net.status().device_failures, 1);
  EXPECT_EQ(net.status().refits, healthy.status().refits);
  EXPECT_NEAR(net.reading(b_to_c).expected / healthy.reading(b_to_c).expected, 1, 1e-3);
  EXPECT_EQ(net.status().device_error, "fell off the bus");
  net.restart();
  net.run(5min);
  EXPECT_EQ(net.status().device_failures, 0) << "a restart ends the alert";
}

TEST(Refit, OneThatDivergesLeavesTheLastGoodModel) {
  bool diverges = false;
  Scenario net(meddled([&](kernels::Solver& solver, kernels::Backend) {
    if (diverges) change_factors(solver, [](float) { return 1e4F; });
  }));
  net.run(30h);
  net.engine->wait_for_refit();
  diverges = true;
  net.run(5min);
  const std::uint64_t good = net.status().refits;
  net.run(12h);
  net.engine->wait_for_refit();
  EXPECT_GT(net.status().rejected_refits, 0);
  EXPECT_EQ(net.status().refits, good);
  EXPECT_EQ(net.told(), Lines{});
}

TEST(Refit, ALateOneIsCountedAndNotWaitedFor) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  Scenario net(
      meddled([&](kernels::Solver&, kernels::Backend) { released.wait(); }, {.refit_patience = 1ms}));
  net.run(6h);
  net.run(10min, times(5, b_to_c));
  EXPECT_EQ(net.status().late_refits, 1);
  EXPECT_EQ(net.status().refits, 0);
  EXPECT_EQ(net.told(), Lines{"surge b>c"});
  release.set_value();
}

TEST(Refit, HalfPrecisionRoundingHardlyMovesScores) {
  Scenario exact;
  std::mt19937 random = exact.random;
  std::normal_distribution<float> rounding(1, 1e-3F);
  Scenario rounded(meddled([&](kernels::Solver& solver, kernels::Backend) {
    change_factors(solver, [&](float value) { return value * rounding(random); });
  }));
  int compared = 0;
  for (int bin = 0; bin < 4 * 288; ++bin) {
    const Pair pair = between(bin / 40 % 8, bin / 40 % 7);
    exact.add(exact.make(times(bin % 40 < 3 ? 2 : 1, pair)));
    rounded.add(exact.history.back());
    if (exact.reading(pair).score < exact.report.threshold / 2) continue;
    ++compared;
    EXPECT_NEAR(rounded.reading(pair).score / exact.reading(pair).score, 1, 0.02);
  }
  rounded.engine->wait_for_refit();
  EXPECT_GT(compared, 20);
}

}  // namespace
}  // namespace lacuna::test
