// Command hooks, and the shipped one against a real gobgpd.
#include <gmock/gmock.h>

#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string script(const ScratchFolder& folder, const std::string& name, const std::string& text) {
  const std::filesystem::path path = folder.write(name, "#!/bin/sh\n" + text);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

TEST(Hook, RunsAtTheStartAndEndOfIncidentsWithItsLabels) {
  const ScratchFolder folder;
  const std::string record = script(folder, "record", R"({ echo "$LACUNA_STATUS $2"; cat; } >>"$1")");
  Site site(fmt::format(R"(
    policy = [{{destination = 'b', labels = {{act = 'yes'}}}}]
    notify.command = [{{run = ['{0}', '{1}/ours', '$(false); *'], labels = {{act = 'yes'}}}},
                      {{run = ['{0}', '{1}/others'], labels = {{act = 'no'}}}},
                      {{run = ['{0}', '{1}/dry'], dry_run = true}}])",
                        record, folder.path().string()));
  const auto lines = [&] { return lines_of(read_file(folder / "ours")); };
  folder.write("ours", "");
  site.start();
  ASSERT_TRUE(site.feed(0, flood_bin + 4));
  ASSERT_TRUE(eventually([&] { return lines().size() == 2; }));
  ASSERT_EQ(site.daemon->stop(), 0);
  site.start();
  ASSERT_TRUE(site.feed(flood_bin + 4, flood_trace_bins));
  ASSERT_TRUE(eventually([&] { return lines().size() == 4; }));
  EXPECT_EQ(lines()[0], "firing $(false); *");
  EXPECT_TRUE(boost::json::parse(lines()[1]).at("end").is_null());
  EXPECT_EQ(lines()[2], "resolved $(false); *");
  EXPECT_EQ(boost::json::parse(lines()[3]), site.incidents().at(0));
  EXPECT_TRUE(site.daemon->says("dry run: would run"));
  EXPECT_FALSE(std::filesystem::exists(folder / "others"));
  EXPECT_FALSE(std::filesystem::exists(folder / "dry"));
}

TEST(Hook, ThatHangsIsKilledAndHoldsNothingUp) {
  const ScratchFolder folder;
  Site site(fmt::format("notify.command = [{{run = ['{}'], timeout = '200ms'}}]",
                        script(folder, "hang", "sleep 1000")));
  site.start();
  ASSERT_TRUE(site.feed(0, flood_trace_bins));
  EXPECT_TRUE(site.daemon->says("it ran for longer than"));
  EXPECT_EQ(site.daemon->stop(), 0);
}

// Twenty minutes of flows to two addresses. In minutes 10 and 11 one of them gets 1 Gbit/s more.
std::string flow_log(int first_minute, int end_minute, const std::string& victim) {
  std::string text = "ts,sa,da,ibyt,ipkt\n";
  for (int minute = first_minute; minute < end_minute; ++minute) {
    const int time = 1'704'067'230 + 60 * minute;
    text += fmt::format(
        "{0},198.51.100.1,203.0.113.1,6000000,6000\n{0},2001:db8:1::1,2001:db8::1,6000000,6000\n", time);
    if (minute == 10 || minute == 11)
      text += fmt::format("{},{},{},7500000000,7500000\n", time, victim, victim);
  }
  return text;
}

TEST(Hook, TheShippedOneAnnouncesAndWithdrawsABlackHole) {
  auto programs = find_peers({"gobgpd", "gobgp"});
  if (programs.empty()) return;
  const ScratchFolder folder;
  const std::string port = std::to_string(free_port());
  const Peer gobgpd(
      {programs["gobgpd"], "--pprof-disable", "--api-hosts", "127.0.0.1:" + port, "-f",
       folder.write("gobgpd.toml", "[global.config]\nas = 64512\nrouter-id = '192.0.2.254'\nport = -1\n")});
  const auto routes = [&](const char* family) {
    return run({programs["gobgp"], "--host", "127.0.0.1", "--port", port, "global", "rib", "-a", family});
  };
  ASSERT_TRUE(eventually([&] { return routes("ipv4").status == 0; }));

  for (const auto& each : {std::pair{"ipv4", "203.0.113.77"}, {"ipv6", "2001:db8::77"}}) {
    const auto table = [&] { return routes(each.first).output; };
    Site site(fmt::format(R"(
      node = [{{name = 'customer', prefixes = ['203.0.113.0/24', '2001:db8::/48']}}]
      protect = [{{prefixes = ['203.0.113.0/24', '2001:db8::/48'], max_rate = '100 Mbit/s'}}]
      notify.command = [{{run = ['{}', '--gobgp', '{}', '--port', '{}']}}])",
                          source_file("deploy/hooks/black_hole.py").string(), programs["gobgp"], port),
              "1m");
    const Server& daemon = site.start();
    const Reply reply = daemon.post("/api/v1/measurements", flow_log(0, 15, each.second));
    ASSERT_EQ(reply.status, 200) << reply.body;
    ASSERT_TRUE(eventually([&] { return table().find(each.second) != std::string::npos; }))
        << daemon.errors();
    EXPECT_THAT(table(), HasSubstr("blackhole"));
    ASSERT_EQ(daemon.post("/api/v1/measurements", flow_log(15, 40, each.second)).status, 200);
    EXPECT_TRUE(eventually([&] { return table().find("not in table") != std::string::npos; })) << table();
    EXPECT_THAT(daemon.errors(), Not(HasSubstr("cannot notify")));
  }
}

}  // namespace
}  // namespace lacuna::test
