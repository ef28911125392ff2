#include "ingest/wire/records.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "ingest/wire/elements.hpp"
#include "ingest/wire/frame.hpp"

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

// Templates that serve both versions of IP leave the other one's field at zero.
[[gnu::always_inline]] inline Address read_address(const AddressSlots& slots, RecordBytes record) {
  const auto v4 = static_cast<std::uint32_t>(slots.v4(record));
  if (v4 != 0) return Address::from_v4(v4);
  if (!slots.v6_low) return {};
  return {slots.v6_high(record), slots.v6_low(record)};
}

// Zero if the record states none.
double read_rate(const RateSlots& slots, RecordBytes record) {
  const auto read = [&](const FieldSlot& slot) { return static_cast<double>(slot(record)); };
  if (read(slots.size) > 0 && read(slots.population) > 0) return read(slots.population) / read(slots.size);
  if (const double taken = read(slots.packet_interval); taken > 0) {
    // With no space beside it, the interval is meant as one in so many.
    return slots.packet_space ? (taken + read(slots.packet_space)) / taken : taken;
  }
  if (read(slots.random_interval) > 0) return read(slots.random_interval);
  if (read(slots.interval) > 0) return read(slots.interval);
  if (const std::uint64_t bits = slots.probability(record); bits != 0) {
    const bool is_wide = slots.probability.mask == ~0ULL;
    const double probability =
        is_wide ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    return probability == 0 ? 0 : 1 / probability;
  }
  const double taken = read(slots.time_interval);
  return taken > 0 && slots.time_space ? (taken + read(slots.time_space)) / taken : 0;
}

// Far enough from the limits of a Duration that sums of such values cannot overflow.
Duration bounded_ms(std::uint64_t milliseconds) {
  return Duration(std::min(milliseconds, std::uint64_t{1} << 60U));
}

void read_options(const RecordLayout& layout, RecordBytes record, Feed& feed, Draft::Counters& counters) {
  ++counters.contents.options_records;
  if (const std::uint64_t boot = layout.boot_ms(record))
    feed.clock().announce_boot(Timestamp(bounded_ms(boot)));
  const std::optional<double> rate = feed.check_rate(read_rate(layout.rate, record));
  if (!rate) return;
  const auto announce = [&](Scope scope, std::uint64_t id) {
    if (feed.announce_rate({scope, id}, *rate)) counters.new_rate = *rate;
  };
  // No interface or template has the number zero, so such a scope narrows nothing.
  const std::uint64_t interface = layout.scope_interface(record);
  const std::uint64_t template_id = layout.scope_template(record);
  if (layout.sampler) announce(Scope::sampler, layout.sampler(record));
  if (interface != 0) {
    announce(Scope::interface, interface);
  } else if (template_id != 0) {
    announce(Scope::layout, template_id);
  } else if (!layout.sampler) {
    announce(layout.scope_is_system ? Scope::system : Scope::domain, 0);
  }
}

// Reads the flow records of one set.
class FlowReader {
 public:
  FlowReader(const KnownTemplate& known, Feed& feed, Draft& draft)
      : layout_(known.layout),
        feed_(feed),
        draft_(draft),
        general_rate_(find_general_rate(known)),
        rates_repeat_((!layout_.rate.any || layout_.rate.sole) && !feed.rates().has(Scope::interface)),
        has_plain_times_(layout_.start.slot && layout_.start.kind == layout_.end.kind &&
                         (layout_.end.kind != TimeKind::uptime_ms || draft.time.uptime_ms)),
        has_plain_counts_(layout_.counting == Counting::increments && !layout_.section &&
                          !layout_.reverse_bytes && !layout_.reverse_packets),
        uptime_ms_(draft.time.uptime_ms.value_or(0)) {}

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
    if (!has_plain_counts_) return count(record, section, flow);
    flow.bytes = layout_.bytes(record);
    flow.packets = layout_.packets(record);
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

  [[gnu::noinline]] void count(RecordBytes record, Bytes section, Flow& flow) {
    if (layout_.section) return count_section(*layout_.section, record, section, flow);

    Counts counts{layout_.bytes(record), layout_.packets(record), layout_.reverse_bytes(record),
                  layout_.reverse_packets(record)};
    // What a teardown repeats was exported before. Running totals are exported anew each time.
    if (layout_.counting == Counting::firewall) counts = keep_increase(record, counts, flow);
    draft_.counters.count_record(counts.bytes + counts.reverse_bytes, counts.packets + counts.reverse_packets,
                                 rate_.value);
    if (layout_.counting == Counting::running_totals) counts = keep_increase(record, counts, flow);
    flow.bytes = counts.bytes;
    flow.packets = counts.packets;
    const bool has_forward = (counts.bytes | counts.packets) != 0;
    if ((counts.reverse_bytes | counts.reverse_packets) != 0) {
      Flow& back = has_forward ? draft_.flows.emplace_back(flow) : flow;
      back.turn_round(counts.reverse_bytes, counts.reverse_packets);
      back.tcp_flags = layout_.reverse_tcp_flags(record);
    } else if (!has_forward) {
      draft_.flows.pop_back();
    }
  }

