#include <gmock/gmock.h>

#include "config/config.hpp"
#include "core/error.hpp"
#include "ingest/flows/protection.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::config {
namespace {

daemon::Options parsed(std::string_view text) {
  return parse(test::seed_fuzzer("configuration", text), "lacuna.toml");
}

TEST(AlertKeys, RatesTakeUnits) {
  const daemon::Options options = parsed(R"(
    alerts = { min_rate = "8 kbit/s", min_packet_rate = "2 kpps" }
    policy = [{ node = "c*", min_rate = "100 Mbit/s", watch = true, labels = { team = "noc" } }, { min_rate = "1.5MB/s" }]
    protect = [{ prefixes = ["203.0.113.0/24"], max_rate = "2 Gbps" }, { prefixes = ["203.0.113.8/29"] }])");
  EXPECT_EQ(options.alerts.min_rate, 1000);
  EXPECT_EQ(options.alerts.min_packet_rate, 2000);
  EXPECT_EQ(options.alerts.policies,
            (std::vector<alerts::Policy>{
                {.node = "c*", .min_rate = 12.5e6, .watch = true, .labels = {{"team", "noc"}}},
                {.min_rate = 1.5e6}}));
  const flows::Protection& protection = *options.flows.protection;
  EXPECT_THAT(protection.limits_of(test::ip("203.0.113.1")), testing::Pointee(FlowRates{2.5e8, 0}));
  EXPECT_THAT(protection.limits_of(test::ip("203.0.113.9")), testing::Pointee(FlowRates{0, 0}));
  EXPECT_EQ(protection.limits_of(test::ip("203.0.114.1")), nullptr);
}

TEST(AlertKeys, MistakesAreNamed) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"policy = [{min_rate = '100 kpps'}]", "a rate in bits or bytes"},
      {"policy = [{min_packet_rate = '1 Gbit/s'}]", "a rate in packets"},
      {"policy = [{min_rate = '-1 Mbit/s'}]", "a rate in bits or bytes"},
      {"policy = [{sensitivity = 0}]", "0.1"},
      {"policy = [{origin = ''}]", "a name or a glob"},
      {"policy = [{labels = {severity = 'page'}}]", "is taken"},
      {"policy = [{labels = {'my team' = 'noc'}}]", "letters, digits and underscores"},
      {"protect = [{max_rate = '1 Gbit/s'}]", "prefixes"},
      {"protect = [{prefixes = ['203.0.113.0/33']}]", "a prefix"},
      {"protect = [{prefixes = ['203.0.113.0/24'], max_rate = 0}]", "above zero"},
      {"notify.command = [{run = ['/bin/echo hello']}]", "no shell is used"},
      {"window.timezone = 'Europe/Atlantis'", "a time zone"},
      {"mapping.pattern = [{description = '(open'}]", "cannot be used"},
      {"mapping.as_file = '/bin/echo'", "MaxMind"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parsed(each.first); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(each.second)))
        << each.first;
  }
}

}  // namespace
}  // namespace lacuna::config
