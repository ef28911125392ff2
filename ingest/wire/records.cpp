#include "ingest/wire/records.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "ingest/wire/announcements.hpp"
#include "ingest/wire/elements.hpp"
#include "ingest/wire/frame.hpp"
#include "ingest/wire/tunnels.hpp"

namespace lacuna::wire {
namespace {

// The fields of fixed length, side by side.
using RecordBytes = const std::uint8_t*;

// A field of variable length begins with its length in one byte, or with this byte and its length in two.
constexpr std::size_t long_length_mark = 255;

Bytes take_variable(ByteCursor& cursor) {
  const std::size_t length = cursor.u8();
  return cursor.take(length == long_length_mark ? cursor.u16() : length);
}

// Passes over one record.
InterfaceName take_interface_name(const KnownTemplate& known, ByteCursor& records) {
  InterfaceName named;
  for (std::size_t place = 0; const Field& field : known.definition.fields) {
    const Bytes text = field.length == variable_length ? take_variable(records) : records.take(field.length);
    if (place == known.layout.name_field) named.name.assign(text.begin(), text.end());
    if (place == known.layout.description_field) named.description.assign(text.begin(), text.end());
    ++place;
  }
  return named;
}

// Calls visit(record, section) for each record, and returns false if one runs past the end of the set.
template <class Visit>
bool for_each_record(const RecordLayout& layout, Bytes body, std::vector<std::uint8_t>& gathered,
                     Visit visit) {
  // Records that lie wholly in zeros at the end of the set are padding.
  const auto last_set = std::find_if(body.rbegin(), body.rend(), [](std::uint8_t byte) { return byte != 0; });
  const std::size_t least_left =
      std::max<std::size_t>(layout.least_record_bytes(), last_set - body.rbegin() + 1);
  if (!layout.is_variable()) {
    const std::size_t stride = layout.fixed_bytes;
    for (; body.size() >= least_left; body = body.subspan(stride)) visit(body.data(), Bytes());
    return true;
  }
  gathered.resize(record_lead_bytes + layout.fixed_bytes);
  std::uint8_t* const record = gathered.data() + record_lead_bytes;
  for (ByteCursor cursor(body); cursor.left() >= least_left;) {
    Bytes section;
    std::uint8_t* next = record;
    for (std::size_t run = 0; run < layout.runs.size(); ++run) {
      next = std::ranges::copy(cursor.take(layout.runs[run]), next).out;
      if (run + 1 == layout.runs.size()) break;
      const Bytes value = take_variable(cursor);
      if (layout.section && layout.section->run == run) section = value;
    }
    if (cursor.failed()) return false;
    visit(record, section);
  }
  return true;
}

[[gnu::always_inline]] inline void read_header(const HeaderSlots& header, RecordBytes record, Flow& flow) {
  flow.source = header.source(record);
  flow.destination = header.destination(record);
  flow.source_port = header.source_port(record);
  flow.destination_port = header.destination_port(record);
  flow.protocol = header.protocol(record);
}

// A flow runs from its source before NAT to its destination after it, so both ways name the same two hosts.
void read_translation(const HeaderSlots& translated, RecordBytes record, Flow& flow) {
  const Address destination = translated.destination(record);
  if (destination.is_unspecified()) return;
  flow.destination = destination;
  if (const std::uint16_t port = translated.destination_port(record)) flow.destination_port = port;
}

Counts read_counts(const RecordLayout& layout, RecordBytes record) {
  Counts counts{layout.counts.bytes(record), layout.is_one_packet ? 1 : layout.counts.packets(record),
                layout.reverse.bytes(record), layout.reverse.packets(record)};
  // Some exporters fill in only the counters of the side on which they saw the flow.
  if (counts.bytes == 0 && layout.leaving.bytes(record) != 0) {
    counts.bytes = layout.leaving.bytes(record);
    counts.packets = std::max(counts.packets, layout.leaving.packets(record));
  }
  counts.bytes = std::max(counts.bytes, layout.dropped.bytes(record));
  counts.packets = std::max(counts.packets, layout.dropped.packets(record));
  if (layout.biflow_direction(record) != element::reverse_initiator) return counts;
  return {counts.reverse_bytes, counts.reverse_packets, counts.bytes, counts.packets};
}

// Whether a record is one flow, with each thing in one place, and with counts of what is new.
bool is_plain(const RecordLayout& layout, Tunnels tunnels) {
  return layout.counts.bytes && layout.counting == Counting::increments && !layout.section &&
         !layout.leaving && !layout.reverse && !layout.dropped && !layout.is_one_packet &&
         !layout.payload_only && !layout.translated.destination && !layout.physical_input &&
         !layout.physical_output && layout.juniper_properties.empty() &&
         (tunnels == Tunnels::outer || !layout.inner.source);
}

// Reads the flow records that one set has of one feed.
class FlowReader {
 public:
  FlowReader(const KnownTemplate& known, Feed& feed, Origins& origins)
      : layout_(known.layout),
        feed_(feed),
        announcer_(feed.rates().entries().empty() && feed.device_rates().entries().empty() ? origins.carrier()
                                                                                           : feed),
        draft_(origins.draft_of(feed)),
        general_rate_(find_general_rate(known)),
        rates_repeat_((!layout_.rate.any || layout_.rate.sole) && !announcer_.rates().has(Scope::interface)),
        has_plain_times_(layout_.start.slot && layout_.start.kind == layout_.end.kind &&
                         (layout_.end.kind != TimeKind::uptime_ms || draft_.time.uptime_ms)),
        is_plain_(is_plain(layout_, feed.options().tunnels)),
        uptime_ms_(draft_.time.uptime_ms.value_or(0)) {}

