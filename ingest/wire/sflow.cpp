// sFlow version 5, and its extension for dropped packets. Everything is in words of four bytes, and samples
// and their records each begin with a format and a length.
#include <algorithm>

#include "ingest/wire/frame.hpp"
#include "ingest/wire/protocols.hpp"
#include "ingest/wire/tunnels.hpp"

namespace lacuna::wire {
namespace {

// The formats of enterprise 0. Those of other enterprises have bits set above the twelfth.
enum SampleFormat : std::uint32_t {
  flow_sample = 1,
  counter_sample = 2,
  expanded_flow_sample = 3,
  expanded_counter_sample = 4,
  discarded_packet = 5,
};
enum RecordFormat : std::uint32_t {
  sampled_header = 1,
  sampled_ethernet = 2,
  sampled_ipv4 = 3,
  sampled_ipv6 = 4,
  extended_router = 1002,
  extended_gateway = 1003,
  extended_nat = 1007,
};
enum CounterFormat : std::uint32_t { port_name = 1005 };
enum HeaderProtocol : std::uint32_t {
  ethernet = 1,
  ppp = 7,
  bare_ipv4 = 11,
  bare_ipv6 = 12,
  bare_mpls = 13,
  sonet = 14
};

constexpr std::uint32_t discarding_interface = 1;
constexpr std::uint32_t device_itself = 0x3fff'ffff;
// A compact sample keeps the value in this many low bits of a word, and its kind above them.
constexpr unsigned source_value_bits = 24;
constexpr unsigned interface_value_bits = 30;

struct TaggedBody {
  std::uint32_t format = 0;
  Bytes body;
};

TaggedBody take_tagged(ByteCursor& cursor) {
  const std::uint32_t format = cursor.u32();
  return {format, cursor.take(cursor.u32())};
}

Address take_address(ByteCursor& cursor) {
  const std::uint32_t type = cursor.u32();
  return Address::from_bytes(cursor.take(type == 1 ? 4 : type == 2 ? 16 : 0));
}

// These take two words in an expanded sample, and one in a compact sample.
struct KindAndValue {
  std::uint32_t kind = 0;
  std::uint32_t value = 0;

  std::uint32_t interface() const { return kind == 0 && value != device_itself ? value : 0; }
};

KindAndValue take_kind_and_value(ByteCursor& cursor, bool expanded, unsigned value_bits) {
  const std::uint32_t word = cursor.u32();
  if (expanded) return {word, cursor.u32()};
  return {word >> value_bits, word & ((1U << value_bits) - 1)};
}

// Gathers what the records of one sample say of its packet.
class PacketReader {
 public:
  // The flow must have its direction.
  PacketReader(Flow& flow, Tunnels tunnels) : flow_(flow), tunnels_(tunnels) {}

  // Returns false if the records run past the end of the sample.
  bool read(ByteCursor& sample) {
    Bytes translation;
    for (std::uint32_t count = sample.u32(); count > 0 && !sample.failed(); --count) {
      const TaggedBody record = take_tagged(sample);
      ByteCursor cursor(record.body);
      if (record.format == sampled_header) read_header(cursor);
      if (record.format == sampled_ethernet && frame_bytes_ == 0) frame_bytes_ = cursor.u32();
      if (record.format == sampled_ipv4 || record.format == sampled_ipv6) read_parsed(cursor, record.format);
      if (record.format == extended_router && flow_.next_hop.is_unspecified()) read_next_hop(cursor);
      if (record.format == extended_gateway) read_gateway(cursor);
      if (record.format == extended_nat) translation = record.body;
    }
    if (!translation.empty()) read_nat(ByteCursor(translation));
    if (tunnels_ == Tunnels::inner) describe_inner_packet(packet_, flow_);
    return !sample.failed();
  }

  bool is_ip() const { return is_ip_; }
  std::uint64_t frame_bytes() const { return frame_bytes_ != 0 ? frame_bytes_ : flow_.bytes; }

