// The daemon as systemd and an operator treat it.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <random>
#include <thread>

#include "tests/cli/site.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/datagram.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr int mid_flood = flood_bin + 4;

TEST(Api, TellsOfIncidentsTheMatrixAndASeries) {
  Site site;
  const Server& daemon = site.start();
  EXPECT_EQ(daemon.get("/healthz").status, 200);
  EXPECT_EQ(daemon.get("/api/v1/matrix").status, 404);
  ASSERT_TRUE(site.feed(0, 100));
  ASSERT_EQ(
      daemon.post("/api/v1/measurements", "time,origin,destination,value\n2024-01-01T08:20:00Z,a,a,1000\n")
          .status,
      200);
  ASSERT_TRUE(site.feed(101, mid_flood));

  EXPECT_EQ(site.json("/api/v1/incidents?state=open").at("incidents").at(0),
            site.json("/api/v1/incidents/1"));
  EXPECT_EQ(site.json("/api/v1/incidents/1").at("fired"), "2024-01-03T00:00:00Z");
  EXPECT_TRUE(site.json("/api/v1/incidents?to=2024-01-02").at("incidents").as_array().empty());
  EXPECT_EQ(site.json("/api/v1/status").at("last"), "2024-01-03T00:15:00Z");

  const auto matrix = site.json("/api/v1/matrix?time=2024-01-01T08:22:00Z");
  EXPECT_EQ(matrix.at("time"), "2024-01-01T08:20:00Z");
  ASSERT_EQ(matrix.at("pairs").as_array().size(), 9U);
  EXPECT_EQ(matrix.at("pairs").at(0).at("estimated"), 0);
  EXPECT_EQ(matrix.at("pairs").at(1).at("estimated"), 1);
  EXPECT_NEAR(matrix.at("pairs").at(1).at("observed").to_number<double>(), 2000, 100);
  EXPECT_EQ(site.measured_bins(), mid_flood - 1U);

  EXPECT_EQ(daemon.get("/api/v1/incidents/2").status, 404);
  EXPECT_EQ(daemon.get("/api/v1/series?origin=nowhere").status, 404);
  EXPECT_THAT(daemon.get("/api/v1/matrix?time=soon").body, HasSubstr("'time' must be a time"));
}

TEST(Api, AcceptsANewNormalForGood) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  EXPECT_EQ(site.daemon->post("/api/v1/incidents/1/accept", "").status, 200);
  EXPECT_EQ(site.daemon->post("/api/v1/incidents/1/accept", "").status, 409);
  site.start();
  ASSERT_TRUE(site.feed(mid_flood, flood_bin + 12));
  EXPECT_EQ(site.incidents().size(), 1U);
  EXPECT_EQ(site.daemon->metric("lacuna_incidents_active"), 0);
}

TEST(Api, ABackdatedWindowEndsAnIncidentAndWhatIsStillWrongAfterItFires) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  const Reply made = site.daemon->post("/api/v1/maintenance",
                                       R"({"node": "a", "from": "2024-01-02T23:50:00Z", "duration": "50m"})");
  ASSERT_EQ(made.status, 201) << made.body;
  EXPECT_EQ(site.daemon->metric("lacuna_incidents_active"), 0);

  site.start();
  EXPECT_EQ(site.json("/api/v1/maintenance").at("windows").at(0), boost::json::parse(made.body));
  ASSERT_TRUE(site.feed(mid_flood, flood_bin + 12));
  ASSERT_EQ(site.incidents().size(), 2U);
  EXPECT_EQ(site.incidents().at(1).at("fired"), "2024-01-03T00:40:00Z");
}

TEST(Api, SchedulesAndCancelsMaintenanceOfAnExporter) {
  Site site("[[exporter]]\naddress = '192.0.2.1'\nname = 'edge'");
  const Server& daemon = site.start();
  EXPECT_TRUE(site.json("/api/v1/exporters").at("exporters").at(0).at("last_seen").is_null());
  for (const char* bad :
       {"", "[]", R"({"node": "a"})", R"({"nod": "a", "duration": "1h"})",
        R"({"exporter": "x", "duration": "1h"})", R"({"node": "a", "until": "2001-01-01"})"}) {
    EXPECT_EQ(daemon.post("/api/v1/maintenance", bad).status, 400) << bad;
  }
  EXPECT_EQ(daemon.post("/api/v1/maintenance", R"({"exporter": "192.0.2.1", "duration": "1h"})").status, 201);
  EXPECT_EQ(daemon.metric(R"(lacuna_exporter_maintenance{exporter="edge"})"), 1);
  EXPECT_EQ(request(daemon.port(), "DELETE", "/api/v1/maintenance/1").status, 200);
  EXPECT_EQ(daemon.metric(R"(lacuna_exporter_maintenance{exporter="edge"})"), std::nullopt);
}

