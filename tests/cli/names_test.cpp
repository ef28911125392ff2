// Interfaces and AS numbers by their names, and the configuration that a capture suggests.
#include <gmock/gmock.h>
#include <boost/json/serialize.hpp>

#include "tests/cli/mock_server.hpp"
#include "tests/cli/site.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Elements interface(std::uint32_t index, const char* name, const char* description) {
  return {Element(10, index), Element(82, std::string(name)).of_variable_length(),
          Element(83, std::string(description)).of_variable_length()};
}

// 1000 B/s from 10.0.0.1 on interface 1 to 200.0.0.1 on 2, and as much on the core link 3. The first grows a
// hundredfold in minute 30.
std::string named_capture() {
  std::vector<Frame> frames{export_frame(Message(10)
                                             .options(300, 1,
                                                      {interface(1, "xe-0/0/1", "Transit: Acme [100G]"),
                                                       interface(2, "xe-0/0/2", "CUST: Bob's \"Shop\""),
                                                       interface(3, "ae0", "core: to edge-2\n[[node]]")})
                                             .bytes())};
  for (std::uint32_t minute = 0; minute < 35; ++minute) {
    const Timestamp now = new_year + minute * 1min + 30s;
    const auto record = [](std::uint32_t input, std::uint64_t bytes) {
      return between("10.0.0.1", "200.0.0.1", {{1, bytes}, {2, bytes / 100}, {10, input}, {14, 2}, {34, 1}});
    };
    frames.push_back(
        export_frame(Message(10, {.sequence = 3 + 2 * minute, .time = now})
                         .flows(256, {record(1, minute < 30 ? 60'000 : 6'000'000), record(3, 60'000)})
                         .bytes(),
                     now));
  }
  return pcap(frames);
}

