// Datagrams that several threads decode and count at once.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "ingest/flows/decoded.hpp"
#include "ingest/wire/decoder.hpp"
#include "tests/pipeline/flow_site.hpp"

namespace lacuna::test {
namespace {

struct CountingSink final : wire::FlowSink {
  void take(const wire::Batch& batch) override { flows += batch.flows.size(); }
  std::size_t flows = 0;
};

TEST(SharedDecoding, TakesOnlyWhatStaysWithinOneKnownFeed) {
  wire::Decoder decoder;
  wire::DecodeBuffers buffers;
  CountingSink sink;
  const auto is_shared = [&](const std::string& payload) {
    const std::uint64_t before = decoder.health().datagrams + sink.flows;
    if (decoder.decode_shared(datagram(payload), buffers, sink)) return true;
    EXPECT_EQ(decoder.health().datagrams + sink.flows, before);
    decoder.decode(datagram(payload), sink);
    return false;
  };
  const Elements own = flow_of(100);
  const Elements relayed = flow_of(100, {Element(130, ip_bytes("198.51.100.7"))});
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 0}).flows(256, {own}).bytes())) << "a new feed";
  EXPECT_TRUE(is_shared(Message(10, {.sequence = 1}).data(256, {own}).bytes()));
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 2}).flows(257, {relayed}).bytes())) << "a template";
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 3}).data(257, {relayed}).bytes())) << "another's flows";
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 4}).data(256, {own}).bytes() +
                         Message(10, {.sequence = 5}).data(256, {own}).bytes()))
      << "two messages";
  EXPECT_FALSE(is_shared("nonsense"));
  EXPECT_TRUE(is_shared(Message(10, {.sequence = 6}).flows(256, {own}).bytes())) << "a template over again";
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 7}).flows(257, {relayed}).bytes()))
      << "a relay's over again";
  EXPECT_FALSE(is_shared(Message(10, {.sequence = 8}).flows(256, {relayed}).bytes())) << "a changed one";
  EXPECT_EQ(sink.flows, 9);
  EXPECT_EQ(decoder.health().datagrams, 9);
}

class SharedCollector {
 public:
  explicit SharedCollector(const flows::Options& options) : collector({}, options) {}

  // Each exporter has a thread, which sends the messages that `message_of(exporter, sequence)` gives.
  template <class MessageOf>
  void receive(std::uint32_t exporters, std::uint32_t messages, MessageOf message_of) {
    constexpr std::uint32_t batch_size = 10;
    std::vector<std::jthread> threads;
    threads.reserve(exporters);
    for (std::uint32_t exporter = 0; exporter < exporters; ++exporter) {
      threads.emplace_back([=, this] {
        const std::string source = "192.0.2." + std::to_string(1 + exporter);
        flows::Decoded decoded;
        for (std::uint32_t sent = 0; sent < messages;) {
          std::array<std::string, batch_size> payloads;
          std::array<wire::Datagram, batch_size> batch;
          for (std::uint32_t index = 0; index < batch_size; ++index)
            batch[index] = datagram(payloads[index] = message_of(exporter, sent++), {}, source);
          if (collector.receive_shared(batch, 0, [] { return minute(10); }, decoded)) ++shared_batches;
        }
      });
    }
  }

  flows::Collector collector;
  std::atomic<std::size_t> shared_batches = 0;
};

// Every hundredth repeats the template.
std::string message_with(const Elements& record, std::uint32_t sequence) {
  Message message(10, {.sequence = sequence, .time = minute(10)});
  return (sequence % 100 == 0 ? message.flows(256, {record}) : message.data(256, {record})).bytes();
}

constexpr std::uint32_t sharing_exporters = 4;
constexpr std::uint32_t messages_each = 3000;