TEST(Api, TakesItsTokenFromAFile) {
  Site site("listen.token_file = 'token'\nlisten.token_to_read = true");
  site.folder.write("token", "secret\n");
  const Server& daemon = site.start();
  EXPECT_EQ(daemon.get("/metrics").status, 401);
  EXPECT_EQ(daemon.post("/api/v1/measurements", flood_trace(0, 1)).status, 401);
  EXPECT_EQ(request(daemon.port(), "POST", "/api/v1/measurements", flood_trace(0, 1),
                    {"Authorization: Bearer secret"})
                .status,
            200);
}

TEST(Api, AnswersUnderTheNamesThatItIsGiven) {
  Site site("listen.hosts = ['NOC.example.org']\nnotify.page_url = 'https://lacuna.example.org/'");
  const std::uint16_t port = site.start().port();
  const auto status = [&](const char* name) {
    return request(port, "GET", "/api/v1/status", "", {fmt::format("Host: {}:{}", name, port)}).status;
  };
  EXPECT_EQ(status("noc.example.org"), 200);
  EXPECT_EQ(status("lacuna.example.org"), 200);
  EXPECT_EQ(status("example.org"), 403);
  site.configure("listen.hosts = ['noc.example.org:9730']");
  EXPECT_THAT(lacuna({"check-config", site.folder / "lacuna.toml"}).errors, HasSubstr("with no port"));
}

TEST(Service, TellsSystemdThatItIsReadyAliveAndStopping) {
  Site site;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = site.folder / "notify";
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ASSERT_EQ(bind(manager, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  const auto hears = [&](std::string_view wanted) {
    std::array<char, 100> message{};
    return eventually([&] {
      const ssize_t length = recv(manager, message.data(), message.size(), MSG_DONTWAIT);
      return length > 0 && std::string_view(message.data(), length) == wanted;
    });
  };
  Server& daemon = site.start({"NOTIFY_SOCKET=" + path, "WATCHDOG_USEC=1000000"});
  EXPECT_TRUE(hears("READY=1") && hears("WATCHDOG=1") && hears("WATCHDOG=1"));
  daemon.signal(SIGTERM);
  EXPECT_TRUE(hears("STOPPING=1"));
  EXPECT_EQ(daemon.wait(), 0);
  close(manager);
}

TEST(Service, ReloadsThresholdsAndRefusesABadFile) {
  Site site;
  Server& daemon = site.start();
  ASSERT_TRUE(site.feed(0, flood_bin));
  site.configure("alerts.min_rate = 1e9\nstate.history = '1d'");
  daemon.signal(SIGHUP);
  ASSERT_TRUE(daemon.says("reloaded"));
  EXPECT_THAT(daemon.errors(), HasSubstr("changes to [state] take a restart"));

  site.configure("alerts.min_rat = 0");
  daemon.signal(SIGHUP);
  ASSERT_TRUE(daemon.says("did you mean 'alerts.min_rate'?"));
  EXPECT_EQ(daemon.metric("lacuna_config_reload_failed"), 1);
  ASSERT_TRUE(site.feed(flood_bin, mid_flood));
  EXPECT_EQ(daemon.metric("lacuna_incidents_active"), 0);
  EXPECT_EQ(daemon.metric(R"(lacuna_window_bins{measure="value"})"), mid_flood);
}

TEST(Service, IsPrimedFromATrace) {
  Site site;
  std::vector<std::string> arguments = site.arguments();
  arguments.insert(arguments.end(),
                   {"--prime", site.folder.write("trace.csv", flood_trace(0, flood_bin - 1))});
  EXPECT_EQ(Server(arguments).stop(), 0);
  site.start();
  ASSERT_TRUE(site.feed(flood_bin - 1, flood_bin));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_window_bins{measure="value"})"), flood_bin);
  EXPECT_EQ(site.daemon->metric(R"(lacuna_model_warming_up{measure="value"})"), 0);
}

TEST(State, AnOpenIncidentDoesNotFireAgainAfterAKill) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  site.start();
  EXPECT_EQ(site.daemon->metric("lacuna_incidents_active"), 1);
  ASSERT_TRUE(site.feed(mid_flood, flood_trace_bins));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_incidents_total{kind="surge"})"), 0);
  ASSERT_EQ(site.incidents().size(), 1U);
  EXPECT_EQ(site.incidents().at(0).at("end"), "2024-01-03T01:00:00Z");
}

