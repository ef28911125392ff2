// NetFlow v5: a header of 24 bytes, then records of 48.
#include "ingest/wire/protocols.hpp"

namespace lacuna::wire {
namespace {

constexpr std::size_t header_bytes = 24;
constexpr std::size_t record_bytes = 48;

void read_record(const std::uint8_t* record, std::uint32_t uptime_ms, Rate rate, Draft& draft) {
  const std::uint32_t next_hop = load32(record + 8);
  Flow& flow = draft.add_flow();
  flow.source = Address::from_v4(load32(record));
  flow.destination = Address::from_v4(load32(record + 4));
  flow.next_hop = next_hop == 0 ? Address() : Address::from_v4(next_hop);
  flow.input_interface = load16(record + 12);
  flow.output_interface = load16(record + 14);
  flow.packets = load32(record + 16);
  flow.bytes = load32(record + 20);
  flow.source_port = load16(record + 32);
  flow.destination_port = load16(record + 34);
  flow.tcp_flags = record[37];
  flow.protocol = record[38];
  flow.source_as = load16(record + 40);
  flow.destination_as = load16(record + 42);
  flow.sampling_rate = rate.value;
  flow.rate_source = rate.source;

  const std::uint32_t first = load32(record + 24);
  const std::uint32_t last = load32(record + 28);
  if ((first | last) == 0 || !draft.time.place(flow, Duration(wrapped_difference(uptime_ms, first)),
                                               Duration(wrapped_difference(uptime_ms, last)))) {
    flow.first = flow.last = draft.time.arrival;
    ++draft.counters.untimed;
  }
  draft.counters.count_record(flow.bytes, flow.packets, rate.value);
}

}  // namespace

Outcome read_netflow5(const Datagram& datagram, FeedAccess& feeds, Draft& draft, FlowSink& sink) {
  ByteCursor cursor(datagram.payload);
  cursor.skip(2);
  const std::size_t count = cursor.u16();
  const std::uint32_t uptime_ms = cursor.u32();
  const std::chrono::seconds seconds(cursor.u32());
  const Duration fraction(cursor.u32() / 1'000'000 % 1000);
  const std::uint32_t number = cursor.u32();
  const FeedKey key{datagram.source, cursor.u16(), Protocol::netflow5};
  // The two bits above the interval give the mode, which many exporters leave at zero though they sample.
  const unsigned interval = cursor.u16() & 0x3fffU;
  if (cursor.failed()) return Outcome::malformed("the header is cut short");
  if (count * record_bytes > cursor.left()) {
    return Outcome::malformed("it holds fewer records than its header says", key);
  }

  Feed* const feed = feeds.open(key, datagram.source);
  if (feed == nullptr) return Outcome::over_feed_limit();
  if (feed->is_copy(number, datagram.payload, datagram.arrival)) return {};
  const Timestamp stated(seconds + fraction);
  feed->open(draft, number, feed->clock().read_header(datagram.arrival, stated, uptime_ms));
  const Rate rate = feed->choose_rate(feed->check_rate(interval));
  for (std::size_t index = 0; index < count; ++index) {
    read_record(datagram.payload.data() + header_bytes + index * record_bytes, uptime_ms, rate, draft);
  }
  feed->close(draft, sink);
  return {};
}

}  // namespace lacuna::wire
