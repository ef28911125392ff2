#include "ingest/wire/record_layout.hpp"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>

#include "ingest/wire/elements.hpp"

namespace lacuna::wire {
namespace {

using namespace element;

// More of them would make every record slow to read.
constexpr std::size_t most_juniper_properties = 16;

struct PlacedField {
  std::uint64_t element = 0;  // with its enterprise
  std::uint16_t length = 0;
  std::uint32_t offset = 0;
  std::size_t run = 0;
};

FieldSlot slot_at(std::uint32_t offset, std::uint32_t length) {
  return {~0ULL >> (64 - 8 * length), offset + length};
}

// Where a template has an element twice, the first counts.
class FieldFinder {
 public:
  using Elements = std::initializer_list<std::uint64_t>;

  explicit FieldFinder(std::span<const PlacedField> fields) : fields_(fields) {}

  // Finds only what follows the first of these elements.
  FieldFinder after(Elements elements) const {
    const auto first = std::ranges::find_first_of(fields_, elements, {}, &PlacedField::element);
    return FieldFinder({first == fields_.end() ? first : first + 1, fields_.end()});
  }

  const PlacedField* field(std::uint64_t element, std::uint16_t least, std::uint16_t most) const {
    const auto found = std::ranges::find_if(fields_, [&](const PlacedField& candidate) {
      return candidate.element == element && candidate.length >= least && candidate.length <= most;
    });
    return found == fields_.end() ? nullptr : &*found;
  }

