// Flow exports past a limit, at the limit's real size, sent to the real daemon under a cap on memory and
// time.
#include <gtest/gtest.h>

#include <thread>

#include "tests/cli/caps.hpp"
#include "tests/cli/site.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/datagram.hpp"

namespace lacuna::test {
namespace {

using namespace std::chrono_literals;

// Sender 0 is a router that behaves. Whatever the others send, its flows count, also after a restart.
class ExportLimit : public testing::Test {
 protected:
  void start(std::size_t mib = 512) {
    caps_ = under_caps(mib);
    const std::string buffer =
        fmt::format(R"(lacuna_socket_buffer_bytes{{listener="127.0.0.1:{}",socket="0"}})", port_);
    burst_bytes_ = site_.start({}, caps_).metric(buffer).value_or(0) / 4;
    send(Message(10).options(300, 1, {{{149, 0}, {34, 100}}}).define(256, flow_of(1)), 0);
  }

  void TearDown() override {
    if (HasFailure()) FAIL() << site_.daemon->errors();
    expect_the_router_to_count();
    site_.start({}, caps_);
    expect_the_router_to_count();
  }

  // In bursts that the receive buffer holds with ease.
  void send(const Message& message, std::uint32_t sender) {
    const std::string bytes = message.bytes();
    send_datagram(port_, bytes, sender);
    ++sent_;
    unread_bytes_ += bytes.size() + 1024;
    if (unread_bytes_ < burst_bytes_) return;
    const auto deadline = std::chrono::steady_clock::now() + 2min;
    while (has_unread() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
    unread_bytes_ = 0;
  }

  // Summed over labels, once all that was sent has been taken in.
  double total(const std::string& prefix) const {
    EXPECT_TRUE(site_.daemon->reaches("lacuna_flow_datagrams_total", sent_));
    double sum = 0;
    for (const std::string& line : lines_of(site_.daemon->get("/metrics").body)) {
      if (line.starts_with(prefix)) sum += std::stod(line.substr(line.rfind(' ')));
    }
    return sum;
  }

 private:
  bool has_unread() const {
    const std::string table = read_file("/proc/net/udp");
    const std::size_t row = table.find(fmt::format(" 0100007F:{:04X} ", port_));
    constexpr std::size_t queue_column = std::string_view(" 0100007F:0000 00000000:0000 07 00000000:").size();
    return row != std::string::npos && table.substr(row + queue_column, 8) != "00000000";
  }

  void expect_the_router_to_count() {
    send(Message(10, {.sequence = 1}).data(256, {flow_of(700)}), 0);
    EXPECT_EQ(total(R"(lacuna_exporter_bytes_total{exporter="127.0.0.1"})"), 70'000);
    EXPECT_EQ(site_.daemon->stop(), 0) << site_.daemon->errors();
    sent_ = 0;
  }

  std::uint16_t port_ = free_port();
  Site site_{fmt::format("listen.flows = ['127.0.0.1:{}']\nmodel.threads = 1\n"
                         "node = [{{name = 'a', prefixes = ['10.0.0.0/8']}}]",
                         port_),
             "1d"};
  std::vector<std::string> caps_;
  int sent_ = 0;
  double burst_bytes_ = 0;
  double unread_bytes_ = 0;
};

constexpr const char* refused_datagrams = R"(lacuna_flow_datagrams_refused_total{reason="over_limit"})";
constexpr const char* refused_announcements = "lacuna_feed_refused_announcements_total";

TEST_F(ExportLimit, OfFeedsFromOneSource) {
  start();
  for (std::uint32_t domain = 0; domain < 5000; ++domain)
    send(Message(10, {.domain = domain}).flows(256, {flow_of(1)}), 1);
  EXPECT_EQ(total(refused_datagrams), 5000 - 4096);
}

TEST_F(ExportLimit, OfFeeds) {
  start();
  for (std::uint32_t sender = 1; sender < 20'000; ++sender)
    send(Message(10).flows(256, {flow_of(1)}), sender);
  EXPECT_EQ(total(refused_datagrams), 20'000 - 16'384);
}

TEST_F(ExportLimit, OfTemplatesInOneFeed) {
  start();
  for (std::uint16_t id = 256; id < 256 + 2000; ++id) send(Message(10).define(id, flow_of(1)), 1);
  EXPECT_EQ(total(refused_announcements), 2000 - 1024);
}

// The widest that fit in a datagram, which cost the most to save. Each takes about 189 KiB.
TEST_F(ExportLimit, OfTemplatesInAll) {
  start(1024);
  constexpr std::size_t field_count = 16'000;
  std::string fields;
  for (std::size_t field = 0; field < field_count; ++field) fields += shorts({210, 1});
  for (std::uint32_t sender = 1; sender <= 25; ++sender) {
    for (std::uint64_t id = 256; id < 256 + 80; ++id)
      send(Message(10).set(2, shorts({id, field_count}) + fields), sender);
  }
  EXPECT_NEAR(total(refused_announcements), 25 * 80 - 256 * 1024 / 189.0, 20);
}

TEST_F(ExportLimit, OfRates) {
  start();
  constexpr std::uint64_t rates_a_set = 8000;
  std::string rates;
  for (std::uint64_t interface = 1; interface <= 2 * rates_a_set; ++interface)
    rates += words({interface, 100});
  for (std::uint32_t sender = 1; sender <= 70; ++sender) {
    send(Message(10).define_options(300, 1, {{10, 0}, {34, 0}}).set(300, rates.substr(0, rates.size() / 2)),
         sender);
    send(Message(10, {.sequence = rates_a_set}).set(300, rates.substr(rates.size() / 2)), sender);
  }
  // The router's own rate is the 1.
  EXPECT_EQ(total(refused_announcements), 1 + 140 * rates_a_set - 1'048'576);
}

// Each set takes a little over 60,000 bytes.
TEST_F(ExportLimit, OfWaitingData) {
  start();
  const std::string records(60'000, 'x');
  for (std::uint32_t sender = 1; sender <= 25; ++sender) {
    for (std::uint32_t set = 0; set < 80; ++set)
      send(Message(10, {.sequence = set}).set(256, records), sender);
  }
  EXPECT_NEAR(total("lacuna_feed_undecoded_sets_total"), 25 * 80 - (64 << 20U) / 6e4, 10);
}

TEST_F(ExportLimit, OfConnections) {
  start();
  // A firewall's update: the addresses, the event, the connection and its bytes.
  send(Message(10).define(256, between("10.0.0.1", "10.1.0.1", {{233, 0, 1}, {148, 0}, {231, 0}})), 1);
  const std::string head = ip_bytes("10.0.0.1") + ip_bytes("10.1.0.1") + '\5';
  std::uint32_t connections = 0;
  const auto forgotten_of = [&](std::uint32_t count) {
    while (connections < count) {
      Message message(10, {.sequence = connections});
      std::string records;
      do {
        records += head + big_endian(std::uint64_t{connections} << 32U | 100U, 8);
      } while (++connections % 2500 != 0);
      send(message.set(256, records), 1);
    }
    return total("lacuna_flow_forgotten_connections_total");
  };
  EXPECT_EQ(forgotten_of(1'000'000), 0);
  EXPECT_GE(forgotten_of(2'100'000), 2'100'000 - 2'097'152);
}

}  // namespace
}  // namespace lacuna::test
