// A real blackbox exporter, Prometheus, Lacuna and Alertmanager, in a row.
#include <gmock/gmock.h>

#include <atomic>

#include "tests/cli/mock_server.hpp"
#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(ProbeChain, ATargetThatSlowsDownReachesAlertmanager) {
  auto programs = find_peers({"prometheus-blackbox-exporter", "prometheus", "prometheus-alertmanager"});
  if (programs.empty()) return;
  const ScratchFolder folder;
  const auto loopback = [](std::uint16_t port) { return fmt::format("127.0.0.1:{}", port); };
  const std::string blackbox_host = loopback(free_port());
  const std::string prometheus_host = loopback(free_port());
  const std::uint16_t alertmanager_port = free_port();

  // The usual delay is long, so that a busy machine adds little to it.
  std::atomic<Duration> delay = 100ms;
  const MockServer steady([](const std::string&) { return MockServer::Answer(); });
  const MockServer target([&](const std::string&) {
    std::this_thread::sleep_for(delay.load());
    return MockServer::Answer();
  });
  const Peer blackbox({programs["prometheus-blackbox-exporter"], "--web.listen-address", blackbox_host,
                       "--timeout-offset=0", "--config.file",
                       folder.write("blackbox.yml", "modules: {web: {prober: http}}")});
  const Peer prometheus(
      {programs["prometheus"], "--web.listen-address", prometheus_host, "--storage.tsdb.path",
       folder / "tsdb", "--config.file",
       folder.write("prometheus.yml", fmt::format(R"(
scrape_configs:
  - job_name: probes
    scrape_interval: 1s
    metrics_path: /probe
    params: {{module: [web]}}
    static_configs: [{{targets: ["{}", "{}"], labels: {{prober: here}}}}]
    relabel_configs:
      - {{source_labels: [__address__], target_label: __param_target}}
      - {{source_labels: [__address__], target_label: instance}}
      - {{replacement: "{}", target_label: __address__}})",
                                                  steady.host(), target.host(), blackbox_host))});
  const Peer alertmanager(
      {programs["prometheus-alertmanager"], "--storage.path", folder / "alerts",
       "--cluster.listen-address=", "--web.listen-address", loopback(alertmanager_port), "--config.file",
       folder.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]")});
  Site site;
  site.folder.write("lacuna.toml", fmt::format(R"(
    listen.http = '127.0.0.1:0'
    state.directory = 'state'
    model.backend = 'cpu'
    window = {{bin = '1s', length = '80s', lateness = '2s'}}
    notify.alertmanager = [{{url = 'http://{}'}}]
    [[prometheus]]
    url = 'http://{}'
    query = '''1000 * avg by (prober, instance) (
      avg_over_time(probe_duration_seconds[$__interval]) and min_over_time(probe_success[$__interval]) == 1)'''
    origin_label = 'prober'
    destination_label = 'instance'
    measure = 'latency')",
                                               loopback(alertmanager_port), prometheus_host));
  const Server& daemon = site.start();
  ASSERT_TRUE(
      eventually([&] { return daemon.metric(R"(lacuna_model_warming_up{measure="latency"})") == 0; }, 120s))
      << daemon.errors();

  delay = 700ms;
  const auto alerts = [&] {
    return get(alertmanager_port, fmt::format("/api/v2/alerts?filter=destination%3D%22{}%22", target.host()))
        .body;
  };
  ASSERT_TRUE(eventually([&] { return alerts().find("LacunaIncident") != std::string::npos; }))
      << daemon.errors();
  EXPECT_THAT(alerts(), testing::AllOf(HasSubstr(R"("measure":"latency")"), HasSubstr(" ms")));
}

}  // namespace
}  // namespace lacuna::test
