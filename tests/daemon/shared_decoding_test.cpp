// The collector's steps, taken by several threads under the locks that the daemon uses.
#include <gtest/gtest.h>

#include <mutex>
#include <shared_mutex>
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
  EXPECT_EQ(sink.flows, 6);
  EXPECT_EQ(decoder.health().datagrams, 6);
}

TEST(SharedDecoding, ThreadsCountEveryByteOnce) {
  constexpr std::uint32_t exporters = 4;
  constexpr std::uint32_t messages = 3000;
  constexpr std::size_t batch_size = 8;
  flows::Collector collector({}, lettered_nodes());
  std::shared_mutex decoding;
  std::mutex counting;
  const auto receive = [&](std::uint32_t exporter) {
    const std::string source = "192.0.2." + std::to_string(1 + exporter);
    const Elements record = flow("ab", 1000 * (1 + exporter), new_year, new_year, {Element(34, 1)});
    flows::Decoded decoded;
    for (std::uint32_t sent = 0; sent < messages;) {
      std::vector<std::string> payloads;
      for (; payloads.size() < batch_size; ++sent) {
        Message message(10, {.sequence = sent});
        payloads.push_back(
            (sent % 100 == 0 ? message.flows(256, {record}) : message.data(256, {record})).bytes());
      }
      std::vector<wire::Datagram> batch;
      batch.reserve(batch_size);
      for (const std::string& payload : payloads) batch.push_back(datagram(payload, {}, source));
      std::shared_lock sharing(decoding);
      const auto rest = collector.decode_shared(batch, 0, [] { return new_year; }, decoded);
      sharing.unlock();
      if (!rest.empty()) {
        const std::scoped_lock lock(decoding);
        collector.decode_rest(rest, decoded);
      }
      decoded.map();
      const std::scoped_lock lock(counting);
      collector.count(decoded);
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(exporters);
    for (std::uint32_t exporter = 0; exporter < exporters; ++exporter)
      threads.emplace_back(receive, exporter);
  }
  collector.flush();
  const flows::Health health = collector.health();
  EXPECT_EQ(health.datagrams.datagrams, exporters * messages);
  EXPECT_EQ(health.bytes.binned, (1 + 2 + 3 + 4) * 1000.0 * messages);
  ASSERT_EQ(health.exporters.size(), exporters);
  for (const flows::ExporterHealth& exporter : health.exporters) {
    EXPECT_EQ(exporter.feeds.at(0).records, messages);
    EXPECT_EQ(exporter.feeds.at(0).lost_records + exporter.feeds.at(0).duplicates, 0);
  }
}

}  // namespace
}  // namespace lacuna::test
