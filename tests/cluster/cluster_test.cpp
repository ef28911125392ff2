// Three real brokers with TLS and a token, three edges and two analysers, beside one daemon that takes the
// same flows alone.
#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "tests/cli/caps.hpp"
#include "tests/cluster/one_broker.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

constexpr int nodes = 9;
constexpr int edge_count = 3;
constexpr std::int64_t first_second = 1'704'067'200;
// An edge that a sanitizer slows down must not be taken for a late one.
constexpr auto patience = is_sanitized ? 8s : 1s;

// A pair enters at its origin's edge; those to node 0 also enter at the next one.
std::string flows_of(int edge, int minute, int flood_minute) {
  std::string log;
  for (int pair = 0; pair < nodes * nodes; ++pair) {
    const int origin = pair / nodes;
    const int destination = pair % nodes;
    if (origin % edge_count != edge && (destination != 0 || (origin + 1) % edge_count != edge)) continue;
    const auto noise = std::hash<std::string>{}(fmt::format("{} {} {}", edge, minute, pair)) % 500;
    const auto packets = (10'000 + 100 * pair + noise) * (pair == 1 && minute >= flood_minute ? 50 : 1);
    log += fmt::format(
        R"({{"type":"IPFIX","sampler_address":"192.0.2.{0}","src_addr":"10.{1}.1.{0}","dst_addr":"10.{2}.0.2",)"
        R"("time_received_ns":{3}000000000,"time_flow_start_ns":{5}000000000,"time_flow_end_ns":{3}000000000,)"
        R"("sampling_rate":1,"bytes":{4}000,"packets":{4}}})"
        "\n",
        edge + 1, origin, destination, first_second + 60 * (minute + 1), packets, first_second + 60 * minute);
  }
  return log;
}

std::string mapping(int count = nodes) {
  std::string text;
  for (int node = 0; node < count; ++node)
    text += fmt::format("\n[[node]]\nname = 'n{0}'\nprefixes = '10.{0}.0.0/16'", node);
  return text;
}

class Cluster : public testing::Test {
 protected:
  void SetUp() override {
    programs = find_peers({"nats-server", "openssl", "prometheus-alertmanager"});
    if (programs.empty()) return;
    ASSERT_EQ(
        run({programs["openssl"], "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-out",
             folder / "certificate.pem", "-keyout", folder / "key.pem"})
            .status,
        0);
    folder.write("token", "secret");
    for (int broker = 0; broker < 3; ++broker) start_broker(broker);
    alone.configure(mapping(), "1m");
    alone.start();
    for (int edge = 0; edge < edge_count; ++edge) {
      edges.at(edge).configure(edge_keys(fmt::format("edge-{}", edge)) + mapping(), "1m");
      edges.at(edge).start();
    }
    for (Site& analyser : analysers) start_analyser(analyser);
    // Bins begin to close only once the edges have had time to make themselves known.
    feed(0, 2);
    for (const Site& analyser : analysers) {
      for (int edge = 0; edge < edge_count; ++edge) {
        ASSERT_TRUE(analyser.daemon->reaches(
            fmt::format(R"(lacuna_edge_last_bin_timestamp_seconds{{edge="edge-{}"}})", edge), first_second))
            << analyser.daemon->errors() << edges.at(edge).daemon->errors();
      }
    }
    std::this_thread::sleep_for(patience);
  }

  // Its limit on a message is under the size of a bin.
  void start_broker(int number) {
    const auto config =
        folder.write(fmt::format("broker-{}.conf", number),
                     fmt::format(R"(
server_name: broker-{0}
listen: "127.0.0.1:{1}"
max_payload: 1024
authorization {{ token: secret }}
tls {{ cert_file: "{3}/certificate.pem", key_file: "{3}/key.pem" }}
jetstream {{ store_dir: "{3}/broker-{0}" }}
cluster {{ name: test, listen: "127.0.0.1:{2}", routes: ["nats://127.0.0.1:{4}", "nats://127.0.0.1:{5}"] }})",
                                 number, ports.at(number), route_ports.at(number), folder.path().string(),
                                 route_ports.at((number + 1) % 3), route_ports.at((number + 2) % 3)));
    brokers.at(number) =
        std::make_unique<Peer>(std::vector<std::string>{programs["nats-server"], "--config", config});
  }

  std::string broker_keys(const std::string& token = "token") const {
    return fmt::format(
        "cluster.brokers = ['tls://localhost:{}', 'tls://localhost:{}', 'tls://localhost:{}']\n"
        "cluster.ca_file = '{}'\ncluster.token_file = '{}'\n",
        ports[0], ports[1], ports[2], (folder / "certificate.pem").string(), (folder / token).string());
  }

  std::string edge_keys(const std::string& name, const std::string& token = "token") const {
    return broker_keys(token) + "cluster.role = 'edge'\ncluster.name = '" + name + "'\n";
  }

  void start_analyser(Site& site) const {
    site.configure(fmt::format("{}cluster.role = 'analyser'\ncluster.patience = "
                               "'{}'\n[[notify.alertmanager]]\nurl = 'http://127.0.0.1:{}'{}",
                               broker_keys(), format_duration(patience), alertmanager_port, mapping()),
                   "1m");
    site.start();
  }

  void post(const Site& site, const std::vector<int>& from_edges, int first, int end) const {
    std::string log;
    for (int minute = first; minute < end; ++minute) {
      for (const int edge : from_edges) log += flows_of(edge, minute, flood_minute);
    }
    const Reply reply = site.daemon->post("/api/v1/measurements", log);
    EXPECT_EQ(reply.status, 200) << reply.body;
  }

  void feed(int first, int end, const std::vector<int>& to_edges = {0, 1, 2}) const {
    post(alone, {0, 1, 2}, first, end);
    for (const int edge : to_edges) post(edges.at(edge), {edge}, first, end);
  }

  static bool has_analysed(const Site& site, int end) {
    return site.daemon->reaches("lacuna_last_bin_timestamp_seconds", first_second + 60 * (end - 1));
  }

  void expect_agreement(const Site& analyser, int end) const {
    ASSERT_TRUE(has_analysed(alone, end));
    const auto expected = stored_cells(alone);
    ASSERT_EQ(expected.size(), 2U * nodes * nodes * end);
    ASSERT_TRUE(has_analysed(analyser, end)) << analyser.daemon->errors();
    const auto is_near = [](const auto& left, const auto& right) {
      return left.first == right.first &&
             std::abs(left.second.value - right.second.value) <= 1e-12 * right.second.value;
    };
    ASSERT_TRUE(eventually([&] { return std::ranges::equal(stored_cells(analyser), expected, is_near); }))
        << stored_cells(analyser).size() << " values against " << expected.size() << '\n'
        << analyser.daemon->errors();
  }

  void expect_agreement(int end) const {
    for (const Site& analyser : analysers) expect_agreement(analyser, end);
  }

  std::map<std::string, std::string> programs;
  ScratchFolder folder;
  std::array<std::uint16_t, 3> ports{free_port(), free_port(), free_port()};
  std::array<std::uint16_t, 3> route_ports{free_port(), free_port(), free_port()};
  std::uint16_t alertmanager_port = free_port();
  int flood_minute = 1000;
  std::array<std::unique_ptr<Peer>, 3> brokers;
  Site alone;
  std::array<Site, edge_count> edges;
  std::array<Site, 2> analysers;
};