// Each body closes one bin and opens the next. The sender repeats only the open one, so a closed bin that a
// kill lost would be a gap.
TEST(State, AHundredKillsAtRandomMomentsChangeNothing) {
  constexpr int first_killed_bin = flood_bin - 100;
  Site steady;
  steady.start();
  ASSERT_TRUE(steady.feed(0, flood_trace_bins));

  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, first_killed_bin));
  std::mt19937_64 random(seed());
  int next = first_killed_bin;
  for (int kill = 0; kill < 100; ++kill) {
    const std::chrono::microseconds moment(random() % 30'000);
    site.daemon.reset();
    if (kill % 4 == 0) {  // while it restores
      const Process starting(lacuna_command(site.arguments()));
      std::this_thread::sleep_for(2 * moment);
      continue;
    }
    const Server& daemon = site.start();
    const std::jthread killer([&] {
      std::this_thread::sleep_for(moment);
      daemon.signal(SIGKILL);
    });
    for (const int end = next + 3;
         next < end && daemon.post("/api/v1/measurements", flood_trace(next - 1, next + 1)).status == 200;)
      ++next;
  }
  site.start();
  ASSERT_TRUE(site.feed(next - 1, flood_trace_bins));
  EXPECT_EQ(site.measured_bins(), std::size_t{flood_trace_bins});
  EXPECT_EQ(site.incidents(), steady.incidents());
  EXPECT_EQ(site.json("/api/v1/matrix"), steady.json("/api/v1/matrix"));
}

TEST(State, AnOpenBinGoesOnAfterAKillAndAfterAStop) {
  Site site;
  std::string config = read_file(site.folder / "lacuna.toml");
  site.folder.write("lacuna.toml", config.replace(config.find("'0s'"), 4, "'1h'"));
  const auto post = [&](const char* row) {
    EXPECT_THAT(site.daemon->post("/api/v1/measurements", row).body, HasSubstr(R"("accepted":1,"late":0)"));
  };
  site.start();
  post("2024-01-01T00:00:00Z,a,b,1\n");
  site.start();
  post("2024-01-01T00:01:00Z,a,b,2\n");
  EXPECT_EQ(site.daemon->stop(), 0);
  site.start();
  post("2024-01-01T00:02:00Z,a,b,9\n");
  post("2024-01-01T02:00:00Z,a,b,5\n");
  ASSERT_TRUE(site.daemon->reaches("lacuna_bins_total", 1));
  EXPECT_EQ(site.json("/api/v1/matrix").at("pairs").at(0).at("observed"), 4);
}

TEST(State, KeepsTemplatesAndSamplingRatesThroughAKill) {
  const std::uint16_t port = free_port();
  Site site(
      fmt::format("listen.flows = ['127.0.0.1:{}']\n[[node]]\nname = 'all'\nprefixes = '10.0.0.0/8'", port));
  site.start();
  send_datagram(port, Message(10).options(300, 1, {{{149, 0}, {34, 100}}}).define(256, flow_of(1)).bytes());
  ASSERT_TRUE(site.daemon->reaches("lacuna_flow_datagrams_total", 1));
  std::this_thread::sleep_for(2s);  // the documented age from which they are kept

  site.start();
  send_datagram(port, Message(10, {.sequence = 1}).data(256, {flow_of(700)}).bytes());
  ASSERT_TRUE(site.daemon->reaches("lacuna_flow_records_total", 1));
  EXPECT_EQ(site.json("/api/v1/exporters").at("exporters").at(0).at("bytes"), 70'000);
}

TEST(State, ANewNodeKeepsTheOtherPairsHistory) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, flood_bin - 1));
  EXPECT_EQ(site.daemon->stop(), 0);
  site.start().post("/api/v1/measurements",
                    flood_trace(flood_bin - 1, flood_bin) + "2024-01-02T23:55:00Z,0,a,5\n");
  ASSERT_TRUE(site.feed(flood_bin, mid_flood));
  EXPECT_EQ(site.measured_bins(), std::size_t{mid_flood});
  EXPECT_NEAR(site.incidents().at(0).at("expected").to_number<double>(), 2000, 200);
}

TEST(State, IsLearntAgainFromTheWindowWhenTheModelsSettingsChange) {
  Site site("model.rank = 2");
  site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 30));
  site.configure("model.rank = 3");
  EXPECT_TRUE(site.start().says("learnt again from the stored window"));
  ASSERT_TRUE(site.feed(flood_bin + 30, flood_bin + 31));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_window_bins{measure="value"})"), flood_bin + 31);
  EXPECT_EQ(site.incidents().size(), 1U);
}

