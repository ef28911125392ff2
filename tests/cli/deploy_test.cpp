// The files in deploy/, against the real programs that read them.
#include <gmock/gmock.h>
#include <boost/json/serialize.hpp>

#include <map>

#include "tests/cli/site.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/datagram.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string loopback(std::uint16_t port) {
  return fmt::format("127.0.0.1:{}", port);
}

std::string replaced(std::string text, const std::map<std::string, std::string>& values) {
  for (const auto& [name, value] : values) {
    for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += value.size())
      text.replace(at, name.size(), value);
  }
  return text;
}

// Three nodes' flows in each of 3000 minutes. From the 30th on, those from a to b are a hundred times larger.
std::string flood_capture() {
  std::vector<Frame> frames;
  for (std::uint32_t minute = 0; minute < 3000; ++minute) {
    const Header header{
        .sequence = 9 * minute, .time = new_year + minute * 1min + 30s, .uptime_ms = (minute + 60) * 60'000};
    std::vector<V5Record> records;
    for (std::uint32_t pair = 0; pair < 9; ++pair) {
      const std::uint32_t packets = (1000 + (minute * 7 + pair) % 50) * (pair == 1 && minute >= 30 ? 100 : 1);
      records.push_back({fmt::format("10.{}.0.1", pair / 3), fmt::format("10.{}.0.2", pair % 3),
                         packets * 1000, packets, header.uptime_ms - 5000, header.uptime_ms});
    }
    frames.push_back(export_frame(netflow5(header, records), header.time));
  }
  return pcap(frames);
}

class Deploy : public testing::Test {
 protected:
  void SetUp() override {
    programs =
        find_peers({"promtool", "prometheus", "prometheus-alertmanager", "openssl", "systemd-analyze"});
  }

  // It scrapes `target`, evaluates our rules, and sends their alerts to our Alertmanager.
  Peer start_prometheus(std::uint16_t target) {
    const auto config =
        folder.write("prometheus.yml", fmt::format(R"(
global: {{scrape_interval: 250ms, evaluation_interval: 250ms}}
rule_files: [{}]
alerting: {{alertmanagers: [{{static_configs: [{{targets: ["{}"]}}]}}]}}
scrape_configs: [{{job_name: lacuna, static_configs: [{{targets: ["{}"]}}]}}])",
                                                   source_file("deploy/prometheus/rules.yml").string(),
                                                   loopback(alertmanager_port), loopback(target)));
    return Peer({programs["prometheus"], "--config.file", config, "--storage.tsdb.path", folder / "tsdb",
                 "--rules.alert.resend-delay=1s", "--web.listen-address", loopback(prometheus_port)});
  }

  Peer start_alertmanager(const std::string& web_config = "") {
    const auto config =
        folder.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]");
    return Peer({programs["prometheus-alertmanager"], "--config.file", config, "--storage.path",
                 folder / "alerts", "--cluster.listen-address=", "--web.listen-address",
                 loopback(alertmanager_port), "--web.config.file", folder.write("web.yml", web_config)});
  }

  boost::json::array active_alerts() const {
    const Reply reply = get(alertmanager_port, "/api/v2/alerts?filter=alertname%3DLacunaIncident");
    return reply.status == 200 ? boost::json::parse(reply.body).as_array() : boost::json::array();
  }

  bool has_data(const std::string& query) const {
    std::string form = "query=";
    for (const char letter : query) form += fmt::format("%{:02x}", static_cast<unsigned char>(letter));
    const Reply reply = request(prometheus_port, "POST", "/api/v1/query", form);
    return reply.status == 200 && !boost::json::parse(reply.body).at("data").at("result").as_array().empty();
  }

  std::map<std::string, std::string> programs;
  ScratchFolder folder;
  std::uint16_t prometheus_port = free_port();
  std::uint16_t alertmanager_port = free_port();
};

TEST_F(Deploy, TheRulesPassTheirCases) {
  const Outcome outcome =
      run({programs["promtool"], "test", "rules", source_file("deploy/prometheus/rules_test.yml")});
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
}