TEST_F(Cluster, EqualsOneDaemonThroughEveryKill) {
  feed(2, 5);
  ASSERT_NO_FATAL_FAILURE(expect_agreement(5));
  EXPECT_GT(analysers[0].daemon->metric(R"(lacuna_cluster_messages_total{outcome="taken"})"), 5 * edge_count)
      << "no bin was split";

  brokers[0].reset();
  feed(5, 8);
  ASSERT_NO_FATAL_FAILURE(expect_agreement(8));
  start_broker(0);

  edges[1].start();
  feed(8, 11);
  analysers[0].start();
  ASSERT_NO_FATAL_FAILURE(expect_agreement(11));

  brokers = {};
  feed(11, 14);
  for (const Site& edge : edges) ASSERT_TRUE(edge.daemon->reaches("lacuna_cluster_spool_bins", 3));
  edges[2].start();
  for (int broker = 0; broker < 3; ++broker) start_broker(broker);
  expect_agreement(14);
  for (const Site& analyser : analysers) EXPECT_TRUE(analyser.incidents().empty());
}

TEST_F(Cluster, EstimatesALateEdgesPairsUntilItsBinsCome) {
  feed(2, 30);
  ASSERT_NO_FATAL_FAILURE(expect_agreement(30));
  feed(30, 33, {0, 1});
  ASSERT_TRUE(analysers[0].daemon->reaches(R"(lacuna_edge_last_bin_timestamp_seconds{edge="edge-0"})",
                                           first_second + 60 * 31));
  std::this_thread::sleep_for(patience);
  feed(33, 36, {0, 1});
  const std::string from_bin_34 =
      fmt::format("/api/v1/series?origin=n2&destination=n3&from={}", first_second + 60 * 34);
  for (const Site& analyser : analysers) {
    ASSERT_TRUE(has_analysed(analyser, 36));
    EXPECT_EQ(analyser.daemon->metric(R"(lacuna_edge_behind{edge="edge-2"})"), 1);
    const auto series = analyser.json(from_bin_34);
    EXPECT_EQ(series.at("estimated").at(0), 1);
    EXPECT_NEAR(series.at("observed").at(0).to_number<double>(), 12'350'000 / 60.0, 10'000);
  }

  post(edges[2], {2}, 30, 36);
  expect_agreement(36);
  const auto estimated = [&] { return analysers[0].json(from_bin_34).at("estimated").at(0); };
  EXPECT_TRUE(eventually([&] { return estimated() == 0; }));
  for (const Site& analyser : analysers) EXPECT_TRUE(analyser.incidents().empty());
}

TEST_F(Cluster, AnalysersRaiseOneAlertAndANewOneCatchesUp) {
  const Peer alertmanager(
      {programs["prometheus-alertmanager"], "--config.file",
       folder.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]"),
       "--storage.path", folder / "alerts",
       "--cluster.listen-address=", fmt::format("--web.listen-address=127.0.0.1:{}", alertmanager_port)});
  flood_minute = 12;
  feed(2, 15);
  for (const Site& analyser : analysers) {
    ASSERT_TRUE(analyser.daemon->reaches(
        fmt::format(
            R"(lacuna_notifications_total{{kind="alertmanager",receiver="127.0.0.1:{}",outcome="delivered"}})",
            alertmanager_port),
        1));
  }
  ASSERT_NO_FATAL_FAILURE(expect_agreement(15));
  const auto alerts = boost::json::parse(get(alertmanager_port, "/api/v2/alerts").body).as_array();
  ASSERT_EQ(alerts.size(), 1U);
  EXPECT_EQ(alerts[0].at("labels").at("destination"), "n1");

  Site newcomer;
  start_analyser(newcomer);
  expect_agreement(newcomer, 15);
  EXPECT_EQ(newcomer.incidents(), analysers[0].incidents());
  EXPECT_EQ(analysers[1].incidents(), analysers[0].incidents());
}

