#include "ingest/wire/record_layout.hpp"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>

#include "ingest/wire/elements.hpp"

namespace lacuna::wire {
namespace {

using namespace element;

struct PlacedField : Field {
  std::uint32_t offset = 0;
  std::size_t run = 0;
};

FieldSlot slot_at(std::uint32_t offset, std::uint32_t length) {
  return {~0ULL >> (64 - 8 * length), offset + length};
}

// Where a template has an element twice, as for the inner header of a tunnel, the first counts.
class FieldFinder {
 public:
  explicit FieldFinder(std::span<const PlacedField> fields) : fields_(fields) {}

  const PlacedField* field(std::uint16_t element, std::uint16_t least, std::uint16_t most,
                           std::uint32_t enterprise = 0) const {
    const auto found = std::ranges::find_if(fields_, [&](const Field& candidate) {
      return candidate.element == element && candidate.enterprise == enterprise &&
             candidate.length >= least && candidate.length <= most;
    });
    return found == fields_.end() ? nullptr : &*found;
  }

  // The first of these that the template has.
  FieldSlot number(std::initializer_list<std::uint16_t> elements, std::uint32_t enterprise = 0) const {
    for (const std::uint16_t element : elements) {
      if (const auto* found = field(element, 1, 8, enterprise)) return slot_at(found->offset, found->length);
    }
    return {};
  }

  AddressSlots address(std::initializer_list<std::pair<Number, Number>> v4_and_v6) const {
    AddressSlots slots;
    for (const auto& [v4, v6] : v4_and_v6) {
      if (const auto* found = field(v4, 4, 4)) slots.v4 = slot_at(found->offset, 4);
      if (const auto* found = field(v6, 16, 16)) {
        slots.v6_high = slot_at(found->offset, 8);
        slots.v6_low = slot_at(found->offset + 8, 8);
      }
      if (slots.v4 || slots.v6_low) break;
    }
    return slots;
  }

  TimeSlot time(std::initializer_list<std::pair<Number, TimeKind>> choices) const {
    for (const auto& [element, kind] : choices) {
      if (const FieldSlot slot = number({element})) return {slot, kind};
    }
    return {};
  }

