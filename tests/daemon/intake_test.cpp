#include "daemon/intake.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "core/error.hpp"
#include "tests/pipeline/flow_site.hpp"
#include "tests/support/client.hpp"
#include "tests/support/datagram.hpp"
#include "tests/support/process.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

Timestamp wall_clock() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::string logged_flow(Timestamp time, int bytes) {
  return fmt::format(
      R"({{"type":"IPFIX","sampler_address":"192.0.2.1","src_addr":"10.0.0.1","dst_addr":"10.1.0.1",)"
      R"("time_received_ns":{0}000000,"time_flow_start_ns":{0}000000,"time_flow_end_ns":{0}000000,)"
      R"("sampling_rate":1,"bytes":{1},"packets":1}})"
      "\n",
      unix_ms(time), bytes);
}

std::string scrape(const daemon::Intake& intake) {
  daemon::Exposition metrics;
  intake.expose(metrics);
  return std::move(metrics).text();
}

TEST(UdpReceiver, ReceivedAndDroppedAddUpToSent) {
  daemon::UdpReceiver receiver({{{"127.0.0.1", 0}}, 1, 16'384}, [](auto, auto) {});
  for (int sent = 0; sent < 200; ++sent)
    send_datagram(receiver.sockets()[0].address.port, std::string(1000, 'x'));
  receiver.start();
  EXPECT_TRUE(
      eventually([&] { return receiver.sockets()[0].datagrams + receiver.sockets()[0].drops == 200; }));
  EXPECT_GT(receiver.sockets()[0].drops, 100U);
}

TEST(UdpReceiver, KeepsAnExporterToOneOfItsSocketsAndSharesThemWithNobody) {
  daemon::UdpReceiver receiver({{{"127.0.0.1", 0}}, 2}, [](auto, auto) {});
  const daemon::Address address = receiver.sockets()[0].address;
  for (int sent = 0; sent < 50; ++sent) send_datagram(address.port, "x", sent < 20 ? 0 : 1);
  receiver.start();
  receiver.stop();
  EXPECT_THAT((std::array{receiver.sockets()[0].datagrams, receiver.sockets()[1].datagrams}),
              testing::UnorderedElementsAre(20, 30));
  EXPECT_THROW(daemon::UdpReceiver({{address}, 2}, {}), Error);
}

TEST(UdpReceiver, GetsHelpWithABacklogAndKeepsEachExportersOrder) {
  constexpr int each = 300;
  std::mutex mutex;
  std::map<wire::Address, std::vector<int>> numbers;
  std::set<std::thread::id> threads;
  daemon::UdpReceiver receiver({{{"127.0.0.1", 0}}, 2}, [&](std::span<wire::Datagram> datagrams, auto) {
    std::this_thread::sleep_for(50ms);
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
    for (const wire::Datagram& datagram : datagrams) {
      numbers[datagram.source].push_back(
          std::stoi(std::string(datagram.payload.begin(), datagram.payload.end())));
    }
  });
  for (int sent = 0; sent < 2 * each; ++sent)
    send_datagram(receiver.sockets()[0].address.port, std::to_string(sent), sent % 2);
  receiver.start();
  ASSERT_TRUE(eventually(
      [&] { return receiver.sockets()[0].datagrams == each && receiver.sockets()[1].datagrams == each; }));
  receiver.stop();
  EXPECT_EQ(threads.size(), 2U);
  for (const auto& [source, received] : numbers) EXPECT_TRUE(std::ranges::is_sorted(received));
}

TEST(Intake, DecodesAndScalesAtOnceAfterARestart) {
  const daemon::Options options{.receiver = {{{"127.0.0.1", free_port()}}}};
  const std::uint16_t port = options.receiver.addresses[0].port;
  std::vector<daemon::SavedPart> parts;
  {
    daemon::Intake before(options);
    before.start();
    send_datagram(port,
                  Message(10).options(300, 1, {{{149, 0}, {34, 1000}}}).flows(256, {flow_of(60)}).bytes());
    before.finish();
    parts = before.changed_parts();
    EXPECT_EQ(parts.size(), 3U);
    EXPECT_THAT(before.changed_parts(), IsEmpty());
  }
  daemon::Intake after(options);
  for (const daemon::SavedPart& part : parts) after.restore(part);
  after.start();
  send_datagram(port, Message(10, {.sequence = 90}).data(256, {flow_of(120)}).bytes());
  ASSERT_TRUE(eventually([&] { return !after.open_bins().empty(); }));
  const Cell cell = Site::cell_in(after.finish().at(0), "10.0.0.0/2410.1.0.0/24").value_or(Cell());
  EXPECT_EQ(cell.value, 2000);
  EXPECT_TRUE(cell.lower_bound);
  EXPECT_THAT(after.nodes_fed_by("127.0.0.1"), testing::Optional(ElementsAre("10.0.0.0/24", "10.1.0.0/24")));
}

TEST(Intake, KeepsStrangersOutAndShowsWhoWasNeverSeen) {
  daemon::Options options{.receiver = {{{"127.0.0.1", free_port()}}}, .flows = lettered_nodes()};
  daemon::Intake intake(options);
  options.flows.decoder.allow = {{ip("127.0.0.1")}};
  options.flows.exporters = {{ip("192.0.2.7"), "absent"}};
  intake.reconfigure(options);
  intake.start();
  for (const std::uint32_t host : {1, 2})
    send_datagram(options.receiver.addresses[0].port, netflow5({.time = wall_clock()}, {{}}), host - 1);
  intake.finish();
  const std::string metrics = scrape(intake);
  EXPECT_EQ(sample(metrics, "lacuna_flow_records_total"), 1);
  EXPECT_EQ(sample(metrics, R"(lacuna_flow_datagrams_refused_total{reason="not_allowed"})"), 1);
  EXPECT_EQ(sample(metrics, R"(lacuna_exporter_last_seen_timestamp_seconds{exporter="absent"})"), 0);
}

TEST(Intake, MergesFlowsWithPostedMeasurements) {
  daemon::Intake intake({.flows = lettered_nodes()});
  intake.post(logged_flow(minute(0.5), 600), minute(1));
  intake.post("time,origin,destination,value,measure\n2024-01-01T00:00:00Z,x,a,7,bytes\n", minute(1));
  EXPECT_THAT(intake.advance(minute(2.9)), testing::Each(testing::Field(&ClosedBin::matrices, IsEmpty())));
  const std::vector<ClosedBin> bins = intake.advance(minute(3));
  ASSERT_EQ(bins.size(), 1U);
  EXPECT_EQ(Site::cell_in(bins[0], "ab").value_or(Cell()).value, 10);
  EXPECT_EQ(Site::cell_in(bins[0], "xa").value_or(Cell()).value, 7);
  EXPECT_EQ(intake.post(logged_flow(minute(0.5), 600), minute(3)), ingest::Receipt{.late = 1});
  EXPECT_EQ(intake.post(logged_flow(minute(600), 600), minute(3)), ingest::Receipt{.stray = 1});
}

TEST(Intake, TakesABackfillOfFlowsWholeOrNotAtAll) {
  daemon::Intake intake({.flows = lettered_nodes()});
  EXPECT_THAT(intake.advance(minute(5000)), IsEmpty());
  std::string body;
  for (int at = 9; at >= 0; --at) body += logged_flow(minute(at), 60);
  EXPECT_THROW(intake.post(body + "{broken\n", minute(5000)), InputError);
  EXPECT_EQ(intake.post(body, minute(5000)), ingest::Receipt{.accepted = 10});
  EXPECT_EQ(intake.advance(minute(5000)).size(), 7U);
  const std::vector<ClosedBin> rest = intake.advance(minute(5002));
  ASSERT_EQ(rest.size(), 3U);
  EXPECT_EQ(Site::cell_in(rest[0], "ab"), (Cell{{NodeId{1}, NodeId{2}}, 1, 1}));
}

}  // namespace
}  // namespace lacuna::test