// By the MaxMind DB specification: one node, which gives 0.0.0.0/1 to AS 64500 and nothing else to any.
std::string as_database() {
  const auto text = [](const std::string& letters) {
    return (letters.size() < 29 ? big_endian(0x40 + letters.size(), 1)
                                : shorts({0x5d00 + letters.size() - 29})) +
           letters;
  };
  const auto short_number = [](std::uint64_t value) { return "\xa2" + shorts({value}); };
  const auto number = [](std::uint64_t value) { return "\xc4" + words({value}); };
  return big_endian(1 + 16, 3) + big_endian(1, 3) + std::string(16, '\0') + "\xe2" +
         text("autonomous_system_number") + number(64'500) + text("autonomous_system_organization") +
         text("Example Net") + "\xab\xcd\xefMaxMind.com\xe9" + text("node_count") + number(1) +
         text("record_size") + short_number(24) + text("ip_version") + short_number(4) +
         text("database_type") + text("ASN") + text("languages") + shorts({4}) +
         text("binary_format_major_version") + short_number(2) + text("binary_format_minor_version") +
         short_number(0) + text("build_epoch") + "\x01\x02\x01" + text("description") + "\xe0";
}

class Names : public testing::Test {
 protected:
  std::string output_of(std::vector<std::string> command, const std::string& configuration) const {
    folder.write("as.mmdb", as_database());
    command.insert(command.end(),
                   {"--backend", "cpu", "--config", folder.write("lacuna.toml", configuration), "-"});
    const Outcome outcome = lacuna(command, capture);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.output;
  }
  std::string matrix(const std::string& configuration) const {
    return output_of({"complete", "-o", "-"}, configuration);
  }

  ScratchFolder folder;
  std::string capture = named_capture();
};

TEST_F(Names, OfInterfacesAndPatternsOverDescriptionsMakeNodes) {
  EXPECT_THAT(matrix(R"(
    exporter = [{address = "192.0.2.1", name = "edge-1"}]
    node = [{name = "inside", interfaces = ["edge-1:ae0"]}]
    mapping.pattern = [{description = '^transit: (\w+)'}, {description = '^cust: (...)', node = "customer-$1"}])"),
              AllOf(HasSubstr("00:10:00Z,Acme,customer-Bob,1000,"),
                    HasSubstr("00:10:00Z,inside,customer-Bob,1000,")));
}

TEST_F(Names, ComeFromSflowCounterSamples) {
  const std::string counters = sflow_tagged(2, words({1, 1, 1}) + sflow_tagged(1005, words({4}) + "swp1"));
  const std::string sample =
      FlowSample{{sampled_header(ethernet(tcp_packet("10.0.0.1", "10.1.0.1", 600)))}, 100}.bytes();
  capture = pcap({export_frame(sflow({}, "192.0.2.1", {counters})),
                  export_frame(sflow({.sequence = 1}, "192.0.2.1", {sample}), new_year + 30s)});
  EXPECT_THAT(matrix("node = [{name = 'rack', interfaces = ['192.0.2.1:swp1']}]"), HasSubstr(",rack,other,"));
}

TEST_F(Names, AMaxMindFileGivesAsNumbersAndTalkersTheirNames) {
  EXPECT_THAT(matrix("mapping.as_file = 'as.mmdb'\nnode = [{name = 'example', as_numbers = [64500]}]"),
              HasSubstr("00:10:00Z,example,other,2000,"));
  EXPECT_THAT(
      output_of({"replay", "--events", "-"}, "mapping.as_file = 'as.mmdb'"),
      AllOf(HasSubstr(R"("origin":"AS64500 Example Net")"),
            HasSubstr(R"("kind":"source_as","label":"AS64500 Example Net")"),
            HasSubstr(R"x("kind":"input_interface","label":"192.0.2.1:xe-0/0/1 (Transit: Acme [100G])")x")));
}

TEST_F(Names, ASuggestedConfigurationIsAcceptedAndCountsOnlyTheEdges) {
  const Outcome suggested = lacuna({"inspect", "--suggest-config", "-"}, capture);
  ASSERT_EQ(suggested.status, 0) << suggested.errors;
  const Outcome checked = lacuna({"check-config", folder.write("suggested.toml", suggested.output)});
  EXPECT_EQ(checked.status, 0) << checked.errors << suggested.output;
  EXPECT_THAT(suggested.output, HasSubstr("\nedge_interfaces = [1, 2]\n"));
  EXPECT_THAT(matrix(suggested.output),
              AllOf(HasSubstr("00:10:00Z,transit-Acme,"), Not(HasSubstr(",other,"))));

  capture = pcap({export_frame(netflow5({}, {{.source_as = 64'500, .destination_as = 64'501}}, 1000))});
  const std::string plain = lacuna({"inspect", "--suggest-config", "-"}, capture).output;
  EXPECT_THAT(plain, HasSubstr("sampling rate of 1 in 1000"));
  EXPECT_THAT(matrix(plain), HasSubstr(",AS64500,AS64501,"));
}

TEST_F(Names, ComeFromPrometheusAndAreKeptWhileItIsDown) {
  std::optional<MockServer> server(std::in_place, [](const std::string&) {
    return MockServer::Answer{.body = R"({"status":"success","data":{"resultType":"matrix","result":[
      {"metric":{"instance":"edge-1:161","ifIndex":"7","ifName":"Te0/7","ifAlias":"Transit: Acme"},"values":[[1,"1"]]}]}})"};
  });
  Site site(fmt::format(
      "exporter = [{{address = '192.0.2.1', name = 'edge-1'}}]\ninterface_names = [{{url = '{}'}}]",
      server->url()));
  ASSERT_TRUE(site.start().reaches("lacuna_flow_named_interfaces", 1)) << site.daemon->errors();
  ASSERT_EQ(site.daemon->stop(), 0);
  server.reset();
  EXPECT_TRUE(site.start().says("no interface names from"));
  EXPECT_THAT(site.daemon->get("/api/v1/exporters").body,
              AllOf(HasSubstr("Te0/7"), HasSubstr("Transit: Acme")));
}

TEST(LocalTime, ATraceIsReadByTheWindowsZoneRepeatedHourIncluded) {
  const ScratchFolder folder;
  std::string trace = "time,origin,destination,value\n";
  int value = 0;
  for (const char* time : {"01:30", "02:00", "02:30", "02:00", "02:30", "03:00"})
    trace += fmt::format("2024-10-27 {},a,b,{}\n", time, ++value);
  const Outcome outcome =
      lacuna({"complete", "-o", "-", "--backend", "cpu", "--config",
              folder.write("lacuna.toml", "window.timezone = 'Europe/Berlin'"), "--bin", "30m", "-"},
             trace);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("26T23:30:00Z,a,b,1,"), HasSubstr("27T00:30:00Z,a,b,3,"),
                                    HasSubstr("27T01:00:00Z,a,b,4,"), HasSubstr("27T02:00:00Z,a,b,6,")))
      << outcome.errors;
}

}  // namespace
}  // namespace lacuna::test