TEST(State, AnotherBinWidthEndsOpenIncidentsAndStartsTheModelAnew) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  site.configure("", "1m");
  EXPECT_TRUE(site.start().says("lacuna.db.bin-5m"));
  EXPECT_FALSE(site.incidents().at(0).at("end").is_null());
  ASSERT_TRUE(site.feed(mid_flood, mid_flood + 1));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_model_warming_up{measure="value"})"), 1);
}

// The file is what the first release stored, and is never made again: 12 bins of two pairs, a flood that is
// still open, and a maintenance window.
TEST(State, OpensFormatOne) {
  Site site;
  site.folder.write("state/lacuna.db", read_file(source_file("tests/cli/state-format-1.db")));
  site.start();
  EXPECT_EQ(site.measured_bins(), 12U);
  EXPECT_EQ(site.incidents().at(0).at("fired"), "2024-01-01T00:50:00Z");
  EXPECT_EQ(site.json("/api/v1/maintenance").at("windows").at(0).at("comment"), "line card");
  ASSERT_TRUE(site.feed(12, 13));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_window_bins{measure="value"})"), 13);
}

TEST(State, RefusesASecondDaemon) {
  Site site;
  site.start();
  const Outcome second = lacuna(site.arguments());
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.errors, HasSubstr("another Lacuna is using the state directory"));
}

TEST(Faults, AFullDiskDelaysSavingAndNothingElse) {
  Site site;
  Server& daemon = site.start();
  ASSERT_TRUE(site.feed(0, 500));
  const auto limit_files_to = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(daemon.id(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  limit_files_to(4096);
  ASSERT_TRUE(site.feed(500, mid_flood));
  EXPECT_EQ(daemon.metric("lacuna_state_unsaved_bins"), mid_flood - 500);
  EXPECT_EQ(site.incidents().size(), 1U);
  EXPECT_THAT(daemon.errors(), HasSubstr("cannot save the state"));

  limit_files_to(RLIM_INFINITY);
  ASSERT_TRUE(daemon.says("being saved again"));
  site.start();
  EXPECT_EQ(site.measured_bins(), std::size_t{mid_flood});
  EXPECT_EQ(site.daemon->metric("lacuna_incidents_active"), 1);
}

TEST(Faults, AReadOnlyStateDirectoryIsReadAndLeftAloneUntilItCanBeWritten) {
  namespace fs = std::filesystem;
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, flood_bin));
  site.daemon.reset();
  const std::string before = read_file(site.folder / "state/lacuna.db-wal");
  fs::permissions(site.folder / "state", fs::perms::owner_read | fs::perms::owner_exec);
  // Root would write regardless, unless it gives up the right to.
  std::vector<std::string> wrapper;
  if (geteuid() == 0) wrapper = {"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"};

  EXPECT_TRUE(site.start({}, wrapper).says("cannot write to the state directory"));
  EXPECT_TRUE(site.feed(flood_bin, mid_flood));
  EXPECT_EQ(site.daemon->metric("lacuna_state_durable"), 0);
  EXPECT_EQ(site.daemon->metric("lacuna_incidents_active"), 1);
  EXPECT_EQ(site.measured_bins(), std::size_t{mid_flood});
  EXPECT_EQ(read_file(site.folder / "state/lacuna.db-wal"), before);

  fs::permissions(site.folder / "state", fs::perms::owner_all);
  ASSERT_TRUE(site.daemon->reaches("lacuna_state_durable", 1));
  site.start();
  EXPECT_EQ(site.measured_bins(), std::size_t{mid_flood});
}

TEST(Faults, AnOpenIncidentOutlivesDamageToItsRowOrToTheRecords) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  ASSERT_EQ(site.daemon->stop(), 0);
  const std::string sound = read_file(site.folder / "state/lacuna.db");
  constexpr std::size_t page_bytes = 4096;
  for (const char* content : {R"("fired":)", "tracking\x28\xb5"}) {
    std::string damaged = sound;
    for (std::size_t at = 0; (at = sound.find(content, at + 1)) != std::string::npos;)
      damaged.replace(at / page_bytes * page_bytes, 8, "garbage!");
    site.daemon.reset();
    std::filesystem::remove_all(site.folder / "state");
    site.folder.write("state/lacuna.db", damaged);
    EXPECT_EQ(site.start().metric("lacuna_state_files_set_aside_total"), 1) << content;
    ASSERT_TRUE(site.feed(mid_flood, flood_bin + 30));
    EXPECT_EQ(site.measured_bins(), flood_bin + 30U);
    ASSERT_EQ(site.incidents().size(), 1U) << content;
    EXPECT_EQ(site.incidents().at(0).at("fired"), "2024-01-03T00:00:00Z");
    EXPECT_EQ(site.incidents().at(0).at("end"), "2024-01-03T01:00:00Z");
  }
}

}  // namespace
}  // namespace lacuna::test