  // What nearly all records need is here, and is inlined. The rest is kept out of its way.
  [[gnu::always_inline]] void read(RecordBytes record, Bytes section) {
    Flow& flow = draft_.add_flow();
    read_keys(record, flow);
    const RateInputs inputs{layout_.rate.sole(record), layout_.sampler(record)};
    if (inputs != last_inputs_) choose_rate(record, flow, inputs);
    flow.sampling_rate = rate_.value;
    flow.rate_source = rate_.source;
    if (!place(record, flow)) {
      flow.first = flow.last = draft_.time.arrival;
      ++draft_.counters.untimed;
    }
    if (!is_plain_) return read_the_rest(record, section, flow);
    flow.bytes = layout_.counts.bytes(record);
    flow.packets = layout_.counts.packets(record);
    draft_.counters.count_record(flow.bytes, flow.packets, rate_.value);
    if ((flow.bytes | flow.packets) == 0) draft_.flows.pop_back();
  }

 private:
  // In most layouts, all that a record adds to the choice of its rate.
  struct RateInputs {
    std::uint64_t stated = 0;
    std::uint64_t sampler = 0;

    bool operator==(const RateInputs&) const = default;
  };

  [[gnu::noinline]] void read_the_rest(RecordBytes record, Bytes section, Flow& flow) {
    if (flow.input_interface == 0) flow.input_interface = layout_.physical_input(record);
    if (flow.output_interface == 0) flow.output_interface = layout_.physical_output(record);
    for (const FieldSlot& property : layout_.juniper_properties) {
      flow.dropped |= element::is_juniper_exception(property(record), std::popcount(property.mask));
    }
    if (layout_.section) return count_section(*layout_.section, record, section, flow);
    if (feed_.options().tunnels == Tunnels::inner) read_inner_header(record, flow);
    count(record, flow);
  }

  // A template that serves both versions of IP repeats its addresses too, but has no tunnel.
  void read_inner_header(RecordBytes record, Flow& flow) const {
    const Address source = layout_.inner.source(record);
    if (source.is_unspecified() ||
        (source == flow.source && layout_.inner.destination(record) == flow.destination))
      return;
    read_header(layout_.inner, record, flow);
    flow.source_as = flow.destination_as = 0;
  }

