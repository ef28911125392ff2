// What an operator tells one analyser, every analyser does.
#include <gmock/gmock.h>

#include "tests/cluster/one_broker.hpp"

namespace lacuna::test {
namespace {

TEST_F(OneBroker, VerdictsAndMaintenanceReachEveryAnalyserEvenOneThatWasDown) {
  Site second;
  for (const auto& [site, role] :
       {std::pair{&edge, "edge"}, {&analyser, "analyser"}, {&second, "analyser"}}) {
    site->configure(fmt::format(
        "cluster = {{role = '{}', name = '{}', patience = '0s', brokers = 'nats://127.0.0.1:{}'}}", role,
        site == &second ? "east" : "west", port));
    site->start();
  }
  ASSERT_EQ(edge.daemon->post("/api/v1/measurements", flood_trace(0, flood_bin + 4)).status, 200);
  for (const Site* site : {&analyser, &second})
    ASSERT_TRUE(site->daemon->reaches("lacuna_incidents_active", 1));
  const std::string path = "/api/v1/incidents/1";
  const auto windows = [](const Site& site) {
    return site.json("/api/v1/maintenance").at("windows").as_array();
  };

  ASSERT_EQ(second.daemon->post(path + "/acknowledge", "").status, 200);
  EXPECT_TRUE(eventually([&] { return analyser.json(path).as_object().contains("acknowledged"); }));

  ASSERT_EQ(second.daemon->stop(), 0);
  ASSERT_EQ(analyser.daemon->post(path + "/notes", R"({"text": "a migration"})").status, 200);
  ASSERT_EQ(analyser.daemon->post(path + "/accept", "").status, 200);
  ASSERT_EQ(
      analyser.daemon->post("/api/v1/maintenance", R"({"node": "c", "from": "2999-01-01", "duration": "1h"})")
          .status,
      201);
  second.start();
  ASSERT_TRUE(eventually([&] { return windows(second) == windows(analyser); })) << second.daemon->errors();
  EXPECT_FALSE(second.json(path).at("end").is_null());
  EXPECT_EQ(second.json(path).at("notes"), analyser.json(path).at("notes"));
  EXPECT_EQ(analyser.json(path).at("notes").as_array().size(), 1U);

  broker.reset();
  ASSERT_EQ(request(second.daemon->port(), "DELETE", "/api/v1/maintenance/1").status, 200);
  EXPECT_TRUE(second.daemon->reaches("lacuna_cluster_unshared_commands", 1));
  start_broker();
  EXPECT_TRUE(eventually([&] { return windows(analyser).empty(); })) << second.daemon->errors();
}

}  // namespace
}  // namespace lacuna::test
