// Floods on single addresses, from the exporter's packets to incidents.
#include <fmt/core.h>

#include <random>

#include "ingest/flows/protection.hpp"
#include "tests/pipeline/flow_site.hpp"
#include "tests/support/support.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// The node b takes 1 GB/s on 100 addresses, a fifth of it on 10.1.0.1.
class AddressFloods : public testing::Test {
 protected:
  struct Attack {
    std::string address;
    double bytes_per_second = 0;
    double packet_bytes = 1400;
  };

  void protect(FlowRates limits = {}, const char* prefix = "10.1.0.0/16") {
    flows::Options options = lettered_nodes();
    options.protection = std::make_shared<const flows::Protection>(std::vector<flows::ProtectedPrefixes>{
        {{wire::parse_prefix(prefix).value_or(wire::Prefix())}, limits}});
    site.collector.configure(options);
  }

  void run(int minutes, const std::vector<Attack>& attacks = {}) {
    site.run(now, now + minutes, [&](Timestamp from, Timestamp to) {
      std::vector<Elements> records;
      const auto add = [&](const Attack& load, int protocol, int source_port) {
        const double bytes = 10 * load.bytes_per_second * std::uniform_real_distribution(0.9, 1.1)(random);
        records.push_back(between(
            "10.0.0.1", load.address,
            {Element(1, std::llround(bytes), 8), Element(2, std::llround(bytes / load.packet_bytes), 8),
             Element(152, unix_ms(from), 8), Element(153, unix_ms(to), 8), Element(4, protocol, 1),
             Element(7, source_port, 2), Element(11, 5000, 2)}));
      };
      for (int host = 1; host <= 100; ++host)
        add({fmt::format("10.1.{}.{}", host / 10, host), host == 1 ? 2e8 : 8e6}, 6, 443);
      for (const Attack& attack : attacks) add(attack, 17, 123);
      site.send(router, to, records);
    });
    now += minutes;
  }

  std::vector<std::string> victims() const {
    std::vector<std::string> addresses;
    for (const Incident& incident : site.incidents()) addresses.push_back(incident.address);
    return addresses;
  }

  std::mt19937_64 random{seed()};
  Site site;
  Router router;
  int now = 0;
};

TEST_F(AddressFloods, AreNamedWithTheirProtocolAndPortsAndASecondVictimToo) {
  protect();
  run(60);
  run(5, {{"10.1.7.77", 2e8}});
  run(5, {{"10.1.7.77", 2e8}, {"10.1.200.9", 1e8}});
  run(30);
  ASSERT_THAT(victims(), ElementsAre("10.1.7.77", "10.1.200.9"));
  const Incident first = site.incidents().at(0);
  EXPECT_EQ(first.kind, IncidentKind::flood);
  EXPECT_EQ(first.destination, "b");
  EXPECT_EQ(first.fired, minute(60));
  EXPECT_EQ(first.end, minute(70));
  EXPECT_NEAR(first.observed, 2.08e8, 2e7);
  for (const char* label : {"UDP", "123", "10.0.0.1"})
    EXPECT_THAT(first.talkers, Contains(Field(&Talker::label, testing::StrCaseEq(label))));
}

TEST_F(AddressFloods, OfSmallPacketsAreFoundInPackets) {
  protect();
  run(60);
  run(5, {{"10.1.7.77", 1e7, 60}});
  ASSERT_THAT(victims(), ElementsAre("10.1.7.77"));
  EXPECT_EQ(site.incidents().at(0).measure, Measure::packets);
}

TEST_F(AddressFloods, ThatAreSpreadOverASubnetAreOne) {
  protect();
  run(60);
  std::vector<Attack> carpet;
  for (int host = 1; host <= 200; ++host) carpet.push_back({fmt::format("10.1.200.{}", host), 1.5e6});
  run(5, carpet);
  EXPECT_THAT(victims(), ElementsAre("10.1.200.0/24"));
}

TEST_F(AddressFloods, AGivenLimitHoldsFromTheStartButNotForAnAddressThatIsAlwaysBusy) {
  protect({2e7, 0});
  run(10);
  run(5, {{"10.1.7.77", 2e7}, {"10.1.7.78", 5e6}});
  EXPECT_THAT(victims(), ElementsAre("10.1.7.77"));
}

TEST_F(AddressFloods, OutsideTheProtectedPrefixesRaiseNothing) {
  protect({}, "10.1.0.0/22");
  run(60);
  run(5, {{"10.1.7.77", 1e8}});
  EXPECT_THAT(victims(), IsEmpty());
}

TEST_F(AddressFloods, ThatSwampTheirNodeAreStillOneIncidentEach) {
  protect();
  run(60);
  run(5, {{"10.1.7.77", 1e10}, {"10.1.0.1", 1e10}});
  run(30);
  EXPECT_THAT(victims(), UnorderedElementsAre("10.1.7.77", "10.1.0.1"));
}

TEST_F(AddressFloods, AreFoundWhileTheirBinIsOpen) {
  protect();
  run(60);
  pipeline::Engine engine({{1min}, {.threads = 1}, {}});
  for (const ClosedBin& bin : site.bins) engine.add(bin);
  site.send(router, minute(60) + 20s,
            {between("10.0.0.1", "10.1.7.77",
                     {Element(1, 6'000'000'000, 8), Element(2, 5'000'000, 8),
                      Element(152, unix_ms(minute(60)), 8), Element(153, unix_ms(minute(60) + 20s), 8)})});
  const std::vector<IncidentEvent> events = engine.scan_open_bin(
      site.coverage.resolve(with_talkers(std::move(site.collector.open_bins().back()), 1min)),
      minute(60) + 20s);
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(events[0].incident.address, "10.1.7.77");
}

}  // namespace
}  // namespace lacuna::test