 private:
  std::span<const PlacedField> fields_;
};

void find_ends(const FieldFinder& find, RecordLayout& layout) {
  layout.source =
      find.address({{source_ipv4_address, source_ipv6_address}, {source_ipv4_prefix, source_ipv6_prefix}});
  layout.destination = find.address({{destination_ipv4_address, destination_ipv6_address},
                                     {destination_ipv4_prefix, destination_ipv6_prefix}});
  layout.bgp_next_hop = find.address({{bgp_next_hop_ipv4_address, bgp_next_hop_ipv6_address}});
  layout.ip_next_hop = find.address({{ip_next_hop_ipv4_address, ip_next_hop_ipv6_address}});
  layout.source_as = find.number({bgp_source_as_number, bgp_prev_adjacent_as_number});
  layout.destination_as = find.number({bgp_destination_as_number, bgp_next_adjacent_as_number});
  layout.has_routing = layout.bgp_next_hop.v4 || layout.bgp_next_hop.v6_low || layout.ip_next_hop.v4 ||
                       layout.ip_next_hop.v6_low || layout.source_as || layout.destination_as;
  layout.input_interface = find.number({ingress_interface, ingress_physical_interface});
  layout.output_interface = find.number({egress_interface, egress_physical_interface});
  layout.source_port = find.number({source_transport_port, tcp_source_port, udp_source_port});
  layout.destination_port =
      find.number({destination_transport_port, tcp_destination_port, udp_destination_port});
  layout.protocol = find.number({protocol_identifier});
  layout.tcp_flags = find.number({tcp_control_bits});
  layout.reverse_tcp_flags = find.number({tcp_control_bits}, reverse_enterprise);
  layout.direction = find.number({flow_direction});
}

void find_counters(const FieldFinder& find, RecordLayout& layout) {
  layout.forwarding_status = find.number({forwarding_status});
  layout.firewall_event = find.number({firewall_event, old_firewall_event});
  layout.connection_id = find.number({flow_id});
  layout.bytes = find.number({octet_delta_count, octet_total_count, initiator_octets, post_octet_delta_count,
                              layer2_octet_delta_count});
  layout.packets =
      find.number({packet_delta_count, packet_total_count, initiator_packets, post_packet_delta_count});
  layout.reverse_bytes = find.number({octet_delta_count, octet_total_count}, reverse_enterprise);
  layout.reverse_packets = find.number({packet_delta_count, packet_total_count}, reverse_enterprise);
  if (find.number({octet_delta_count})) return;

  if (find.number({octet_total_count})) {
    // Without these, one flow's totals cannot be told from those of the next between the same ports.
    const bool identified = layout.start.slot || layout.connection_id || layout.firewall_event;
    if (identified && !find.number({packet_delta_count})) layout.counting = Counting::running_totals;
  } else if (find.number({initiator_octets})) {
    layout.reverse_bytes = find.number({responder_octets});
    layout.reverse_packets = find.number({responder_packets});
    if (layout.firewall_event) layout.counting = Counting::firewall;
  }
}

void find_times(const FieldFinder& find, RecordLayout& layout) {
  using enum TimeKind;
  layout.start = find.time({{flow_start_milliseconds, milliseconds},
                            {flow_start_microseconds, ntp},
                            {flow_start_nanoseconds, ntp},
                            {flow_start_delta_microseconds, microseconds_ago},
                            {flow_start_seconds, seconds},
                            {flow_start_sys_up_time, uptime_ms}});
  layout.end = find.time({{flow_end_milliseconds, milliseconds},
                          {flow_end_microseconds, ntp},
                          {flow_end_nanoseconds, ntp},
                          {flow_end_delta_microseconds, microseconds_ago},
                          {flow_end_seconds, seconds},
                          {flow_end_sys_up_time, uptime_ms},
                          {observation_time_milliseconds, milliseconds},
                          {observation_time_microseconds, ntp},
                          {observation_time_nanoseconds, ntp},
                          {observation_time_seconds, seconds}});
  layout.duration_ms = find.number({flow_duration_milliseconds});
  layout.duration_us = find.number({flow_duration_microseconds});
  layout.boot_ms = find.number({system_init_time_milliseconds});
}

void find_sampling(const FieldFinder& find, RecordLayout& layout) {
  layout.sampler = find.number({sampler_id, selector_id});
  RateSlots& rate = layout.rate;
  rate.population = find.number({sampling_population});
  rate.size = find.number({sampling_size});
  rate.packet_interval = find.number({sampling_packet_interval});
  rate.packet_space = find.number({sampling_packet_space});
  rate.time_interval = find.number({sampling_time_interval});
  rate.time_space = find.number({sampling_time_space});
  rate.random_interval = find.number({sampler_random_interval});
  rate.interval = find.number({sampling_interval});
  rate.probability = find.number({sampling_probability});
  rate.any = rate.population || rate.packet_interval || rate.time_interval || rate.random_interval ||
             rate.interval || rate.probability;
  if (rate.population || rate.packet_interval || rate.time_interval || rate.probability) return;
  if (!rate.random_interval) rate.sole = rate.interval;
  if (!rate.interval) rate.sole = rate.random_interval;
}

void find_section(const FieldFinder& find, RecordLayout& layout) {
  const PlacedField* frame = find.field(data_link_frame_section, 1, variable_length);
  // A flow record with counters of its own may carry its first packet as an illustration.
  const PlacedField* packet =
      layout.bytes ? nullptr : find.field(ip_header_packet_section, 1, variable_length);
  const PlacedField* found = frame != nullptr ? frame : packet;
  if (found == nullptr) return;
  layout.section = {.is_frame = frame != nullptr,
                    .run = found->length == variable_length ? std::optional(found->run) : std::nullopt,
                    .offset = found->offset,
                    .length = found->length,
                    .frame_bytes = find.number({data_link_frame_size})};
}

}  // namespace

RecordLayout::RecordLayout(const Template& definition, bool is_ipfix) : runs(1) {
  std::vector<PlacedField> placed;
  placed.reserve(definition.fields.size());
  for (const Field& field : definition.fields) {
    placed.push_back({field, static_cast<std::uint32_t>(fixed_bytes), runs.size() - 1});
    if (field.length == variable_length) {
      runs.push_back(0);
    } else {
      runs.back() += field.length;
      fixed_bytes += field.length;
    }
  }
  const std::size_t scopes = std::min<std::size_t>(definition.scope_fields, placed.size());
  const std::span<const PlacedField> fields = placed;
  const FieldFinder find(fields.subspan(is_ipfix ? 0 : scopes));
  find_ends(find, *this);
  find_times(find, *this);
  find_counters(find, *this);
  find_sampling(find, *this);
  find_section(find, *this);

  scope_interface = input_interface ? input_interface : output_interface;
  scope_template = find.number({template_id});
  if (is_ipfix) return;
  const FieldFinder find_scope(fields.first(scopes));
  if (const FieldSlot slot = find_scope.number({interface_scope})) scope_interface = slot;
  if (const FieldSlot slot = find_scope.number({template_scope})) scope_template = slot;
  scope_is_system = scopes == 1 && placed.front().element == system_scope;
}

}  // namespace lacuna::wire
