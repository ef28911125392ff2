// The whole daemon, run inside this program so that its clock and its solver can be made to misbehave.
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "daemon/service.hpp"
#include "daemon/wall_clock.hpp"
#include "tests/pipeline/flow_site.hpp"
#include "tests/pipeline/meddled_solver.hpp"
#include "tests/support/client.hpp"
#include "tests/support/datagram.hpp"
#include "tests/support/flood_trace.hpp"
#include "tests/support/process.hpp"

namespace lacuna {
namespace {

std::atomic<Timestamp> set_time;  // the epoch stands for the real time

}  // namespace

Timestamp daemon::wall_clock() {
  const Timestamp time = set_time;
  return time != Timestamp() ? time : std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

namespace test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class RunningDaemon : public testing::Test {
 protected:
  void start() {
    thread_ = std::thread([this] { daemon::serve({.load = [this] { return options; }}); });
    ASSERT_TRUE(eventually([&] { return get("/readyz").status == 200; }));
  }

  void TearDown() override {
    std::raise(SIGTERM);
    thread_.join();
    set_time = Timestamp();
  }

  Reply get(const std::string& target) const { return test::get(options.http.port, target); }
  double metric(std::string_view series) const { return sample(get("/metrics").body, series).value_or(-1); }
  bool reaches(std::string_view series, double least) const {
    return eventually([&] { return metric(series) >= least; }, 20s);
  }

  daemon::Options options{
      .http = {"127.0.0.1", free_port()}, .lateness = 0s, .backend = kernels::Backend::cpu};

 private:
  std::thread thread_;
};

class SolverFault : public RunningDaemon {
 protected:
  void start(const AfterSweep& after_sweep, Duration bin = 5min) {
    options.bin = bin;
    options.model = meddled(after_sweep).model;
    RunningDaemon::start();
  }

  void feed(int first_bin, int end_bin) const {
    ASSERT_EQ(
        request(options.http.port, "POST", "/api/v1/measurements", flood_trace(first_bin, end_bin)).status,
        200);
    ASSERT_TRUE(reaches("lacuna_bins_total", end_bin));
  }

  double model(const std::string& name) const { return metric("lacuna_" + name + R"({measure="value"})"); }

  void expect_the_flood_alone() const {
    EXPECT_EQ(metric("lacuna_incidents_active"), 1);
    EXPECT_THAT(get("/api/v1/incidents/1").body, HasSubstr(R"("fired":"2024-01-03T00:00:00Z")"));
    EXPECT_EQ(get("/healthz").status, 200);
  }

  std::atomic<int> sweeps = 0;
};

TEST_F(SolverFault, AGpuErrorIsShownAndRefitsGoOn) {
  start([&](kernels::Solver&, kernels::Backend) {
    if (++sweeps == 25) throw kernels::DeviceError("fell off the bus");
  });
  feed(0, 200);
  EXPECT_EQ(model("gpu_failures_total"), 1);
  const double refits = model("refits_total");
  feed(200, flood_bin + 2);
  EXPECT_GT(model("refits_total"), refits);
  expect_the_flood_alone();
}

TEST_F(SolverFault, AFullGpuIsShownAndRefitsGoOn) {
  options.bin = 5min;
  options.model.make_solver = [&](const kernels::SolverOptions& wanted) {
    if (sweeps++ == 0) throw kernels::DeviceError("out of memory");
    return kernels::make_solver(wanted);
  };
  RunningDaemon::start();
  feed(0, flood_bin + 2);
  EXPECT_EQ(model("gpu_failures_total"), 1);
  EXPECT_GT(model("refits_total"), 1);
  expect_the_flood_alone();
}

TEST_F(SolverFault, ADivergingFitIsShownAndTheLastGoodOneStays) {
  start([&](kernels::Solver& solver, kernels::Backend) {
    if (++sweeps > 25) change_factors(solver, [](float) { return 1e30F; });
  });
  feed(0, 200);
  const double last_good = model("last_refit_timestamp_seconds");
  feed(200, flood_bin + 2);
  EXPECT_GT(model("refits_rejected_total"), 0);
  EXPECT_GT(last_good, 0);
  EXPECT_EQ(model("last_refit_timestamp_seconds"), last_good);
  expect_the_flood_alone();
}

TEST_F(SolverFault, ARefitThatOutlastsItsBinsDelaysNoAlert) {
  std::promise<void> release;
  start([released = release.get_future().share()](kernels::Solver&, kernels::Backend) { released.wait(); },
        1s);
  feed(0, flood_bin + 2);
  EXPECT_EQ(model("refits_late_total"), 1);
  EXPECT_EQ(model("refits_total"), 0);
  expect_the_flood_alone();
  release.set_value();
  EXPECT_TRUE(eventually([&, bin = flood_bin + 2]() mutable {
    feed(bin, bin + 1);
    ++bin;
    return model("refits_total") > 0;
  }));
}

// The router's clock stays right, and ours does not.
class ClockFault : public RunningDaemon {
 protected:
  void SetUp() override {
    options.lateness = 1min;
    options.receiver = {{{"127.0.0.1", free_port()}}, 1, std::size_t{1} << 17U};
    options.flows = lettered_nodes();
    set_time = now_;
    start();
    run(30);
  }

  void jump(Duration step) {
    error_ += step;
    set_time = now_ + error_;
    std::this_thread::sleep_for(250ms);  // so that a tick sees it before any datagram does
  }

  // Each minute's bytes come in two reports.
  void run(int minutes, double flood = 1) {
    const double bins = metric("lacuna_bins_total");
    for (int report = 0; report < 2 * minutes; ++report) {
      const Timestamp from = std::exchange(now_, now_ + 30s);
      set_time = now_ + error_;
      send_datagram(
          options.receiver.addresses[0].port,
          router_.message(now_, {flow("ab", flood * 1e8, from, now_), flow("ba", 1e8, from, now_)}));
      const std::string received = R"(lacuna_socket_datagrams_total{listener=")" +
                                   options.receiver.addresses[0].text() + R"(",socket="0"})";
      ++sent_;
      ASSERT_TRUE(reaches(received, sent_));
    }
    EXPECT_TRUE(reaches("lacuna_bins_total", bins + minutes - 2));
  }

  void expect_quiet_and_then_an_alert() {
    run(10);
    EXPECT_EQ(get("/api/v1/incidents").body, "{\"incidents\":[]}\n");
    run(4, 30);
    EXPECT_TRUE(reaches("lacuna_incidents_active", 1));
    EXPECT_EQ(metric("lacuna_bins_dropped_total"), 0);
    EXPECT_LT(metric("lacuna_bins_total"), 60) << "a jump costs no bins";
  }

  bool keeps_the_past() const { return get("/api/v1/matrix?time=2024-01-01T00:10:00Z").status == 200; }

 private:
  Router router_;
  Timestamp now_ = new_year;
  Duration error_{0};
  int sent_ = 0;
};

