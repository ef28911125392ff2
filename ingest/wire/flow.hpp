// What goes into the decoder and what comes out, whatever the protocol.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/time.hpp"
#include "ingest/wire/address.hpp"
#include "ingest/wire/interface_name.hpp"

namespace lacuna::wire {

struct Datagram {
  std::span<const std::uint8_t> payload;  // of UDP
  Address source;
  std::uint16_t source_port = 0;
  Timestamp arrival;
};

enum class Direction : std::uint8_t { unknown, ingress, egress };

enum class RateSource : std::uint8_t {
  none,        // taken to be 1
  fallback,    // the configured default, for want of an announcement
  announced,   // by the exporter
  overridden,  // by the configuration
};

// One record's counts cover no more than this, though it may give the start of a flow that is far older.
inline constexpr Duration most_flow_duration = std::chrono::days(7);
// A flow that claims more has nonsense for times.
inline constexpr Duration most_flow_life = std::chrono::years(10);

// Traffic one way. What the exporter did not say is zero.
struct Flow {
  Address source;
  Address destination;
  Address next_hop;         // BGP's where it is given, else IP's
  std::uint64_t bytes = 0;  // at the IP layer, and like the packets not yet scaled
  std::uint64_t packets = 0;
  double sampling_rate = 1;  // each packet stands for this many
  Timestamp first;           // on the receiver's clock: first <= last <= arrival
  Timestamp last;
  std::uint32_t source_as = 0;
  std::uint32_t destination_as = 0;
  std::uint32_t input_interface = 0;
  std::uint32_t output_interface = 0;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint8_t protocol = 0;
  std::uint8_t tcp_flags = 0;
  Direction direction = Direction::unknown;  // where on the exporter it was observed
  RateSource rate_source = RateSource::none;
  bool dropped = false;  // offered to the exporter, but not forwarded
  // The way back of a biflow or a firewall event. Its ends and interfaces are already swapped, and its
  // direction is that of the way there.
  bool reverse = false;
  bool exact_span = false;    // the counts are known to cover all the time from first to last
  bool payload_only = false;  // the bytes leave out the headers

  bool has_addresses() const { return !source.is_unspecified() || !destination.is_unspecified(); }
  // The same for all flows of one protocol between the same addresses and ports.
  std::uint64_t key() const {
    const std::uint64_t ports = std::uint64_t{source_port} << 24U | std::uint64_t{destination_port} << 8U;
    return AddressHash{}({AddressHash{}(source) + (ports | protocol), AddressHash{}(destination)});
  }

  // Makes this the way back of what it was.
  void turn_round(std::uint64_t reverse_bytes, std::uint64_t reverse_packets) {
    std::swap(source, destination);
    std::swap(source_as, destination_as);
    std::swap(input_interface, output_interface);
    std::swap(source_port, destination_port);
    next_hop = {};
    tcp_flags = 0;
    bytes = reverse_bytes;
    packets = reverse_packets;
    reverse = true;
  }
};

enum class Protocol : std::uint8_t { netflow5, netflow9, ipfix, sflow, flow_log };

constexpr std::string_view name_of(Protocol protocol) {
  constexpr std::string_view names[] = {"netflow5", "netflow9", "ipfix", "sflow", "flow_log"};
  return names[static_cast<std::size_t>(protocol)];
}

// One stream of exports, with its own templates, rates, sequence numbers and clock.
struct FeedKey {
  Address exporter;          // the datagrams' source, sFlow's agent, or whom a relay speaks for
  std::uint32_t domain = 0;  // observation domain, source ID, engine type and ID, or sub-agent
  Protocol protocol = Protocol::netflow5;

  auto operator<=>(const FeedKey&) const = default;
};

struct FeedKeyHash {
  std::size_t operator()(const FeedKey& key) const noexcept {
    const std::uint64_t rest = std::uint64_t{key.domain} << 8U | static_cast<std::uint8_t>(key.protocol);
    return AddressHash{}({key.exporter.high ^ rest, key.exporter.low});
  }
};

// What one datagram brought. A datagram of only templates or counters gives a batch with no flows.
struct Batch {
  FeedKey feed;
  Timestamp arrival;
  std::span<const Flow> flows;
  Timestamp earliest;         // the first start of a flow, or the arrival
  std::uint32_t records = 0;  // as exported: a biflow is one record and two flows
  // Lost since the feed's last batch, by sequence numbers and sFlow's count of drops. An estimate where
  // datagrams are numbered. Negative when what seemed lost has arrived after all.
  std::int64_t lost_records = 0;
  bool restarted = false;
  bool was_waiting = false;  // for its template, so that its datagram has had a batch already
  // Data came that cannot be read until its template does: the exporter is alive, but not fully heard.
  bool lacks_template = false;
  // Not zero when this rate is newly announced, after flows whose rate_source was none or fallback.
  double first_rate = 0;
  // The rate by which earlier flows were scaled has turned out wrong: by that, or by a new configuration.
  bool rescaled = false;
  std::span<const InterfaceName> interfaces;  // that the datagram named
};

class FlowSink {
 public:
  virtual ~FlowSink() = default;

  // The flows are good until it returns. It must not call the decoder.
  virtual void take(const Batch& batch) = 0;
};

// A record from a flow log.
struct LoggedFlow {
  Address exporter;   // none if the log does not say
  Timestamp arrival;  // when that collector received it, or else the flow's end
  Flow flow;
  // A cloud logs the same traffic at each interface that it passes. This tells those apart, or is zero.
  std::uint32_t observer = 0;
  bool sampled_apart = false;  // each observer estimates the traffic between two hosts from other flows
};

}  // namespace lacuna::wire