  void count(RecordBytes record, Flow& flow) {
    Counts counts = read_counts(layout_, record);
    if (!layout_.counts.bytes && !layout_.firewall_event && counts.empty()) ++draft_.counters.without_bytes;
    // What a teardown repeats was exported before. Running totals are exported anew each time.
    if (layout_.counting == Counting::firewall) counts = keep_increase(record, counts, flow);
    draft_.counters.count_record(counts.bytes + counts.reverse_bytes, counts.packets + counts.reverse_packets,
                                 rate_.value);
    if (layout_.counting == Counting::running_totals) counts = keep_increase(record, counts, flow);
    read_translation(layout_.translated, record, flow);
    flow.payload_only = layout_.payload_only;

    Flow part = flow;
    draft_.flows.pop_back();
    const auto add = [&](std::uint64_t bytes, std::uint64_t packets, bool dropped) {
      if ((bytes | packets) == 0) return;
      Flow& added = draft_.flows.emplace_back(part);
      added.bytes = bytes;
      added.packets = packets;
      added.dropped |= dropped;
    };
    const std::uint64_t dropped_bytes = layout_.dropped.bytes(record);
    const bool all_dropped = dropped_bytes != 0 && dropped_bytes == counts.bytes;
    const std::uint64_t dropped_packets = all_dropped ? counts.packets : layout_.dropped.packets(record);
    add(counts.bytes - dropped_bytes, counts.packets - dropped_packets, false);
    add(dropped_bytes, dropped_packets, true);
    part.turn_round(0, 0);
    part.tcp_flags = layout_.reverse_tcp_flags(record);
    add(counts.reverse_bytes, counts.reverse_packets, false);
  }

  [[gnu::always_inline]] void read_keys(RecordBytes record, Flow& flow) const {
    read_header(layout_.header, record, flow);
    if (layout_.has_routing) read_routing(record, flow);
    flow.input_interface = layout_.input_interface(record);
    flow.output_interface = layout_.output_interface(record);
    flow.tcp_flags = layout_.tcp_flags(record);
    if (layout_.direction && layout_.direction(record) <= 1) {
      flow.direction = layout_.direction(record) == 0 ? Direction::ingress : Direction::egress;
    }
    if (layout_.forwarding_status) flow.dropped = element::means_dropped(layout_.forwarding_status(record));
    if (layout_.firewall_event) flow.dropped |= layout_.firewall_event(record) == element::flow_denied;
  }

  void read_routing(RecordBytes record, Flow& flow) const {
    const Address bgp_next_hop = layout_.bgp_next_hop(record);
    flow.next_hop = bgp_next_hop == Address() ? layout_.ip_next_hop(record) : bgp_next_hop;
    flow.source_as = layout_.source_as(record);
    flow.destination_as = layout_.destination_as(record);
  }

  void count_section(const FrameSection& section, RecordBytes record, Bytes bytes, Flow& flow) {
    if (!section.run) bytes = {record + section.offset, section.length};
    const Bytes packet = section.is_frame ? ip_in_ethernet(bytes) : bytes;
    const std::uint64_t frame_bytes = section.frame_bytes(record);
    const std::uint64_t link_bytes = std::min<std::uint64_t>(frame_bytes, bytes.size() - packet.size());
    const bool is_ip = describe_packet(packet, frame_bytes - link_bytes, flow);
    const std::uint64_t judged_bytes = is_ip ? bytes.size() - packet.size() + flow.bytes : bytes.size();
    draft_.counters.count_record(frame_bytes != 0 ? frame_bytes : judged_bytes, 1, flow.sampling_rate);
    flow.packets = 1;
    if (!is_ip) {
      ++draft_.counters.non_ip;
      draft_.flows.pop_back();
    } else if (feed_.options().tunnels == Tunnels::inner) {
      describe_inner_packet(packet, flow);
    }
  }

  // Cuts the counts and the flow's time down to what earlier records of the connection have not covered.
  Counts keep_increase(RecordBytes record, const Counts& counts, Flow& flow) {
    using enum Connections::Report;
    const bool is_firewall = layout_.counting == Counting::firewall;
    // A firewall's events come by several templates, which need not agree on any other field.
    const std::uint64_t instance = is_firewall ? 0 : layout_.start.slot(record);
    const std::uint64_t place =
        is_firewall ? 0 : flow.input_interface * 4ULL + static_cast<std::uint8_t>(flow.direction);
    std::uint64_t key = FeedKeyHash{}(feed_.key());
    for (const std::uint64_t part : {flow.key(), layout_.connection_id(record), instance, place}) {
      key = AddressHash{}({key, part});
    }
    const auto kind = layout_.firewall_event(record) == element::flow_deleted ? final_total
                      : is_firewall                                           ? increment
                                                                              : total;
    const Connections::Increase increase = feed_.report_connection(key, kind, counts, flow.last);
    flow.first = std::clamp(increase.since, flow.first, flow.last);
    flow.exact_span = true;
    return increase.counts;
  }

