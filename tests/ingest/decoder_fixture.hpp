#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {

// A decoder, and all that has come out of it.
class DecoderFixture : public ::testing::Test, public wire::FlowSink {
 public:
  // The datagrams seed the fuzz target, each after its length.
  void TearDown() override { seed_fuzzer("datagrams", sent_); }

  void take(const wire::Batch& batch) override {
    flows.insert(flows.end(), batch.flows.begin(), batch.flows.end());
    batches.push_back(batch);
    batches.back().flows = {};
    lost += batch.lost_records;
  }

  void send(const std::string& payload, Timestamp arrival = new_year, std::string_view source = "192.0.2.1",
            std::uint16_t port = 50'000) {
    sent_ += shorts({payload.size(), 0}) + payload;
    decoder.decode(datagram(payload, arrival, source, port), *this);
  }
  void send(const Message& message, Timestamp arrival = new_year, std::string_view source = "192.0.2.1",
            std::uint16_t port = 50'000) {
    send(message.bytes(), arrival, source, port);
  }

  // Of each flow so far.
  std::vector<double> scaled_bytes() const {
    std::vector<double> bytes;
    bytes.reserve(flows.size());
    for (const wire::Flow& flow : flows)
      bytes.push_back(static_cast<double>(flow.bytes) * flow.sampling_rate);
    return bytes;
  }
  // In milliseconds after new_year.
  std::vector<std::int64_t> last_span() const {
    return {(flows.back().first - new_year).count(), (flows.back().last - new_year).count()};
  }
  wire::FeedHealth feed(std::size_t index = 0) const { return decoder.health().feeds.at(index); }

  wire::Decoder decoder;
  std::vector<wire::Flow> flows;
  std::vector<wire::Batch> batches;
  std::int64_t lost = 0;

 private:
  std::string sent_;
};

// So that one type serves every comparison.
using Numbers = std::vector<double>;
using Span = std::vector<std::int64_t>;

}  // namespace lacuna::test