  // The first of these that the template has.
  FieldSlot number(Elements elements) const {
    for (const std::uint64_t element : elements) {
      if (const auto* found = field(element, 1, 8)) return slot_at(found->offset, found->length);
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
      if (slots) break;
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

void find_headers(const FieldFinder& find, RecordLayout& layout) {
  layout.header = {
      .source = find.address({{source_ipv4_address, source_ipv6_address},
                              {source_ipv4_prefix, source_ipv6_prefix},
                              {client_ipv4_address, client_ipv6_address},
                              {tenant_source_ipv4_address, tenant_source_ipv6_address},
                              {post_nat_source_ipv4_address, post_nat_source_ipv6_address}}),
      .destination = find.address({{destination_ipv4_address, destination_ipv6_address},
                                   {destination_ipv4_prefix, destination_ipv6_prefix},
                                   {server_ipv4_address, server_ipv6_address},
                                   {tenant_destination_ipv4_address, tenant_destination_ipv6_address}}),
      .source_port =
          find.number({source_transport_port, tcp_source_port, udp_source_port, client_transport_port}),
      .destination_port = find.number(
          {destination_transport_port, tcp_destination_port, udp_destination_port, server_transport_port}),
      .protocol = find.number({protocol_identifier})};
  layout.translated = {
      .destination = find.address({{post_nat_destination_ipv4_address, post_nat_destination_ipv6_address},
                                   {old_post_nat_destination_address, old_post_nat_destination_address}}),
      .destination_port = find.number({post_napt_destination_transport_port, old_post_nat_destination_port})};
  layout.inner = {find.address({{tenant_source_ipv4_address, tenant_source_ipv6_address}}),
                  find.address({{tenant_destination_ipv4_address, tenant_destination_ipv6_address}}),
                  find.number({tenant_source_port}), find.number({tenant_destination_port}),
                  find.number({tenant_protocol})};
  if (layout.inner.source) return;
  // Repeated elements describe the headers from the outside in (RFC 7011, 8).
  const auto next_address = [&](Number v4, Number v6) { return find.after({v4, v6}).address({{v4, v6}}); };
  const auto next_number = [&](Number element) { return find.after({element}).number({element}); };
  layout.inner = {next_address(source_ipv4_address, source_ipv6_address),
                  next_address(destination_ipv4_address, destination_ipv6_address),
                  next_number(source_transport_port), next_number(destination_transport_port),
                  next_number(protocol_identifier)};
}

void find_path(const FieldFinder& find, RecordLayout& layout) {
  layout.bgp_next_hop = find.address({{bgp_next_hop_ipv4_address, bgp_next_hop_ipv6_address}});
  layout.ip_next_hop = find.address({{ip_next_hop_ipv4_address, ip_next_hop_ipv6_address}});
  layout.source_as = find.number({bgp_source_as_number, bgp_prev_adjacent_as_number});
  layout.destination_as = find.number({bgp_destination_as_number, bgp_next_adjacent_as_number});
  layout.has_routing = layout.bgp_next_hop || layout.ip_next_hop || layout.source_as || layout.destination_as;
  layout.input_interface = find.number({ingress_interface, ingress_physical_interface});
  layout.output_interface = find.number({egress_interface, egress_physical_interface});
  layout.physical_input = find.number({ingress_physical_interface});
  layout.physical_output = find.number({egress_physical_interface});
  layout.direction = find.number({flow_direction});
  layout.exporter = find.address({{original_exporter_ipv4_address, original_exporter_ipv6_address},
                                  {exporter_ipv4_address, exporter_ipv6_address}});
  layout.domain = find.number({original_observation_domain_id});
}

void find_marks(const FieldFinder& find, RecordLayout& layout) {
  layout.tcp_flags = find.number({tcp_control_bits});
  layout.reverse_tcp_flags = find.number({reverse_of(tcp_control_bits)});
  layout.forwarding_status = find.number({forwarding_status});
  layout.firewall_event = find.number({firewall_event, old_firewall_event});
  layout.connection_id = find.number({flow_id});
  for (FieldFinder rest = find; layout.juniper_properties.size() < most_juniper_properties;
       rest = rest.after({juniper_common_property})) {
    const FieldSlot property = rest.number({juniper_common_property});
    if (!property) break;
    layout.juniper_properties.push_back(property);
  }
}

void find_counters(const FieldFinder& find, RecordLayout& layout) {
  layout.counts = {
      find.number({octet_delta_count, octet_total_count, client_network_bytes, initiator_octets,
                   post_octet_delta_count, layer2_octet_delta_count, post_layer2_octet_delta_count,
                   post_octet_total_count, layer2_octet_total_count, transport_octet_delta_count}),
      find.number({packet_delta_count, packet_total_count, initiator_packets, post_packet_delta_count,
                   post_packet_total_count, transport_packet_delta_count})};
  const auto counts_by = [&](FieldFinder::Elements elements) {
    return layout.counts.bytes && layout.counts.bytes.end == find.number(elements).end;
  };
  layout.reverse = {find.number({reverse_of(octet_delta_count), reverse_of(octet_total_count)}),
                    find.number({reverse_of(packet_delta_count), reverse_of(packet_total_count)})};
  layout.payload_only = counts_by({initiator_octets, transport_octet_delta_count});

  if (counts_by({octet_total_count, post_octet_total_count, layer2_octet_total_count})) {
    // Without these, one flow's totals cannot be told from those of the next between the same ports.
    const bool identified = layout.start.slot || layout.connection_id || layout.firewall_event;
    if (identified && !find.number({packet_delta_count})) layout.counting = Counting::running_totals;
  } else if (counts_by({client_network_bytes, initiator_octets})) {
    layout.reverse = {find.number({server_network_bytes, responder_octets}),
                      find.number({responder_packets})};
    if (layout.firewall_event) layout.counting = Counting::firewall;
    if (find.address({{source_ipv4_address, source_ipv6_address}}))
      layout.biflow_direction = find.number({biflow_direction});
  } else {
    layout.leaving = {find.number({post_octet_delta_count}), find.number({post_packet_delta_count})};
    layout.dropped = {find.number({dropped_octet_delta_count}), find.number({dropped_packet_delta_count})};
  }
  if (layout.counts) return;
  layout.counts.bytes = find.number({ip_total_length, total_length_ipv4, data_link_frame_size});
  layout.is_one_packet = static_cast<bool>(layout.counts.bytes);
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
  layout.active_timeout = find.number({flow_active_timeout});
}

void find_sampling(const FieldFinder& find, RecordLayout& layout) {
  layout.sampler = find.number({sampler_id, selector_id});
  RateSlots& rate = layout.rate;
  rate.population = find.number({sampling_population});
  rate.size = find.number({sampling_size});
  rate.packet_interval = find.number({sampling_packet_interval, sampling_flow_interval});
  rate.packet_space = find.number({sampling_packet_space, sampling_flow_spacing});
  // ipt_NETFLOW, known by the widths of these fields, takes the spacing to include the flow that it selects.
  if (find.field(sampling_flow_interval, 1, 1) != nullptr &&
      find.field(sampling_flow_spacing, 2, 2) != nullptr) {
    rate.size = std::exchange(rate.packet_interval, {});
    rate.population = std::exchange(rate.packet_space, {});
  }
  rate.time_interval = find.number({sampling_time_interval, flow_sampling_time_interval});
  rate.time_space = find.number({sampling_time_space, flow_sampling_time_spacing});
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
  const bool has_counters = layout.counts.bytes && !layout.is_one_packet;
  if (frame == nullptr && !has_counters) frame = find.field(layer2_packet_section_data, 1, variable_length);
  const PlacedField* packet =
      has_counters ? nullptr : find.field(ip_header_packet_section, 1, variable_length);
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
    const bool is_ciscos = !is_ipfix && field.element >= enterprise_bit;
    const std::uint64_t element =
        is_ciscos ? of(cisco, field.element - enterprise_bit) : of(field.enterprise, field.element);
    placed.push_back({element, field.length, static_cast<std::uint32_t>(fixed_bytes), runs.size() - 1});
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
  find_headers(find, *this);
  find_path(find, *this);
  find_marks(find, *this);
  find_times(find, *this);
  find_counters(find, *this);
  find_sampling(find, *this);
  find_section(find, *this);

  scope_interface = input_interface ? input_interface : output_interface;
  scope_template = find.number({template_id});
  const auto place_of = [&](Number element) -> std::optional<std::size_t> {
    const PlacedField* found = find.field(element, 1, variable_length);
    return found != nullptr ? std::optional(found - placed.data()) : std::nullopt;
  };
  name_field = place_of(interface_name);
  description_field = place_of(interface_description);
  const FieldFinder find_scope(fields.first(scopes));
  if (!domain) domain = find_scope.number({observation_domain_id});
  if (is_ipfix) return;
  if (const FieldSlot slot = find_scope.number({interface_scope})) scope_interface = slot;
  if (const FieldSlot slot = find_scope.number({template_scope})) scope_template = slot;
  scope_is_system = scopes == 1 && placed.front().element == system_scope;
}

}  // namespace lacuna::wire