  [[gnu::always_inline]] void read_keys(RecordBytes record, Flow& flow) const {
    flow.source = read_address(layout_.source, record);
    flow.destination = read_address(layout_.destination, record);
    if (layout_.has_routing) read_routing(record, flow);
    flow.input_interface = layout_.input_interface(record);
    flow.output_interface = layout_.output_interface(record);
    flow.source_port = layout_.source_port(record);
    flow.destination_port = layout_.destination_port(record);
    flow.protocol = layout_.protocol(record);
    flow.tcp_flags = layout_.tcp_flags(record);
    if (layout_.direction && layout_.direction(record) <= 1) {
      flow.direction = layout_.direction(record) == 0 ? Direction::ingress : Direction::egress;
    }
    if (layout_.forwarding_status) flow.dropped = element::means_dropped(layout_.forwarding_status(record));
    if (layout_.firewall_event) flow.dropped |= layout_.firewall_event(record) == element::flow_denied;
  }

  void read_routing(RecordBytes record, Flow& flow) const {
    const Address bgp_next_hop = read_address(layout_.bgp_next_hop, record);
    flow.next_hop = bgp_next_hop == Address() ? read_address(layout_.ip_next_hop, record) : bgp_next_hop;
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
    if (is_ip) return;
    ++draft_.counters.non_ip;
    draft_.flows.pop_back();
  }

  // Cuts the counts and the flow's time down to what earlier records of the connection have not covered.
  Counts keep_increase(RecordBytes record, const Counts& counts, Flow& flow) {
    using enum Connections::Report;
    const std::uint64_t ports = flow.source_port << 16U | flow.destination_port;
    const bool is_firewall = layout_.counting == Counting::firewall;
    // A firewall's events come by several templates, which need not agree on any other field.
    const std::uint64_t instance = is_firewall ? 0 : layout_.start.slot(record);
    const std::uint64_t place =
        is_firewall ? 0 : flow.input_interface * 4ULL + static_cast<std::uint8_t>(flow.direction);
    std::uint64_t key = FeedKeyHash{}(feed_.key());
    for (const std::uint64_t part :
         {flow.source.high, flow.source.low, flow.destination.high, flow.destination.low, ports,
          std::uint64_t{flow.protocol}, layout_.connection_id(record), instance, place}) {
      key = AddressHash{}({key, part});
    }
    const auto kind = layout_.firewall_event(record) == element::flow_deleted ? final_total
                      : is_firewall                                           ? increment
                                                                              : total;
    const Connections::Increase increase = feed_.connections().report(key, kind, counts, flow.last);
    flow.first = std::clamp(increase.since, flow.first, flow.last);
    return increase.counts;
  }

  std::optional<double> find_general_rate(const KnownTemplate& known) const {
    const RateTable& own = feed_.rates();
    for (const RateKey key :
         {RateKey{Scope::layout, known.definition.id}, RateKey{Scope::domain}, RateKey{Scope::system}}) {
      if (const auto rate = own.find(key)) return rate;
    }
    // Records that name no sampler can still only come from one of those announced.
    if (const auto rate = own.common_sampler_rate(); rate && !layout_.sampler && !own.has(Scope::interface)) {
      return rate;
    }
    return feed_.device_rates().find({Scope::system});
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
      if (const auto rate = feed_.rates().find({Scope::sampler, sampler})) return rate;
      if (const auto rate = feed_.device_rates().find({Scope::sampler, sampler})) return rate;
    }
    if (feed_.rates().has(Scope::interface)) {
      const bool leaving = flow.direction == Direction::egress || !layout_.input_interface;
      const RateKey key{Scope::interface, leaving ? flow.output_interface : flow.input_interface};
      if (const auto rate = feed_.rates().find(key)) return rate;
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
      return (layout_.section || (has_duration && end.kind == absent)) &&
             draft_.time.place(flow, stated_duration(), Duration(0));
    }
    const bool by_uptime = start.kind == uptime_ms || end.kind == uptime_ms;
    const std::uint32_t uptime =
        by_uptime ? uptime_at_export(record, end.kind == uptime_ms ? end_value : start_value) : 0;
    Duration first_age = age_of(start.kind, start_value, uptime);
    Duration last_age = age_of(end.kind, end_value, uptime);
    if (!layout_.start.slot) first_age += stated_duration();
    if (!layout_.end.slot) {
      const bool has_duration = layout_.duration_ms || layout_.duration_us || layout_.section;
      last_age = has_duration ? first_age - stated_duration() : std::min(first_age, Duration(0));
    }
    return draft_.time.place(flow, first_age, last_age);
  }

  const RecordLayout& layout_;
  Feed& feed_;
  Draft& draft_;
  std::optional<double> general_rate_;
  bool rates_repeat_;      // with the inputs
  bool has_plain_times_;   // a start and an end of one kind, which need nothing more from the record
  bool has_plain_counts_;  // what is new, one way
  std::uint32_t uptime_ms_;
  std::optional<RateInputs> last_inputs_;
  Rate rate_;
};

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

bool read_records(const KnownTemplate& known, Bytes body, Feed& feed, Draft& draft,
                  std::vector<std::uint8_t>& gathered) {
  if (known.definition.is_options) {
    return for_each_record(known.layout, body, gathered, [&](RecordBytes record, Bytes) {
      read_options(known.layout, record, feed, draft.counters);
    });
  }
  FlowReader reader(known, feed, draft);
  return for_each_record(known.layout, body, gathered,
                         [&](RecordBytes record, Bytes section)
                             __attribute__((always_inline)) { reader.read(record, section); });
}

}  // namespace lacuna::wire