  std::optional<double> find_general_rate(const KnownTemplate& known) const {
    const RateTable& own = announcer_.rates();
    for (const RateKey key :
         {RateKey{Scope::layout, known.definition.id}, RateKey{Scope::domain}, RateKey{Scope::system}}) {
      if (const auto rate = own.find(key)) return rate;
    }
    // Records that name no sampler can still only come from one of those announced.
    if (const auto rate = own.common_sampler_rate(); rate && !layout_.sampler && !own.has(Scope::interface)) {
      return rate;
    }
    return announcer_.device_rates().find({Scope::system});
  }

  // The next record with the same inputs takes the same rate, unless this one had a fault to be counted.
  [[gnu::noinline]] void choose_rate(RecordBytes record, const Flow& flow, RateInputs inputs) {
    const std::optional<double> announced = find_rate(record, flow);
    rate_ = feed_.choose_rate(announced);
    const bool is_sound =
        (inputs.stated == 0 || is_plausible_rate(inputs.stated)) && (announced || inputs.sampler == 0);
    last_inputs_ = rates_repeat_ && is_sound ? std::optional(inputs) : std::nullopt;
  }

  // The most specific announcement.
  std::optional<double> find_rate(RecordBytes record, const Flow& flow) {
    if (layout_.rate.any) {
      if (const auto rate = feed_.check_rate(read_rate(layout_.rate, record))) return rate;
    }
    const std::uint64_t sampler = layout_.sampler(record);
    if (layout_.sampler) {
      if (const auto rate = announcer_.rates().find({Scope::sampler, sampler})) return rate;
      if (const auto rate = announcer_.device_rates().find({Scope::sampler, sampler})) return rate;
    }
    if (announcer_.rates().has(Scope::interface)) {
      const bool leaving = flow.direction == Direction::egress || !layout_.input_interface;
      const RateKey key{Scope::interface, leaving ? flow.output_interface : flow.input_interface};
      if (const auto rate = announcer_.rates().find(key)) return rate;
    }
    // Sampler zero is how routers say that a flow was not sampled.
    if (!general_rate_ && sampler != 0) ++draft_.counters.unrated;
    return general_rate_;
  }