TEST_F(Cluster, RefusesEdgesThatDoNotBelong) {
  folder.write("wrong", "guess");
  Site coarse(edge_keys("coarse") + mapping(), "5m");
  Site other_nodes(edge_keys("other-nodes") + mapping(nodes - 1), "1m");
  Site stranger(edge_keys("stranger", "wrong") + mapping(), "1m");
  for (Site* edge : {&coarse, &other_nodes, &stranger}) {
    edge->start();
    post(*edge, {0}, 2, 12);
  }
  Server& analyser = *analysers[0].daemon;
  EXPECT_TRUE(analyser.says("the edge coarse: its window.bin is 5m, and this analyser's is 1m"));
  EXPECT_TRUE(analyser.says("the edge other-nodes: its mapping differs"));
  EXPECT_TRUE(stranger.daemon->says("Authorization Violation")) << stranger.daemon->errors();
  EXPECT_EQ(analyser.post("/api/v1/measurements", flows_of(0, 2, flood_minute)).status, 409);
  feed(2, 5);
  expect_agreement(5);
  EXPECT_EQ(analyser.metric(R"(lacuna_edge_refused{edge="coarse"})"), 1);
  EXPECT_EQ(analyser.metric("lacuna_cluster_connected"), 1);
  EXPECT_EQ(stranger.daemon->metric("lacuna_cluster_connected"), 0);
}

TEST(Edge, DropsTheOldestBinsAtTheSpoolsLimit) {
  Site edge(
      fmt::format("cluster = {{role = 'edge', name = 'a', spool_mib = 1, brokers = 'nats://127.0.0.1:{}'}}",
                  free_port()));
  const Outcome trace = lacuna({"generate", "--nodes", "40", "--duration", "1d"});
  ASSERT_EQ(edge.start().post("/api/v1/measurements", trace.output).status, 200);
  EXPECT_GT(edge.daemon->metric("lacuna_bins_dropped_total"), 0);
  const auto bytes = edge.start().metric("lacuna_cluster_spool_bytes");
  EXPECT_GT(bytes, 1 << 19);
  EXPECT_LE(bytes, 1 << 20);
}

TEST(Edge, KeepsItsSpoolWhileItsDirectoryServesAnotherRole) {
  const std::string keys =
      fmt::format("cluster = {{role = 'edge', name = 'a', brokers = 'nats://127.0.0.1:{}'}}", free_port());
  Site site(keys);
  ASSERT_EQ(site.start().post("/api/v1/measurements", flood_trace(0, 10)).status, 200);
  ASSERT_TRUE(site.daemon->reaches("lacuna_cluster_spool_bins", 10));
  ASSERT_EQ(site.daemon->stop(), 0);
  site.configure("");
  EXPECT_TRUE(site.start().says("10 bins that an edge has not published"));
  ASSERT_TRUE(site.feed(10, 20));
  site.configure(keys);
  EXPECT_EQ(site.start().metric("lacuna_cluster_spool_bins"), 10);
}

}  // namespace
}  // namespace lacuna::test
