#include "daemon/inputs/inputs.hpp"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "core/error.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "pipeline/format/json_object.hpp"
#include "tests/pipeline/flow_site.hpp"
#include "tests/support/client.hpp"
#include "tests/support/datagram.hpp"
#include "tests/support/process.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

std::string logged_flow(Timestamp time, int bytes) {
  return fmt::format(
      R"({{"type":"IPFIX","sampler_address":"192.0.2.1","src_addr":"10.0.0.1","dst_addr":"10.1.0.1",)"
      R"("time_received_ns":{0}000000,"time_flow_start_ns":{0}000000,"time_flow_end_ns":{0}000000,)"
      R"("sampling_rate":1,"bytes":{1},"packets":1}})"
      "\n",
      unix_ms(time), bytes);
}

// Keeps the bins that it is given.
struct BinList : daemon::BinConsumer {
  explicit BinList(const pipeline::StateOptions& options = {}) : state(options, {}) {}

  void start(const OpenPrimer& /*open_primer*/) override {}
  void stop() override {}
  bool add(daemon::BinBatch batch) override {
    if (!batch.closed.empty()) resume_after = batch.closed.back().index;
    std::ranges::move(batch.closed, std::back_inserter(bins));
    return state.commit(std::move(batch.changes));
  }
  std::optional<BinIndex> last_bin() const override { return resume_after; }
  void reconfigure(const daemon::Options& /*options*/) override {}
  pipeline::Store& store() override { return state; }
  void expose(daemon::Exposition& /*metrics*/, Timestamp /*now*/) const override {}

  std::vector<ClosedBin> take() { return std::exchange(bins, {}); }

  std::vector<ClosedBin> bins;
  std::optional<BinIndex> resume_after;
  pipeline::Store state;
};

// The daemon's inputs under a clock that the test moves.
class PostedInputs : public testing::Test {
 protected:
  PostedInputs() { inputs.add_routes(routes); }

  daemon::Response send(const std::string& body, Timestamp time) {
    now = time;
    return routes.handle({.method = "POST", .target = "/api/v1/measurements", .body = body});
  }
  ingest::Receipt post(const std::string& body, Timestamp time) {
    const pipeline::JsonObject answer(send(body, time).body);
    return {answer.count("accepted"), answer.count("late"), answer.count("stray")};
  }
  std::vector<ClosedBin> advance(Timestamp time) {
    now = time;
    inputs.close_due_bins();
    return consumer.take();
  }

  Timestamp now;
  BinList consumer;
  daemon::Inputs inputs{{.flows = lettered_nodes()}, consumer, [this] { return now; }};
  daemon::Routes routes;
};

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
  const daemon::Endpoint address = receiver.sockets()[0].address;
  for (int sent = 0; sent < 50; ++sent) send_datagram(address.port, "x", sent < 20 ? 0 : 1);
  receiver.start();
  receiver.stop();
  EXPECT_THAT((std::array{receiver.sockets()[0].datagrams, receiver.sockets()[1].datagrams}),
              testing::UnorderedElementsAre(20, 30));
  EXPECT_THROW(daemon::UdpReceiver({{address}, 2}, {}), Error);
}

