// One reader a protocol. Each checks a datagram's framing before it lets it make or change a feed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/feed.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// The first two bytes of a datagram. sFlow has four for its version.
inline constexpr std::uint16_t netflow5_version = 5;
inline constexpr std::uint16_t netflow9_version = 9;
inline constexpr std::uint16_t ipfix_version = 10;
inline constexpr std::uint32_t sflow_version = 5;

struct Outcome {
  enum class DecodeResult : std::uint8_t { decoded, malformed, over_feed_limit, needs_table };

  static Outcome malformed(std::string_view cause, std::optional<FeedKey> feed = std::nullopt) {
    return {DecodeResult::malformed, cause, feed};
  }
  static Outcome over_feed_limit() { return {DecodeResult::over_feed_limit, "there are too many feeds"}; }

  // It is unread, since it may change more than its own feed, and the table is shared.
  static Outcome needs_table() { return {DecodeResult::needs_table}; }

  DecodeResult result = DecodeResult::decoded;
  std::string_view cause;  // static text
  std::optional<FeedKey> feed;
};

// Of NetFlow v9 or IPFIX.
struct DataSet {
  std::uint16_t id = 0;
  Bytes body;
  std::size_t templates_before = 0;  // in its datagram
  bool done = false;
};

// Buffers that keep their room from one datagram to the next.
struct DecodeBuffers {
  Draft draft;
  std::vector<DataSet> sets;
  std::vector<Template> templates;
  std::vector<std::uint8_t> gathered;
};

Outcome read_netflow5(const Datagram& datagram, FeedAccess& feeds, Draft& draft, FlowSink& sink);
Outcome read_netflow9(const Datagram& datagram, FeedAccess& feeds, DecodeBuffers& buffers, FlowSink& sink);
Outcome read_ipfix(const Datagram& datagram, FeedAccess& feeds, DecodeBuffers& buffers, FlowSink& sink);
Outcome read_sflow(const Datagram& datagram, FeedAccess& feeds, Draft& draft, FlowSink& sink);

}  // namespace lacuna::wire
