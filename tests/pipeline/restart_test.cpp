// An analyser that is killed, and whose successor finds more or less of its state usable.
#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "pipeline/analyser.hpp"
#include "tests/pipeline/meddled_solver.hpp"
#include "tests/pipeline/scenario_network.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

// Runs the scenario's bins through an analyser with a store, as the daemon does.
struct Site {
  explicit Site(const pipeline::EngineOptions& options = {.grid = {5min}, .model = {.window = 24h}})
      : net(options), store({}, options.grid) {
    start();
  }

  // The analyser before it is dropped without being flushed.
  void start() {
    analyser.emplace(net.options, &store, [this](std::span<const IncidentEvent> events) { hear(events); });
    analyser->restore(store.bin_range());
  }

  void hear(std::span<const IncidentEvent> events) {
    for (const auto& [change, incident] : events) {
      EXPECT_TRUE(store.incident(incident.id) || change == IncidentEvent::Change::continued)
          << "it is stored first";
      if (change == IncidentEvent::Change::opened) heard.push_back("opened " + std::to_string(incident.id));
      if (change == IncidentEvent::Change::resolved)
        heard.push_back("resolved " + std::to_string(incident.id));
    }
  }

  void run(Duration duration, const Twist& twist = {}) {
    for (const Timestamp end = net.now() + duration; net.now() < end; ++net.next) {
      const auto bin = std::make_shared<const ClosedBin>(net.make(twist));
      store.commit({.bins = {bin}});
      analyser->add(*bin);
    }
  }

  void kill_and_damage(const std::vector<std::string>& records) {
    analyser.reset();
    for (const std::string& name : records) store.commit({.records = {{name, "damaged"}}});
  }

  Scenario net;
  pipeline::Store store;
  std::optional<pipeline::Analyser> analyser;
  Lines heard;
};

struct Mishap {
  const char* name;
  std::vector<std::string> damaged_records;
  std::optional<std::size_t> new_rank;
};

class Restart : public testing::TestWithParam<Mishap> {
 protected:
  static void restart(Site& site) {
    site.kill_and_damage(GetParam().damaged_records);
    site.net.options.model.rank = GetParam().new_rank;
    site.start();
  }
};

TEST_P(Restart, AnOpenIncidentGoesOnUnderItsIdAndEndsWhenItsTrafficRecovers) {
  for (const Twist& fault :
       {times(10, between(1, 2)), times(0.1, {any_node, NodeId{5}}), times(0.3, whole_network)}) {
    Site straight;
    Site stopped;
    for (Site* site : {&straight, &stopped}) {
      site->run(30h);
      site->run(2h, fault);
      if (site == &stopped) restart(*site);
      site->run(1h, fault);
      EXPECT_EQ(site->heard, Lines{"opened 1"});
      site->run(5h);
      site->run(15min, times(10, between(6, 7)));
      EXPECT_EQ(site->heard, (Lines{"opened 1", "resolved 1", "opened 2"}));
    }
    const Incident want = straight.store.incident(1).value_or(Incident{});
    const Incident got = stopped.store.incident(1).value_or(Incident{});
    EXPECT_EQ(std::tie(got.kind, got.fired, got.end), std::tie(want.kind, want.fired, want.end));
    EXPECT_NEAR(got.expected / want.expected, 1, 0.1);
    EXPECT_NEAR(got.excess / want.excess, 1, 0.1);
  }
}

TEST_P(Restart, AFloodFoundInAnOpenBinIsNotFoundAgain) {
  Site site;
  site.run(30h);
  const Twist flood = times(50, between(1, 2));
  site.analyser->scan_open_bin(site.net.make(flood), site.net.now() + 290s);
  ASSERT_EQ(site.heard, Lines{"opened 1"});
  restart(site);
  site.run(30min, flood);
  EXPECT_EQ(site.heard, Lines{"opened 1"});
  site.run(1h);
  EXPECT_EQ(site.heard, (Lines{"opened 1", "resolved 1"}));
}

INSTANTIATE_TEST_SUITE_P(After, Restart,
                         testing::Values(Mishap{"AKill"}, Mishap{"AChangeOfRank", {}, 3},
                                         Mishap{"ADamagedCheckpoint", {"checkpoint/a", "checkpoint/b"}},
                                         Mishap{"AllButTheRowsWasLost",
                                                {"checkpoint/a", "checkpoint/b", "tracking"}}),
                         [](const auto& test) { return test.param.name; });

TEST(Checkpoint, AnIncidentWaitsNeitherForItNorForARefit) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<bool> stalls = false;
  std::atomic<int> stalled = 0;
  // A refit begins at every bin, and a checkpoint that is taken meanwhile waits for it.
  Site site(meddled(
      [&](kernels::Solver&, kernels::Backend) {
        if (!stalls) return;
        ++stalled;
        released.wait();
      },
      {.refit_interval = 5min}));
  site.run(10h);
  site.analyser->flush();
  stalls = true;
  site.run(5min, times(20, between(1, 2)));
  site.analyser->scan_open_bin(site.net.make(times(50, between(4, 6))), site.net.now() + 290s);
  EXPECT_EQ(site.heard, (Lines{"opened 1", "opened 2"}));
  EXPECT_EQ(site.store.incidents({.only_open = true}).size(), 2);
  release.set_value();
  site.analyser->flush();
  EXPECT_GT(stalled, 0);
}

TEST(Checkpoint, ALongOneReplacesTheOneBeforeWhole) {
  pipeline::Store store({}, {});
  pipeline::CheckpointWriter writer(store);
  for (const std::size_t bytes : {36'000'000, 5, 18'000'000, 5}) {
    std::string checkpoint;
    while (checkpoint.size() < bytes) checkpoint += std::to_string(checkpoint.size() + bytes);
    writer.begin([&] { return checkpoint; }, std::nullopt);
    writer.wait();
    EXPECT_TRUE(pipeline::read_checkpoint(store) == checkpoint) << bytes;
  }
}

}  // namespace
}  // namespace lacuna::test
