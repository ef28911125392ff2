// How each feed is doing. Counts only rise, from when the feed was first heard.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

struct FeedHealth {
  FeedKey feed;
  Timestamp first_seen;
  Timestamp last_seen;

  std::uint64_t datagrams = 0;
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;  // as exported: whole frames where frames are sampled
  std::uint64_t packets = 0;
  double scaled_bytes = 0;
  std::uint64_t non_ip_records = 0;   // sampled frames with no IP header, which give no flow
  std::uint64_t options_records = 0;  // and sFlow's counter samples
  std::uint64_t relayed_records = 0;  // which count in their own exporters' feeds, and not in this one

  std::uint64_t records_without_addresses = 0;
  std::uint64_t records_without_bytes = 0;
  std::uint64_t impossible_records = 0;  // which give no flow

  std::uint64_t malformed = 0;       // datagrams
  std::string_view malformed_cause;  // of the latest; static text
  std::uint64_t lost_records = 0;    // by sequence numbers, once too late to be merely out of order
  std::uint64_t sampler_drops = 0;   // samples that an sFlow agent says it had no room for
  std::uint64_t duplicates = 0;      // datagrams numbered like the one before; copies are skipped
  std::uint64_t restarts = 0;
  bool erratic_sequence = false;  // its numbers follow no rule, so loss cannot be told

  std::size_t templates = 0;
  std::vector<std::uint16_t> missing_templates;  // that data is waiting for
  std::uint64_t sets_without_template = 0;       // on arrival
  std::uint64_t sets_dropped = 0;                // of those, for waiting too long or for want of room
  std::uint64_t templates_refused = 0;           // past a limit
  std::uint64_t rates_refused = 0;               // past a limit

  double sampling_rate = 1;  // of the latest record
  RateSource rate_source = RateSource::none;
  std::uint64_t unrated_records = 0;  // that name a sampler whose rate is not known
  std::uint64_t implausible_rates = 0;
  double implausible_rate = 0;  // the latest

  Duration skew{0};                   // positive when the exporter's clock is fast
  Duration export_delay{0};           // from first packet to arrival: the longest in recent minutes
  std::uint64_t untimed_records = 0;  // with no usable times, and so placed at their arrival

  // A few such records are ordinary: a switch samples ARP, and a firewall announces new connections.
  bool lacks_addresses() const { return 5 * records_without_addresses > records; }
  bool lacks_bytes() const { return 5 * records_without_bytes > records; }
};

struct DecoderHealth {
  std::uint64_t datagrams = 0;
  std::uint64_t not_allowed = 0;
  std::uint64_t unrecognised = 0;  // of no protocol that the decoder knows
  std::uint64_t malformed = 0;     // whether or not their feed could be told
  std::uint64_t over_feed_limit = 0;
  std::uint64_t expired_feeds = 0;
  std::uint64_t forgotten_connections = 0;   // past the limit, so that their totals may count twice
  std::uint64_t unchecked_logged_flows = 0;  // past the limit, so that they may count at both ends
  Address refused_source;                    // of the latest datagram that gave no batch
  std::string_view refused_cause;            // static text
  std::vector<FeedHealth> feeds;             // in the order of their keys
};

}  // namespace lacuna::wire