 private:
  void read_header(ByteCursor& cursor) {
    const std::uint32_t protocol = cursor.u32();
    frame_bytes_ = cursor.u32();
    const std::uint64_t stripped = cursor.u32();
    const std::size_t length = cursor.u32();
    const Bytes header = cursor.take(std::min(length, cursor.left()));
    Bytes packet;
    if (protocol == ethernet) packet = ip_in_ethernet(header);
    if (protocol == bare_ipv4 || protocol == bare_ipv6) packet = header;
    if (protocol == bare_mpls) packet = ip_in_mpls(header);
    if (protocol == ppp || protocol == sonet) packet = ip_in_ppp(header);
    // Agents disagree on whether the frame's length has the stripped bytes in it, so these come off only
    // where the IP header is no help.
    const std::uint64_t room =
        frame_bytes_ - std::min<std::uint64_t>(frame_bytes_, header.size() - packet.size());
    if (!describe_packet(packet, room, flow_)) return;
    is_ip_ = true;
    packet_ = packet;
    if (flow_.bytes == room && stripped > 0 && stripped < room &&
        read_ip(packet).value_or(IpPacket()).length != room) {
      flow_.bytes -= stripped;
    }
  }

  void read_parsed(ByteCursor& cursor, std::uint32_t format) {
    const std::size_t address_bytes = format == sampled_ipv4 ? 4 : 16;
    if (is_ip_ || cursor.left() < 20 + 2 * address_bytes) return;
    is_ip_ = true;
    flow_.bytes = cursor.u32();
    flow_.protocol = cursor.u32();
    flow_.source = Address::from_bytes(cursor.take(address_bytes));
    flow_.destination = Address::from_bytes(cursor.take(address_bytes));
    flow_.source_port = cursor.u32();
    flow_.destination_port = cursor.u32();
    flow_.tcp_flags = cursor.u32();
  }

  void read_next_hop(ByteCursor& cursor) {
    if (const Address next_hop = take_address(cursor); !next_hop.is_unspecified()) flow_.next_hop = next_hop;
  }

  void read_gateway(ByteCursor& cursor) {
    read_next_hop(cursor);
    // With no path, the destination is in the router's own AS.
    flow_.destination_as = cursor.u32();
    flow_.source_as = cursor.u32();
    cursor.skip(4);  // the source's peer
    for (std::uint32_t segments = cursor.u32(); segments > 0 && !cursor.failed(); --segments) {
      cursor.skip(4);  // a set or a sequence
      const Bytes path = cursor.take(std::size_t{4} * cursor.u32());
      if (!path.empty()) flow_.destination_as = load32(path.last(4).data());
    }
  }

  // These are the addresses on the other side of NAT from where the packet was sampled. A flow runs from its
  // source before NAT to its destination after it.
  void read_nat(ByteCursor cursor) {
    const Address source = take_address(cursor);
    const Address destination = take_address(cursor);
    if (flow_.direction == Direction::egress) {
      if (!source.is_unspecified()) flow_.source = source;
    } else if (!destination.is_unspecified()) {
      flow_.destination = destination;
    }
  }

