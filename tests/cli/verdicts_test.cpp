// An operator's answers to incidents, and what is kept of old ones.
#include <gmock/gmock.h>
#include <boost/json/serialize.hpp>

#include "tests/cli/mock_server.hpp"
#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;

constexpr int mid_flood = flood_bin + 4;

TEST(Verdicts, OutliveACrashAndCanBeUndone) {
  Site site;
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  const std::string path = "/api/v1/incidents/1";
  EXPECT_EQ(site.daemon->post(path + "/acknowledge", "").status, 200);
  EXPECT_EQ(site.daemon->post(path + "/notes", R"({"text": "a \"backup\"\n<b>"})").status, 200);
  for (const std::string& bad :
       {std::string("{}"), std::string(R"({"text": ""})"), R"({"text": ")" + std::string(2001, 'x') + "\"}"})
    EXPECT_EQ(site.daemon->post(path + "/notes", bad).status, 400);
  EXPECT_EQ(site.daemon->post("/api/v1/incidents/2/acknowledge", "").status, 404);

  site.start();
  ASSERT_TRUE(site.feed(mid_flood, mid_flood + 2));
  EXPECT_EQ(site.json(path).at("notes").as_array().size(), 1U);
  EXPECT_EQ(site.json(path).at("notes").at(0).at("text"), "a \"backup\"\n<b>");
  EXPECT_THAT(site.daemon->get("/metrics").body, testing::ContainsRegex("incident_acknowledged.[^\n]*. 1\n"));
  EXPECT_EQ(request(site.daemon->port(), "DELETE", path + "/acknowledge").status, 200);
  EXPECT_FALSE(site.json(path).as_object().contains("acknowledged"));

  ASSERT_TRUE(site.feed(mid_flood + 2, flood_trace_bins));
  EXPECT_EQ(site.daemon->post(path + "/false-alarm", "").status, 200) << "also after its end";
  site.start();
  const auto floods_again = [&](int bin) {
    std::string body = flood_trace(bin, bin + 1);
    body.insert(body.find('\n', body.find(",a,b,")), "0");
    EXPECT_EQ(site.daemon->post("/api/v1/measurements", body).status, 200);
    EXPECT_TRUE(site.feed(bin + 1, bin + 100));
    return site.incidents().size() > 1;
  };
  EXPECT_FALSE(floods_again(flood_trace_bins));
  EXPECT_EQ(site.daemon->metric(R"(lacuna_alarms_suppressed_total{reason="false_alarm"})"), 1);
  EXPECT_EQ(request(site.daemon->port(), "DELETE", path + "/false-alarm").status, 200);
  EXPECT_TRUE(floods_again(flood_trace_bins + 100));
}

TEST(Labels, ReachTheMetricsReceiversAndFiltersAndAreReloaded) {
  const MockServer receiver([](const std::string&) { return MockServer::Answer(); });
  const auto configuration = [&](const char* team) {
    return fmt::format(
        "notify = {{webhook = [{{url = '{0}/hook'}}], alertmanager = [{{url = '{0}'}}]}}\n"
        "policy = [{{destination = 'b', labels = {{team = '{1}'}}}}]",
        receiver.url(), team);
  };
  Site site(configuration("noc"));
  site.start();
  ASSERT_TRUE(site.feed(0, mid_flood));
  EXPECT_THAT(site.daemon->get("/metrics").body, HasSubstr(R"(team="noc")"));
  for (const char* start : {"POST /hook", "POST /api/v2/alerts"}) {
    EXPECT_TRUE(eventually([&] {
      return std::ranges::any_of(receiver.requests(), [&](const std::string& request) {
        return request.starts_with(start) && request.find(R"("team":"noc")") != std::string::npos;
      });
    })) << start;
  }
  const auto count = [&](const std::string& query) {
    return site.json("/api/v1/incidents?" + query).at("incidents").as_array().size();
  };
  for (const char* fitting : {"node=a", "node=b", "origin=a&destination=b", "measure=value", "kind=surge",
                              "severity=critical", "label=team", "label=team%3Dnoc", "false_alarm=false"})
    EXPECT_EQ(count(fitting), 1U) << fitting;
  for (const char* other : {"node=c", "destination=a", "origin=b", "measure=bytes", "severity=warning",
                            "label=team:peering", "label=tier", "address=192.0.2.1"})
    EXPECT_EQ(count(other), 0U) << other;
  EXPECT_EQ(site.daemon->get("/api/v1/incidents?severity=grave").status, 400);

  site.configure(configuration("peering"));
  site.daemon->signal(SIGHUP);
  ASSERT_TRUE(site.daemon->says("reloaded the configuration"));
  ASSERT_TRUE(site.feed(mid_flood, mid_flood + 1));
  EXPECT_EQ(count("label=team:peering"), 1U);
}

TEST(Evidence, OutlivesTheHistory) {
  Site site("state.history = '1d'\nwindow.length = '1d'");
  site.start();
  ASSERT_TRUE(site.feed(0, flood_trace_bins));
  const boost::json::value fresh = site.json("/api/v1/incidents/1/series");
  EXPECT_EQ(fresh.at("time").as_array().size(), 48U + 12 + 48);
  EXPECT_NEAR(fresh.at("observed").at(48).to_number<double>(), 40'000, 2000);
  ASSERT_TRUE(site.feed(flood_trace_bins, flood_trace_bins + 600));
  site.start();
  ASSERT_GT(site.json("/api/v1/status").at("first").as_string(),
            fresh.at("time").as_array().back().as_string());
  EXPECT_EQ(site.json("/api/v1/incidents/1/series"), fresh);
}

}  // namespace
}  // namespace lacuna::test