TEST(UdpReceiver, ServesEachSocketOnAThreadAndKeepsEachExportersOrder) {
  constexpr int each = 300;
  std::mutex mutex;
  std::map<wire::Address, std::vector<int>> numbers;
  std::set<std::thread::id> threads;
  daemon::UdpReceiver receiver({{{"127.0.0.1", 0}}, 2}, [&](std::span<const wire::Datagram> datagrams, auto) {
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

TEST(FlowInput, DecodesAndScalesAtOnceAfterARestart) {
  const daemon::Options options{.receiver = {{{"127.0.0.1", free_port()}}}};
  const std::uint16_t port = options.receiver.addresses[0].port;
  BinList consumer;
  {
    daemon::Inputs before(options, consumer);
    before.start();
    send_datagram(port,
                  Message(10).options(300, 1, {{{149, 0}, {34, 1000}}}).flows(256, {flow_of(60)}).bytes());
    before.stop();
    for (const char* record : {"intake/templates", "intake/mapping", "intake/feeders"}) {
      EXPECT_TRUE(consumer.state.record(record)) << record;
    }
    pipeline::Changes since;
    before.flows().save(since);
    EXPECT_THAT(since.records, IsEmpty());
    consumer.take();
    consumer.resume_after.reset();
  }
  daemon::Inputs after(options, consumer);
  after.start();
  send_datagram(port, Message(10, {.sequence = 90}).data(256, {flow_of(120)}).bytes());
  ASSERT_TRUE(eventually([&] { return !after.open_bins().empty(); }));
  after.stop();
  const Cell cell = Site::cell_in(consumer.bins.at(0), "10.0.0.0/2410.1.0.0/24").value_or(Cell());
  EXPECT_EQ(cell.value, 2000);
  EXPECT_TRUE(cell.lower_bound);
  EXPECT_THAT(after.flows().find_exporter("127.0.0.1"),
              testing::Optional(testing::Field(&daemon::FlowInput::Exporter::fed_nodes,
                                               ElementsAre("10.0.0.0/24", "10.1.0.0/24"))));
}

TEST(FlowInput, KeepsStrangersOutAndShowsWhoWasNeverSeen) {
  daemon::Options options{.receiver = {{{"127.0.0.1", free_port()}}}, .flows = lettered_nodes()};
  BinList consumer;
  daemon::Inputs inputs(options, consumer);
  options.flows.decoder.allow = {{ip("127.0.0.1")}};
  options.flows.exporters = {{ip("192.0.2.7"), "absent"}};
  inputs.reconfigure(options);
  inputs.start();
  for (const std::uint32_t host : {1, 2})
    send_datagram(options.receiver.addresses[0].port, netflow5({.time = daemon::wall_clock()}, {{}}),
                  host - 1);
  inputs.stop();
  daemon::Exposition exposition;
  inputs.expose(exposition);
  const std::string metrics = std::move(exposition).text();
  EXPECT_EQ(sample(metrics, "lacuna_flow_records_total"), 1);
  EXPECT_EQ(sample(metrics, R"(lacuna_flow_datagrams_refused_total{reason="not_allowed"})"), 1);
  EXPECT_EQ(sample(metrics, R"(lacuna_exporter_last_seen_timestamp_seconds{exporter="absent"})"), 0);
}

TEST_F(PostedInputs, MergesFlowsWithPostedMeasurements) {
  post(logged_flow(minute(0.5), 600), minute(1));
  post("time,origin,destination,value,measure\n2024-01-01T00:00:00Z,x,a,7,bytes\n", minute(1));
  EXPECT_THAT(advance(minute(2.9)), testing::Each(testing::Field(&ClosedBin::matrices, IsEmpty())));
  const std::vector<ClosedBin> bins = advance(minute(3));
  ASSERT_EQ(bins.size(), 1U);
  EXPECT_EQ(Site::cell_in(bins[0], "ab").value_or(Cell()).value, 10);
  EXPECT_EQ(Site::cell_in(bins[0], "xa").value_or(Cell()).value, 7);
  EXPECT_EQ(post(logged_flow(minute(0.5), 600), minute(3)), ingest::Receipt{.late = 1});
  EXPECT_EQ(post(logged_flow(minute(600), 600), minute(3)), ingest::Receipt{.stray = 1});
}

TEST_F(PostedInputs, TakesABackfillOfFlowsWholeOrNotAtAll) {
  EXPECT_THAT(advance(minute(5000)), IsEmpty());
  std::string body;
  for (int at = 9; at >= 0; --at) body += logged_flow(minute(at), 60);
  EXPECT_EQ(send(body + "{broken\n", minute(5000)).status, daemon::HttpStatus::bad_request);
  EXPECT_EQ(post(body, minute(5000)), ingest::Receipt{.accepted = 10});
  EXPECT_EQ(advance(minute(5000)).size(), 7U);
  const std::vector<ClosedBin> rest = advance(minute(5002));
  ASSERT_EQ(rest.size(), 3U);
  EXPECT_EQ(Site::cell_in(rest[0], "ab"), (Cell{{NodeId{1}, NodeId{2}}, 1, 1}));
}

TEST_F(PostedInputs, TakeNothingForBinsThatWereStoredBeforeARestart) {
  consumer.resume_after = BinGrid().bin_of(minute(0));
  inputs.start();
  EXPECT_EQ(post(logged_flow(minute(0.5), 600), minute(1)), ingest::Receipt{.late = 1});
  EXPECT_EQ(post("2024-01-01T00:00:00Z,x,a,7\n2024-01-01T00:01:00Z,x,a,7\n", minute(1)),
            (ingest::Receipt{.accepted = 1, .late = 1}));
}

// Inputs with a state directory, which are stopped cleanly or, if the parameter says so, killed.
class RestartedInputs : public testing::TestWithParam<bool> {
 protected:
  void restart(Timestamp time) {
    if (inputs && !GetParam()) inputs->stop();
    now = time;
    inputs.emplace(options, consumer, [this] { return now.load(); });
    routes = daemon::Routes();
    inputs->add_routes(routes);
    inputs->start();
    inputs->close_due_bins();
  }
  std::size_t accepted(const std::string& body, const std::string& query = "") const {
    const auto answer =
        routes.handle({.method = "POST", .target = "/api/v1/measurements" + query, .body = body});
    return pipeline::JsonObject(answer.body).count("accepted");
  }
  // The cell in minute 0, once that has closed.
  Cell cell_at(Timestamp time, const char* pair) {
    now = time;
    inputs->close_due_bins();
    const auto bin = std::ranges::find(consumer.bins, BinGrid().bin_of(minute(0)), &ClosedBin::index);
    return bin == consumer.bins.end() ? Cell() : Site::cell_in(*bin, pair).value_or(Cell());
  }

  std::atomic<Timestamp> now;
  ScratchFolder folder;
  BinList consumer{{.directory = folder.path()}};
  daemon::Options options{.flows = lettered_nodes()};
  std::optional<daemon::Inputs> inputs;
  daemon::Routes routes;
};

TEST_P(RestartedInputs, GoOnWithWhatWasPostedToAnOpenBin) {
  for (int third = 0; third < 3; ++third) {
    const Timestamp time = minute(0) + third * 20s;
    restart(time + 10s);
    EXPECT_EQ(accepted(logged_flow(time + 5s, 600)), 1U);
    EXPECT_EQ(accepted(fmt::format("{},x,a,{}\n", format_time(time), 1 + 3 * third), "?measure=bytes"), 1U);
  }
  restart(minute(1));
  EXPECT_EQ(cell_at(minute(3), "ab").value, 30);
  EXPECT_EQ(cell_at(minute(3), "xa").value, 4);
  EXPECT_THAT(consumer.state.part_sizes(pipeline::journal_prefix), IsEmpty());
}

TEST_P(RestartedInputs, TakeWhatASenderHeldBackWhileTheyWereDown) {
  restart(minute(0.5));
  EXPECT_EQ(accepted("2024-01-01T00:00:00Z,x,a,7\n", "?measure=bytes"), 1U);
  restart(minute(8));
  EXPECT_EQ(accepted("2024-01-01T00:00:30Z,x,a,9\n2024-01-01T00:04:00Z,x,a,1\n", "?measure=bytes"), 2U);
  EXPECT_EQ(cell_at(minute(8), "xa").value, 8);
}

TEST_P(RestartedInputs, CountEachFlowOnceAndLoseDatagramsOnlyToAKill) {
  options.receiver = {{{"127.0.0.1", free_port()}}};
  for (int third = 0; third < 3; ++third) {
    const Timestamp time = minute(0) + third * 20s + 10s;
    restart(time);
    EXPECT_EQ(accepted(logged_flow(time, 60)), 1U);
    const Header header{.time = time, .uptime_ms = 100'000};
    send_datagram(options.receiver.addresses[0].port,
                  netflow5(header, {{"10.0.0.1", "10.1.0.1", 6000, 6, header.uptime_ms, header.uptime_ms}}));
    ASSERT_TRUE(eventually([&] {
      inputs->close_due_bins();
      return inputs->flows().health()->datagrams.datagrams == 1;
    }));
  }
  restart(minute(1));
  EXPECT_EQ(cell_at(minute(3), "ab").value, GetParam() ? 3 : 303);
}

INSTANTIATE_TEST_SUITE_P(After, RestartedInputs, testing::Bool(),
                         [](const auto& test) { return test.param ? "AKill" : "AStop"; });

}  // namespace
}  // namespace lacuna::test