TEST_F(Deploy, TheUnitIsHardenedAndItsConfigurationValid) {
  const Outcome outcome = run({programs["systemd-analyze"], "security", "--offline=true", "--threshold=24",
                               source_file("deploy/systemd/lacuna.service")});
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;

  // With every commented key switched on.
  const std::string config = read_file(source_file("deploy/lacuna.toml"));
  folder.write("token", "secret");
  const std::string all =
      replaced(replaced(replaced(config, {{"\n# ", "\n## "}}), {{"\n#", "\n"}}), {{"/etc/lacuna/", ""}});
  for (const std::string& text : {config, all}) {
    const Outcome checked = lacuna({"check-config", folder.write("lacuna.toml", text)});
    EXPECT_EQ(checked.status, 0) << checked.errors;
  }
}

TEST_F(Deploy, EveryMetricPassesPromtoolAndIsDocumented) {
  const std::uint16_t port = free_port();
  Site site(fmt::format("listen.flows = ['{}']\n[[notify.webhook]]\nurl = 'http://{}'", loopback(port),
                        loopback(alertmanager_port)));
  const Server& daemon = site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 1));
  daemon.post("/api/v1/measurements",
              flood_trace(flood_bin + 1, flood_bin + 2) + "2024-01-03T00:05:00Z,\"<\"\"\n\\\",a,1\n");
  daemon.post("/api/v1/maintenance", R"({"node": "c", "duration": "1h"})");
  ASSERT_TRUE(daemon.reaches("lacuna_bins_total", flood_bin + 2));
  send_datagram(port, netflow5({}, {V5Record()}));
  ASSERT_TRUE(daemon.reaches("lacuna_flow_records_total", 1));
  daemon.post("/api/v1/maintenance", R"({"exporter": "127.0.0.1", "duration": "1h"})");

  const std::string metrics = daemon.get("/metrics").body;
  EXPECT_THAT(metrics, HasSubstr(R"(origin="<\"\n\\")"));
  const Outcome outcome = run({programs["promtool"], "check", "metrics"}, metrics);
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;

  const std::string manual =
      read_file(source_file("docs/metrics.md")) + read_file(source_file("docs/flows.md"));
  for (const std::string& line : lines_of(metrics)) {
    if (!line.starts_with("# TYPE ")) continue;
    const std::string name = line.substr(7, line.rfind(' ') - 7);
    const bool is_listed =
        manual.find(name + '`') != std::string::npos || manual.find(name + '{') != std::string::npos;
    EXPECT_TRUE(is_listed) << name << " is not in the manual";
  }
  // An analyser's metrics are met in the cluster's tests, and a query's in those of that input.
  const std::string rules =
      replaced(read_file(source_file("deploy/prometheus/rules.yml")),
               {{"lacuna_edge_", ""}, {"lacuna_cluster_", ""}, {"lacuna_prometheus_", ""}});
  for (std::size_t at = 0; (at = rules.find("lacuna_", at + 1)) != std::string::npos;) {
    const std::string name =
        rules.substr(at, rules.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at);
    EXPECT_NE(metrics.find("# TYPE " + name + ' '), std::string::npos) << "a rule uses " << name;
  }
}

TEST_F(Deploy, AReplayFillsEveryPanelAndRaisesTheIncidentRule) {
  const auto config =
      folder.write("lacuna.toml",
                   "node = [{name = 'a', prefixes = '10.0.0.0/16'}, "
                   "{name = 'b', prefixes = '10.1.0.0/16'}, {name = 'c', prefixes = '10.2.0.0/16'}]");
  const Server replay({"replay", folder.write("flows.pcap", flood_capture()), "--config", config, "--listen",
                       "127.0.0.1:0", "--speed", "900"});
  const Peer alertmanager = start_alertmanager();
  const Peer prometheus = start_prometheus(replay.port());
  ASSERT_TRUE(eventually([&] { return !active_alerts().empty(); })) << prometheus.errors();
  EXPECT_EQ(active_alerts().at(0).at("labels").at("destination"), "b");

  const std::map<std::string, std::string> variables{{"$instance", loopback(replay.port())},
                                                     {"$measure", "bytes"},
                                                     {"$origin", "a"},
                                                     {"$destination", "b"},
                                                     {"$__rate_interval", "1m"},
                                                     {"$__range", "1h"}};
  std::vector<std::string> queries;
  for (const auto& file : std::filesystem::directory_iterator(source_file("deploy/grafana/dashboards"))) {
    const boost::json::value dashboard = boost::json::parse(read_file(file));
    for (const auto& panel : dashboard.at("panels").as_array()) {
      for (const auto& target : panel.at("targets").as_array())
        queries.emplace_back(target.at("expr").as_string());
    }
    for (const auto& variable : dashboard.at("templating").at("list").as_array()) {
      const std::string query(variable.at("query").as_string());  // label_values(SELECTOR, LABEL)
      const std::size_t begin = query.find('(') + 1;
      if (variable.at("type") == "query") queries.push_back(query.substr(begin, query.rfind(',') - begin));
    }
  }
  ASSERT_GT(queries.size(), 40U);
  eventually(
      [&] {
        std::erase_if(queries,
                      [&](const std::string& query) { return has_data(replaced(query, variables)); });
        return queries.empty();
      },
      20s);
  EXPECT_THAT(queries, testing::IsEmpty());
}

