// A million prefixes, and exports of flows between them. Addresses are drawn evenly from all prefixes, which
// is harder on the caches than real traffic is.
#pragma once

#include <endian.h>

#include <array>
#include <cstring>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

#include "ingest/mapping/rules.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::bench {

class Workload {
 public:
  static constexpr std::size_t exporters = 16;
  static constexpr std::size_t v4_prefixes = 800'000;
  static constexpr std::size_t v6_prefixes = 200'000;

  struct Export {
    std::string bytes;
    std::size_t exporter = 0;
    std::size_t records = 0;
  };

  // Prefix lengths are mixed roughly as in the Internet's routing table.
  explicit Workload(std::size_t nodes) : nodes_(nodes) {
    std::unordered_set<std::size_t> taken(2 * (v4_prefixes + v6_prefixes));
    while (prefixes_.size() < v4_prefixes + v6_prefixes) {
      const bool is_v4 = prefixes_.size() < v4_prefixes;
      const wire::Address address = is_v4
                                        ? wire::Address::from_v4((1 + below(223)) << 24U | below(1U << 24U))
                                        : wire::Address{(0x2400 + below(4096)) << 48U | random_() >> 16U, 0};
      const auto bits =
          static_cast<std::uint8_t>((is_v4 ? 120 : 48) - (below(10) < 6 ? 0 : 1 + below(is_v4 ? 4 : 16)));
      if (taken.insert(wire::AddressHash{}(address.masked(bits)) + bits).second)
        prefixes_.push_back({address.masked(bits), bits});
    }
  }

  const std::vector<wire::Prefix>& prefixes() const { return prefixes_; }
  std::string node_of(std::size_t prefix) const { return "node-" + std::to_string(prefix % nodes_); }

  // Makes the exports that next() goes round. A fifth of the flows last up to `longest`, the rest under 0.1
  // s.
  void prepare(wire::Protocol protocol, Duration longest) {
    protocol_ = protocol;
    longest_ = longest;
    for (std::size_t records = 0; records < 500'000 || pool_.size() % exporters != 0;
         records += pool_.back().records) {
      pool_.push_back(make(pool_.size()));
    }
  }

  // The next export, with its sequence number and time brought up to date.
  const Export& next(Timestamp now) {
    Export& chosen = pool_[position_++ % pool_.size()];
    const auto put = [&](std::size_t at, std::uint64_t word) {
      const std::uint32_t swapped = htobe32(word);
      std::memcpy(&chosen.bytes[at], &swapped, sizeof swapped);
    };
    const bool counts_records = protocol_ == wire::Protocol::netflow5 || protocol_ == wire::Protocol::ipfix;
    constexpr std::array<std::size_t, 4> sequence_offsets{16, 12, 8, 16};
    put(sequence_offsets.at(static_cast<std::size_t>(protocol_)), sequences_.at(chosen.exporter));
    sequences_.at(chosen.exporter) += counts_records ? chosen.records : 1;
    if (protocol_ != wire::Protocol::sflow)
      put(protocol_ == wire::Protocol::ipfix ? 4 : 8, test::unix_ms(now) / 1000);
    return chosen;
  }

 private:
  static constexpr std::uint32_t uptime_ms = test::Header().uptime_ms;

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  std::uint32_t duration_ms() { return below(below(5) == 0 ? longest_.count() : 100); }

  // An exporter's sources lie in a sixteenth of the nodes, as behind an edge router.
  std::string host(bool is_v4, std::size_t residue) {
    const std::size_t first = is_v4 ? below(v4_prefixes) : v4_prefixes + below(v6_prefixes);
    wire::Address address = prefixes_[first - first % exporters + residue].address;
    address.low += below(256);
    return to_string(address);
  }

  test::Elements record(bool is_v4, std::size_t exporter) {
    const bool is_v9 = protocol_ == wire::Protocol::netflow9;
    const std::uint64_t packets = 1 + below(20);
    return test::between(
        host(is_v4, exporter), host(is_v4, below(exporters)),
        {{1, packets * (64 + below(1400)), 8},
         {2, packets},
         is_v9 ? test::Element(22, uptime_ms - duration_ms()) : test::Element(158, 1000 * duration_ms()),
         is_v9 ? test::Element(21, uptime_ms) : test::Element(159, 0),
         {10, 1 + below(8)},
         {14, 1 + below(8)},
         {7, below(65'536), 2},
         {11, 443, 2},
         {4, 6, 1},
         {6, 0x18, 1},
         {34, 1000, 2}});
  }

  Export make(std::size_t index) {
    const std::size_t exporter = index % exporters;
    const std::size_t round = index / exporters;
    const bool is_v4 = protocol_ == wire::Protocol::netflow5 || round % 5 != 1;
    if (protocol_ == wire::Protocol::netflow5) {
      std::vector<test::V5Record> records(30);
      for (test::V5Record& flow : records) {
        flow = {host(is_v4, exporter), host(is_v4, below(exporters)), 1500, 1, uptime_ms - duration_ms()};
      }
      return {test::netflow5({}, records), exporter, records.size()};
    }
    if (protocol_ == wire::Protocol::sflow) {
      std::vector<std::string> samples(7);
      for (std::string& sample : samples) {
        const std::string packet =
            test::tcp_packet(host(is_v4, exporter), host(is_v4, below(exporters)), 200);
        sample = test::FlowSample{{test::sampled_header(test::ethernet(packet))}, 1000}.bytes();
      }
      return {test::sflow({}, "192.0.2." + std::to_string(1 + exporter), samples), exporter, samples.size()};
    }
    std::vector<test::Elements> records(is_v4 ? 30 : 20);
    for (test::Elements& flow : records) flow = record(is_v4, exporter);
    test::Message message(protocol_ == wire::Protocol::netflow9 ? 9 : 10);
    const std::uint16_t template_id = is_v4 ? 256 : 257;
    if (round % 100 < 2) message.define(template_id, records.front());
    return {message.data(template_id, records).bytes(), exporter, records.size()};
  }

  std::size_t nodes_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): every run has the same workload
  std::vector<wire::Prefix> prefixes_;
  wire::Protocol protocol_{};
  Duration longest_{};
  std::vector<Export> pool_;
  std::size_t position_ = 0;
  std::array<std::uint32_t, exporters> sequences_{};
};

}  // namespace lacuna::bench