  [[gnu::always_inline]] Duration age_of(TimeKind kind, std::uint64_t value, std::uint32_t uptime_ms) const {
    constexpr std::uint32_t ntp_seconds_before_1970 = 2'208'988'800;
    const Duration stated = draft_.time.stated.time_since_epoch();
    const auto seconds_ago = [&](std::uint32_t seconds) {
      const auto whole = std::chrono::floor<std::chrono::seconds>(stated);
      return std::chrono::seconds(wrapped_difference(whole.count(), seconds)) + (stated - whole);
    };
    if (kind == TimeKind::uptime_ms) return Duration(wrapped_difference(uptime_ms, value));
    if (kind == TimeKind::milliseconds) return stated - bounded_ms(value);
    if (kind == TimeKind::seconds) return seconds_ago(value);
    if (kind == TimeKind::microseconds_ago) return Duration(value / 1000);
    const Duration fraction(((value & 0xffff'ffffU) * 1000 + (1U << 31U)) >> 32U);
    return seconds_ago((value >> 32U) - ntp_seconds_before_1970) - fraction;
  }

  std::uint32_t uptime_at_export(RecordBytes record, std::uint32_t flow_end_ms) {
    if (draft_.time.uptime_ms) return *draft_.time.uptime_ms;
    if (const std::uint64_t boot = layout_.boot_ms(record)) {
      return draft_.time.stated.time_since_epoch().count() - boot;
    }
    return feed_.clock().infer_uptime_ms(draft_.time.stated, flow_end_ms);
  }

  [[gnu::always_inline]] bool place(RecordBytes record, Flow& flow) {
    const TimeKind kind = layout_.end.kind;
    const std::uint64_t start = layout_.start.slot(record);
    const std::uint64_t end = layout_.end.slot(record);
    if (!has_plain_times_ || (start | end) == 0) return place_by_any_means(record, flow);
    return draft_.time.place(flow, age_of(kind, start, uptime_ms_), age_of(kind, end, uptime_ms_));
  }

  [[gnu::noinline]] bool place_by_any_means(RecordBytes record, Flow& flow) {
    using enum TimeKind;
    const TimeSlot& start = layout_.start.slot ? layout_.start : layout_.end;
    const TimeSlot& end = layout_.end.slot ? layout_.end : layout_.start;
    const std::uint64_t start_value = start.slot(record);
    const std::uint64_t end_value = end.slot(record);
    const auto stated_duration = [&] {
      return bounded_ms(layout_.duration_ms ? layout_.duration_ms(record)
                                            : layout_.duration_us(record) / 1000);
    };
    if ((start_value | end_value) == 0 && end.kind != microseconds_ago) {
      // A sampled packet is exported at once, and needs no time of its own.
      const bool has_duration = layout_.duration_ms || layout_.duration_us;
      return (layout_.section || layout_.is_one_packet || (has_duration && end.kind == absent)) &&
             draft_.time.place(flow, stated_duration(), Duration(0));
    }
    const bool by_uptime = start.kind == uptime_ms || end.kind == uptime_ms;
    const std::uint32_t uptime =
        by_uptime ? uptime_at_export(record, end.kind == uptime_ms ? end_value : start_value) : 0;
    Duration first_age = age_of(start.kind, start_value, uptime);
    Duration last_age = age_of(end.kind, end_value, uptime);
    if (!layout_.start.slot) first_age += stated_duration();
    if (!layout_.end.slot) {
      const bool has_duration =
          layout_.duration_ms || layout_.duration_us || layout_.section || layout_.is_one_packet;
      last_age = has_duration ? first_age - stated_duration() : std::min(first_age, Duration(0));
    }
    return draft_.time.place(flow, first_age, last_age);
  }

  const RecordLayout& layout_;
  Feed& feed_;
  const Feed& announcer_;  // of the rates: a relay may state them for all its exporters
  Draft& draft_;
  std::optional<double> general_rate_;
  bool rates_repeat_;     // with the inputs
  bool has_plain_times_;  // a start and an end of one kind, which need nothing more from the record
  bool is_plain_;
  std::uint32_t uptime_ms_;
  std::optional<RateInputs> last_inputs_;
  Rate rate_;
};

// Reads flow records that each name their exporter.
[[gnu::noinline]] bool read_relayed(const KnownTemplate& known, Bytes body, Origins& origins,
                                    std::vector<std::uint8_t>& gathered) {
  std::optional<FlowReader> reader;
  std::pair<Address, std::uint32_t> last_named;
  return for_each_record(known.layout, body, gathered, [&](RecordBytes record, Bytes section) {
    const std::pair<Address, std::uint32_t> named(known.layout.exporter(record), known.layout.domain(record));
    if (std::exchange(last_named, named) != named || !reader)
      reader.emplace(known, origins.feed_of(named.first, named.second), origins);
    reader->read(record, section);
  });
}

}  // namespace

bool fits(const RecordLayout& layout, Bytes body) {
  ByteCursor cursor(body);
  if (!layout.is_variable()) cursor.skip(body.size() - body.size() % layout.fixed_bytes);
  while (cursor.left() >= layout.least_record_bytes()) {
    for (std::size_t run = 0; run + 1 < layout.runs.size(); ++run) {
      cursor.skip(layout.runs[run]);
      take_variable(cursor);
    }
    cursor.skip(layout.runs.back());
  }
  return !cursor.failed() && (cursor.left() < 4 || is_zero_fill(cursor.rest()));
}

bool read_records(const KnownTemplate& known, Bytes body, Origins& origins,
                  std::vector<std::uint8_t>& gathered) {
  const RecordLayout& layout = known.layout;
  if (known.definition.is_options) {
    ByteCursor texts(body);
    return for_each_record(layout, body, gathered, [&](RecordBytes record, Bytes) {
      Feed& feed = read_options(layout, record, origins);
      if (!layout.name_field && !layout.description_field) return;
      InterfaceName named = take_interface_name(known, texts);
      named.exporter = feed.key().exporter;
      named.index = layout.scope_interface(record);
      origins.draft_of(origins.carrier()).interfaces.push_back(std::move(named));
    });
  }
  if (layout.exporter) return read_relayed(known, body, origins, gathered);
  FlowReader reader(known, origins.feed_of(), origins);
  return for_each_record(layout, body, gathered,
                         [&](RecordBytes record, Bytes section)
                             __attribute__((always_inline)) { reader.read(record, section); });
}

}  // namespace lacuna::wire
