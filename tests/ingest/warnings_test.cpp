#include "ingest/flows/warnings.hpp"

#include <gmock/gmock.h>

#include "ingest/flows/collector.hpp"
#include "ingest/mapping/mapping.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class FlowWarnings : public testing::Test {
 protected:
  // The origin is found by the exporter, and the destination by the next hop.
  static flows::Options points_of_presence() {
    mapping::Rules rules;
    rules.exporters[ip("192.0.2.1")] = rules.node_named("a");
    rules.next_hops.push_back({{ip("192.0.2.2")}, rules.node_named("b")});
    return {.mapping = std::make_shared<const mapping::Mapping>(std::move(rules))};
  }

  std::vector<std::string> after(std::size_t count, const char* exporter, const char* next_hop,
                                 const wire::Flow& like = {ip("10.0.0.1"), ip("10.1.0.1"), {}, 100, 1}) {
    wire::LoggedFlow logged{ip(exporter), new_year, like};
    logged.flow.next_hop = ip(next_hop);
    logged.flow.first = logged.flow.last = new_year;
    for (; count > 0; --count) collector.read(logged);
    return warnings.review(collector.health());
  }

  flows::Collector collector{{}, points_of_presence(), flows::Mode::hindsight};
  flows::Warnings warnings{10};
};

TEST_F(FlowWarnings, NameTheFieldsThatTheRulesLackOnce) {
  EXPECT_THAT(after(9, "::", "::"), IsEmpty());
  EXPECT_THAT(after(1, "::", "::"),
              ElementsAre(AllOf(HasSubstr("100% of the traffic"), HasSubstr("no next hop"),
                                HasSubstr("no router address"))));
  EXPECT_THAT(after(10, "::", "::"), IsEmpty());
  EXPECT_EQ(collector.health().bytes.unmapped, 2000);
}

TEST_F(FlowWarnings, TellOfOneEndThatCanNeverMatch) {
  EXPECT_THAT(after(10, "192.0.2.1", "192.0.2.99"), IsEmpty()) << "a next hop outside every node";
  EXPECT_THAT(after(30, "192.0.2.1", "::"), ElementsAre(AllOf(HasSubstr("75%"), HasSubstr("no next hop"),
                                                              testing::Not(HasSubstr("router")))));
}

TEST_F(FlowWarnings, TellOfRulesThatStopFittingAfterALongTime) {
  EXPECT_THAT(after(200'000, "192.0.2.1", "192.0.2.2"), IsEmpty());
  EXPECT_THAT(after(100'000, "192.0.2.8", "192.0.2.9"), ElementsAre(HasSubstr("no [[node]] has a rule")));
}

TEST_F(FlowWarnings, TellOfRecordsThatLackAFieldOrCannotBeTrue) {
  EXPECT_THAT(after(10, "192.0.2.1", "192.0.2.2", {.packets = 1}),
              ElementsAre(HasSubstr("10 of 10 records from the exporter \"192.0.2.1\" have no IP addresses"),
                          HasSubstr("count no bytes")));
  EXPECT_THAT(after(1, "192.0.2.1", "192.0.2.2", {.bytes = 1U << 30U, .packets = 1}),
              ElementsAre(HasSubstr("no traffic could give")));
}

}  // namespace
}  // namespace lacuna::test