TEST_F(ClockFault, SetBackByAYear) {
  jump(-8760h);
  expect_quiet_and_then_an_alert();
  EXPECT_TRUE(keeps_the_past());
  EXPECT_NEAR(metric("lacuna_flow_clock_lead_seconds"), to_seconds(8760h), 100);
}

TEST_F(ClockFault, SetAheadByHours) {
  jump(5h);
  expect_quiet_and_then_an_alert();
  EXPECT_TRUE(keeps_the_past());
}

TEST_F(ClockFault, SetAheadByAYear) {
  jump(8760h);
  expect_quiet_and_then_an_alert();
  EXPECT_TRUE(keeps_the_past());
  EXPECT_NEAR(metric("lacuna_flow_clock_lead_seconds"), -to_seconds(8760h), 100);
  run(50);
  EXPECT_TRUE(reaches("lacuna_last_bin_timestamp_seconds", daemon::unix_seconds(new_year + 8760h)));
}

TEST_F(ClockFault, SetAheadByAYearAndPutRight) {
  jump(8760h);
  run(3);
  jump(-8760h);
  expect_quiet_and_then_an_alert();
  EXPECT_TRUE(keeps_the_past());
  EXPECT_NEAR(metric("lacuna_flow_clock_lead_seconds"), 0, 60);
}

}  // namespace
}  // namespace test
}  // namespace lacuna