TEST_F(Deploy, APeerThatEndsStopsTheWaitAndShowsItsLog) {
  const Peer alertmanager = start_alertmanager("no_such_key: true");
  EXPECT_THAT([] { eventually([] { return false; }); },
              testing::ThrowsMessage<std::runtime_error>(
                  testing::AllOf(HasSubstr("prometheus-alertmanager ended"), HasSubstr("no_such_key"))));
}

TEST_F(Deploy, AnAlertmanagerThatWasDownHearsOfAnIncidentAndOfItsEnd) {
  Site site(
      fmt::format("notify.page_url = 'https://lacuna.example/'\n[[notify.alertmanager]]\nurl = 'http://{}'",
                  loopback(alertmanager_port)));
  Server& daemon = site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 2));
  ASSERT_TRUE(daemon.says("cannot notify alertmanager"));
  const Peer alertmanager = start_alertmanager();
  ASSERT_TRUE(eventually([&] { return active_alerts().size() == 1; })) << daemon.errors();
  const boost::json::value alert = active_alerts().at(0);
  EXPECT_EQ(alert.at("labels").at("origin"), "a");
  EXPECT_EQ(alert.at("generatorURL"), "https://lacuna.example/#incident=1");
  EXPECT_THAT(serialize(alert.at("annotations").at("description")), HasSubstr("surge on a -> b"));

  ASSERT_TRUE(site.feed(flood_bin + 2, flood_trace_bins));
  EXPECT_TRUE(eventually([&] { return active_alerts().empty(); }));
}

// Alertmanager would notify at once of an alert that seemed to have waited already.
TEST_F(Deploy, AnIncidentOfTheDistantPastStillGetsItsGroupWait) {
  const Peer alertmanager = start_alertmanager();
  Site site(fmt::format("[[notify.alertmanager]]\nurl = 'http://{}'", loopback(alertmanager_port)));
  const auto before = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 2));
  ASSERT_TRUE(eventually([&] { return active_alerts().size() == 1; }));
  EXPECT_GE(parse_time(active_alerts().at(0).at("startsAt").as_string()), before);
}

TEST_F(Deploy, NotificationsOverTlsTrustOnlyTheAuthorityGiven) {
  const std::string certificate = folder / "certificate.pem";
  const std::string key = folder / "key.pem";
  ASSERT_EQ(run({programs["openssl"], "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
                 "-keyout", key})
                .status,
            0);
  const Peer alertmanager =
      start_alertmanager(fmt::format("tls_server_config: {{cert_file: {0}, key_file: {1}, client_ca_file: "
                                     "{0}, client_auth_type: RequireAndVerifyClientCert}}",
                                     certificate, key));
  ASSERT_TRUE(eventually([&] { return get(alertmanager_port, "/").status != 0; }));

  const std::string target =
      fmt::format("[[notify.alertmanager]]\nurl = 'https://{}'\ncertificate_file = '{}'\nkey_file = '{}'\n",
                  loopback(alertmanager_port), certificate, key);
  Site site(fmt::format("{0}ca_file = '{1}'\n{0}", target, certificate));
  Server& daemon = site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 2));
  const auto delivered = [&](std::string_view suffix) {
    return fmt::format(
        R"(lacuna_notifications_total{{kind="alertmanager",receiver="{}{}",outcome="delivered"}})",
        loopback(alertmanager_port), suffix);
  };
  EXPECT_TRUE(daemon.reaches(delivered(""), 1)) << daemon.errors();
  EXPECT_TRUE(daemon.says("#2: SSL certificate problem"));
  EXPECT_EQ(daemon.metric(delivered("#2")), 0);
}

}  // namespace
}  // namespace lacuna::test