TEST(SharedCounting, ThreadsCountEveryByteOnce) {
  flows::Options automatic;
  automatic.limits.survey_flows = 100;
  for (const flows::Options& options : {lettered_nodes(), automatic}) {
    SharedCollector shared(options);
    shared.receive(sharing_exporters, messages_each, [](std::uint32_t exporter, std::uint32_t sequence) {
      const auto pair = std::string{'a', static_cast<char>('a' + sequence * 4 / messages_each)};
      return message_with(flow(pair, 1000 * (1 + exporter), minute(8.5), minute(10), {Element(34, 1)}),
                          sequence);
    });
    shared.collector.flush();
    const flows::Health health = shared.collector.health();
    EXPECT_GT(shared.shared_batches, 1000);
    EXPECT_EQ(health.nodes, 5);
    EXPECT_EQ(health.datagrams.datagrams, sharing_exporters * messages_each);
    EXPECT_EQ(health.bytes.received, (1 + 2 + 3 + 4) * 1000.0 * messages_each);
    EXPECT_NEAR(health.bytes.binned, health.bytes.received, 1);
    ASSERT_EQ(health.exporters.size(), sharing_exporters);
    for (const flows::ExporterHealth& exporter : health.exporters) {
      EXPECT_EQ(exporter.feeds.at(0).records, messages_each);
      EXPECT_EQ(exporter.feeds.at(0).lost_records + exporter.feeds.at(0).duplicates, 0);
    }
  }
}

TEST(SharedCounting, LateBytesAndLateAnnouncedRatesAddUp) {
  SharedCollector shared(lettered_nodes());
  shared.receive(sharing_exporters, messages_each, [](std::uint32_t exporter, std::uint32_t sequence) {
    if (exporter % 2 == 0)
      return message_with(flow("ab", 1000, minute(1), minute(2), {Element(34, 1)}), sequence);
    const std::uint32_t rate = sequence < messages_each / 2 ? 0 : 10;
    return message_with(flow("cd", 1000, minute(10), minute(10), {Element(34, rate)}), sequence);
  });
  const std::vector<flows::SealedBin> bins = shared.collector.flush();
  const flows::ByteCounts bytes = shared.collector.health().bytes;
  EXPECT_EQ(bytes.late, 2 * 1000.0 * messages_each);
  EXPECT_EQ(bytes.binned, 2 * 10 * 1000.0 * messages_each);
  EXPECT_EQ(bytes.received, bytes.late + bytes.binned);
  ASSERT_EQ(bins.at(0).bin.late.size(), 1);
  EXPECT_EQ(bins[0].bin.late[0].bytes, bytes.late);
}

TEST(SharedCounting, ALargeFlowOfAnyThreadEntersSamplesThatOthersHaveFilled) {
  flows::Options options = lettered_nodes();
  options.protection = std::make_shared<const flows::Protection>(
      std::vector<flows::ProtectedPrefixes>{{{wire::parse_prefix("10.1.0.0/16").value()}}});
  SharedCollector shared(options);
  constexpr double large_bytes = 6e9;
  shared.receive(sharing_exporters, messages_each, [](std::uint32_t exporter, std::uint32_t sequence) {
    const double bytes = sequence == messages_each - 1 - 500 * exporter ? large_bytes : 1000;
    return message_with(flow("ab", bytes, minute(10), minute(10), {Element(34, 1)}), sequence);
  });
  const flows::PartialBin bin = with_talkers(shared.collector.flush().back(), std::chrono::minutes(1));
  const double rate = sharing_exporters * large_bytes / 60;
  EXPECT_NEAR(bin.talkers.at(0).talkers.at(0).bytes_per_second, rate, rate / 100);
  EXPECT_NEAR(bin.addresses.at(0).rates[0], rate, rate / 100);
}

TEST(SharedCounting, ThreadsKeepToTheLimitOnOpenBins) {
  flows::Options options = lettered_nodes();
  options.limits.open_entries = 500;
  SharedCollector shared(options);
  shared.receive(sharing_exporters, messages_each, [](std::uint32_t, std::uint32_t sequence) {
    const char* pair = sequence < messages_each / 2 ? "ab" : "cd";
    return message_with(flow(pair, 1000, minute(10), minute(10), {Element(34, 1)}), sequence);
  });
  shared.collector.flush();
  const flows::ByteCounts bytes = shared.collector.health().bytes;
  EXPECT_GE(bytes.over_limit, bytes.received / 2);
  EXPECT_EQ(bytes.binned + bytes.over_limit, bytes.received);
}

}  // namespace
}  // namespace lacuna::test