  Flow& flow_;
  Tunnels tunnels_;
  Bytes packet_;
  std::uint64_t frame_bytes_ = 0;
  bool is_ip_ = false;
};

Flow& add_packet(Draft& draft) {
  Flow& flow = draft.add_flow();
  flow.first = flow.last = draft.time.arrival;
  flow.packets = 1;
  return flow;
}

bool read_flow_sample(Bytes body, bool expanded, Feed& feed, Draft& draft) {
  ByteCursor cursor(body);
  cursor.skip(4);  // the source's own sequence number
  const KindAndValue source = take_kind_and_value(cursor, expanded, source_value_bits);
  const std::uint32_t stated_rate = cursor.u32();
  cursor.skip(4);  // the pool
  const std::uint32_t drops = cursor.u32();
  const KindAndValue input = take_kind_and_value(cursor, expanded, interface_value_bits);
  const KindAndValue output = take_kind_and_value(cursor, expanded, interface_value_bits);
  Flow& flow = add_packet(draft);
  flow.input_interface = input.interface();
  flow.output_interface = output.interface();
  flow.dropped = output.kind == discarding_interface;
  if (const std::uint32_t sampled_at = source.interface(); sampled_at != 0) {
    if (sampled_at == flow.output_interface) flow.direction = Direction::egress;
    if (sampled_at == flow.input_interface) flow.direction = Direction::ingress;
  }
  PacketReader packet(flow, feed.options().tunnels);
  if (!packet.read(cursor)) return false;

  const Rate rate = feed.choose_rate(feed.check_rate(stated_rate));
  flow.sampling_rate = rate.value;
  flow.rate_source = rate.source;
  draft.counters.sampler_drops += feed.new_drops(std::uint64_t{source.kind} << 32U | source.value, drops);
  draft.counters.count_record(packet.frame_bytes(), 1, rate.value);
  if (!packet.is_ip()) {
    ++draft.counters.non_ip;
    draft.flows.pop_back();
  }
  return true;
}

// These are not sampled, and are no flow records: they only add to the traffic that was dropped.
bool read_discarded_packet(Bytes body, const Feed& feed, Draft& draft) {
  ByteCursor cursor(body);
  cursor.skip(16);  // sequence number, source and drops
  Flow& flow = add_packet(draft);
  flow.input_interface = cursor.u32();
  flow.output_interface = cursor.u32();
  flow.rate_source = RateSource::announced;
  flow.dropped = true;
  cursor.skip(4);  // the reason
  PacketReader packet(flow, feed.options().tunnels);
  if (!packet.read(cursor)) return false;
  if (!packet.is_ip()) draft.flows.pop_back();
  return true;
}

// Nothing but the name of the interface is of use, so a broken record is no fault of the datagram.
void read_counter_sample(Bytes body, bool expanded, const Feed& feed, Draft& draft) {
  ++draft.counters.contents.options_records;
  ByteCursor cursor(body);
  cursor.skip(4);  // the source's own sequence number
  const std::uint32_t index = take_kind_and_value(cursor, expanded, source_value_bits).interface();
  for (std::uint32_t count = cursor.u32(); count > 0 && !cursor.failed(); --count) {
    const TaggedBody record = take_tagged(cursor);
    if (record.format != port_name) continue;
    ByteCursor text(record.body);
    const Bytes name = text.take(text.u32());
    draft.interfaces.push_back({feed.key().exporter, index, {name.begin(), name.end()}});
  }
}

bool read_sample(const TaggedBody& sample, Feed& feed, Draft& draft) {
  switch (sample.format) {
    case flow_sample:
    case expanded_flow_sample:
      return read_flow_sample(sample.body, sample.format == expanded_flow_sample, feed, draft);
    case discarded_packet:
      return read_discarded_packet(sample.body, feed, draft);
    case counter_sample:
    case expanded_counter_sample:
      read_counter_sample(sample.body, sample.format == expanded_counter_sample, feed, draft);
      return true;
    default:
      return true;
  }
}

}  // namespace

Outcome read_sflow(const Datagram& datagram, FeedAccess& feeds, Draft& draft, FlowSink& sink) {
  ByteCursor cursor(datagram.payload);
  cursor.skip(4);
  if (ByteCursor(cursor.rest()).u32() > 2)
    return Outcome::malformed("the agent's address is of no known type");
  const Address agent = take_address(cursor);
  const FeedKey key{agent.is_unspecified() ? datagram.source : agent, cursor.u32(), Protocol::sflow};
  const std::uint32_t number = cursor.u32();
  const std::uint32_t uptime_ms = cursor.u32();
  const std::uint32_t count = cursor.u32();
  if (cursor.failed()) return Outcome::malformed("the header is cut short");
  ByteCursor framing = cursor;
  for (std::uint32_t index = 0; index < count && !framing.failed(); ++index) take_tagged(framing);
  if (framing.failed()) return Outcome::malformed("a sample runs past the end of the datagram", key);

  Feed* const feed = feeds.open(key, datagram.source);
  if (feed == nullptr) return Outcome::over_feed_limit();
  if (feed->is_copy(number, datagram.payload, datagram.arrival)) return {};
  feed->open(draft, number, feed->clock().read_header(datagram.arrival, Timestamp(), uptime_ms));
  for (std::uint32_t index = 0; index < count; ++index) {
    if (!read_sample(take_tagged(cursor), *feed, draft)) {
      return Outcome::malformed("a record runs past the end of its sample", key);
    }
  }
  feed->close(draft, sink);
  return {};
}

}  // namespace lacuna::wire
