// Slow links, and a broker that forgets.
#include <gmock/gmock.h>

#include <random>

#include "tests/cluster/one_broker.hpp"
#include "tests/support/slow_link.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

TEST_F(OneBroker, ALargeBinCrossesSlowLinksAtTheFirstAttempt) {
  constexpr int nodes = 125;
  std::mt19937_64 random(seed());
  std::string body;
  for (int pair = 0; pair < nodes * nodes; ++pair)
    body += fmt::format("{},n{},n{},{}\n", first_second, pair / nodes, pair % nodes,
                        1 + std::generate_canonical<double, 53>(random));
  const SlowLink link(port, 256'000 / 8, 300ms);
  join(edge, "edge", link.port());
  join(analyser, "analyser", link.port());
  ASSERT_EQ(edge.daemon->post("/api/v1/measurements", "time,origin,destination,value\n" + body).status, 200);
  ASSERT_TRUE(has_analysed(analyser, 1)) << edge.daemon->errors() << analyser.daemon->errors();
  EXPECT_EQ(analyser.daemon->metric(R"(lacuna_cluster_messages_total{outcome="taken"})"), 2)
      << "it is over 128 KiB";
  EXPECT_EQ(stored_cells(analyser).size(), std::size_t{nodes} * nodes);
  EXPECT_THAT(edge.daemon->errors() + analyser.daemon->errors(), Not(HasSubstr("will keep trying")));
}

// The stream has had 17 bins. lose_messages() takes it back to the first two, as a loss of power may.
class ForgetfulBroker : public OneBroker {
 protected:
  void SetUp() override {
    OneBroker::SetUp();
    if (!broker) return;
    join(edge, "edge", port);
    publish(edge, 0, 2);
    broker->signal(SIGINT);
    broker->wait();
    std::filesystem::copy(folder / "broker", folder / "synced", std::filesystem::copy_options::recursive);
    start_broker();
    publish(edge, 2, 17);
  }

  void lose_messages() {
    broker.reset();
    std::filesystem::remove_all(folder / "broker");
    std::filesystem::rename(folder / "synced", folder / "broker");
    start_broker();
  }

  static void publish(const Site& site, int first_minute, int end_minute) {
    std::string body = "time,origin,destination,value\n";
    for (int minute = first_minute; minute < end_minute; ++minute)
      body += fmt::format("{},a,b,1\n", first_second + 60 * minute);
    const char* published = "lacuna_cluster_published_bins_total";
    const double before = site.daemon->metric(published).value_or(0);
    ASSERT_EQ(site.daemon->post("/api/v1/measurements", body).status, 200);
    ASSERT_TRUE(site.daemon->reaches(published, before + end_minute - first_minute));
  }

  // With no spool, it can only use the lost positions for new bins.
  void lose_messages_and_publish_others(int end_minute) {
    edge.daemon.reset();
    lose_messages();
    Site successor;
    join(successor, "edge", port);
    publish(successor, 17, end_minute);
  }
};

TEST_F(ForgetfulBroker, AnAnalyserThatIsAheadOfTheStreamMissesNothing) {
  join(analyser, "analyser", port);
  ASSERT_TRUE(has_analysed(analyser, 17));
  lose_messages_and_publish_others(20);
  ASSERT_TRUE(has_analysed(analyser, 20)) << analyser.daemon->errors();
  EXPECT_TRUE(eventually([&] { return analyser.measured_bins() == 20U; })) << analyser.measured_bins();
  EXPECT_THAT(analyser.daemon->errors(), HasSubstr("the stream has lost messages"));
}

TEST_F(ForgetfulBroker, AnAnalyserWhosePositionWasUsedAgainMissesNothing) {
  join(analyser, "analyser", port);
  ASSERT_TRUE(has_analysed(analyser, 17));
  EXPECT_THAT(analyser.start().errors(), Not(HasSubstr("the stream has lost messages")));
  analyser.daemon.reset();
  lose_messages_and_publish_others(40);
  EXPECT_TRUE(analyser.start().says("the stream has lost messages"));
  ASSERT_TRUE(has_analysed(analyser, 40)) << analyser.daemon->errors();
  EXPECT_TRUE(eventually([&] { return analyser.measured_bins() == 40U; })) << analyser.measured_bins();
}

TEST_F(ForgetfulBroker, AnEdgePublishesAgainWhatWasLost) {
  EXPECT_THAT(edge.daemon->errors(), Not(HasSubstr("published again")));
  lose_messages();
  publish(edge, 17, 18);
  join(analyser, "analyser", port);
  ASSERT_TRUE(has_analysed(analyser, 18)) << edge.daemon->errors();
  EXPECT_TRUE(eventually([&] { return analyser.measured_bins() == 18U; })) << analyser.measured_bins();
}

TEST_F(OneBroker, TheSpoolsAgeShowsAnEdgeThatConnectsButCannotPublish) {
  broker.reset();
  start_broker({"--config", folder.write("nats.conf",
                                         "no_auth_user: all\nauthorization { users: [{user: all, password: "
                                         "none, permissions: {publish: {deny: 'lacuna.>'}}}] }")});
  join(edge, "edge", port);
  ASSERT_TRUE(edge.daemon->reaches("lacuna_cluster_connected", 1));
  EXPECT_EQ(edge.daemon->metric("lacuna_cluster_spool_age_seconds"), 0);
  const Timestamp hour_ago = std::chrono::floor<std::chrono::minutes>(std::chrono::system_clock::now()) - 1h;
  edge.daemon->post("/api/v1/measurements", format_time(hour_ago) + ",a,b,1\n");
  ASSERT_TRUE(edge.daemon->reaches("lacuna_cluster_spool_bins", 1));
  EXPECT_NEAR(edge.daemon->metric("lacuna_cluster_spool_age_seconds").value_or(0), 3600, 200);
}

}  // namespace
}  // namespace lacuna::test
