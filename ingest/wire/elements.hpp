// The information elements that the decoder reads, by their numbers in IANA's IPFIX registry and in their
// vendors'. NetFlow v9 uses the same numbers.
#pragma once

#include <cstdint>

namespace lacuna::wire::element {

enum Enterprise : std::uint32_t {
  cisco = 9,
  juniper = 2636,
  vmware = 6876,
  reverse_enterprise = 29305,  // an element stands for its own reverse direction (RFC 5103)
};

// Marks an enterprise's element in a template. NetFlow v9 names no enterprise, and there it marks Cisco's.
inline constexpr std::uint16_t enterprise_bit = 0x8000;

constexpr std::uint64_t of(std::uint32_t enterprise, std::uint16_t number) {
  return std::uint64_t{enterprise} << 16U | number;
}

enum Number : std::uint64_t {
  octet_delta_count = 1,
  packet_delta_count = 2,
  protocol_identifier = 4,
  tcp_control_bits = 6,
  source_transport_port = 7,
  source_ipv4_address = 8,
  ingress_interface = 10,
  destination_transport_port = 11,
  destination_ipv4_address = 12,
  egress_interface = 14,
  ip_next_hop_ipv4_address = 15,
  bgp_source_as_number = 16,
  bgp_destination_as_number = 17,
  bgp_next_hop_ipv4_address = 18,
  flow_end_sys_up_time = 21,
  flow_start_sys_up_time = 22,
  post_octet_delta_count = 23,
  post_packet_delta_count = 24,
  source_ipv6_address = 27,
  destination_ipv6_address = 28,
  sampling_interval = 34,
  flow_active_timeout = 36,
  source_ipv4_prefix = 44,
  destination_ipv4_prefix = 45,
  sampler_id = 48,
  sampler_random_interval = 50,
  flow_direction = 61,
  ip_next_hop_ipv6_address = 62,
  bgp_next_hop_ipv6_address = 63,
  interface_name = 82,
  interface_description = 83,
  octet_total_count = 85,
  packet_total_count = 86,
  forwarding_status = 89,
  layer2_packet_section_data = 104,
  bgp_next_adjacent_as_number = 128,
  bgp_prev_adjacent_as_number = 129,
  exporter_ipv4_address = 130,
  exporter_ipv6_address = 131,
  dropped_octet_delta_count = 132,
  dropped_packet_delta_count = 133,
  template_id = 145,
  flow_id = 148,
  observation_domain_id = 149,
  flow_start_seconds = 150,
  flow_end_seconds = 151,
  flow_start_milliseconds = 152,
  flow_end_milliseconds = 153,
  flow_start_microseconds = 154,
  flow_end_microseconds = 155,
  flow_start_nanoseconds = 156,
  flow_end_nanoseconds = 157,
  flow_start_delta_microseconds = 158,
  flow_end_delta_microseconds = 159,
  system_init_time_milliseconds = 160,
  flow_duration_milliseconds = 161,
  flow_duration_microseconds = 162,
  destination_ipv6_prefix = 169,
  source_ipv6_prefix = 170,
  post_octet_total_count = 171,
  post_packet_total_count = 172,
  udp_source_port = 180,
  udp_destination_port = 181,
  tcp_source_port = 182,
  tcp_destination_port = 183,
  total_length_ipv4 = 190,
  ip_total_length = 224,
  post_nat_source_ipv4_address = 225,
  post_nat_destination_ipv4_address = 226,
  post_napt_destination_transport_port = 228,
  initiator_octets = 231,
  responder_octets = 232,
  firewall_event = 233,
  biflow_direction = 239,
  ingress_physical_interface = 252,
  egress_physical_interface = 253,
  post_nat_source_ipv6_address = 281,
  post_nat_destination_ipv6_address = 282,
  initiator_packets = 298,
  responder_packets = 299,
  selector_id = 302,
  sampling_packet_interval = 305,
  sampling_packet_space = 306,
  sampling_time_interval = 307,
  sampling_time_space = 308,
  sampling_size = 309,
  sampling_population = 310,
  sampling_probability = 311,
  data_link_frame_size = 312,
  ip_header_packet_section = 313,
  data_link_frame_section = 315,
  observation_time_seconds = 322,
  observation_time_milliseconds = 323,
  observation_time_microseconds = 324,
  observation_time_nanoseconds = 325,
  layer2_octet_delta_count = 352,
  layer2_octet_total_count = 353,
  sampling_flow_interval = 396,
  sampling_flow_spacing = 397,
  flow_sampling_time_interval = 398,
  flow_sampling_time_spacing = 399,
  transport_octet_delta_count = 401,
  transport_packet_delta_count = 402,
  original_exporter_ipv4_address = 403,
  original_exporter_ipv6_address = 404,
  original_observation_domain_id = 405,
  post_layer2_octet_delta_count = 417,

  // What Cisco's firewalls sent before IANA had numbers for these.
  old_post_nat_destination_address = of(cisco, 40002 - enterprise_bit),
  old_post_nat_destination_port = of(cisco, 40004 - enterprise_bit),
  old_firewall_event = of(cisco, 40005 - enterprise_bit),
  // Cisco's Application Visibility and Control describes a connection by its client and server.
  server_network_bytes = of(cisco, 8337),
  client_network_bytes = of(cisco, 8338),
  client_ipv4_address = of(cisco, 12236),
  server_ipv4_address = of(cisco, 12237),
  client_ipv6_address = of(cisco, 12238),
  server_ipv6_address = of(cisco, 12239),
  client_transport_port = of(cisco, 12240),
  server_transport_port = of(cisco, 12241),

  juniper_common_property = of(juniper, 137),

  // The packet inside one of VMware's overlays.
  tenant_protocol = of(vmware, 880),
  tenant_source_ipv4_address = of(vmware, 881),
  tenant_destination_ipv4_address = of(vmware, 882),
  tenant_source_ipv6_address = of(vmware, 883),
  tenant_destination_ipv6_address = of(vmware, 884),
  tenant_source_port = of(vmware, 886),
  tenant_destination_port = of(vmware, 887),
};

constexpr std::uint64_t reverse_of(Number number) {
  return of(reverse_enterprise, number);
}

// As a biflow's direction, this says that its destination began it.
inline constexpr std::uint64_t reverse_initiator = 2;

enum FirewallEvent : std::uint8_t { flow_deleted = 2, flow_denied = 3 };

// A forwarding status has two bits for what became of the packets, above six for why (RFC 7270, 4.12).
constexpr bool means_dropped(std::uint64_t status) {
  return (status & 0xc0U) == 0x80U;
}

// The top six bits of one of Juniper's common properties say what the rest is. One kind is the code of the
// exception for which the packet was dropped, or zero if it was not.
constexpr bool is_juniper_exception(std::uint64_t property, unsigned bits) {
  constexpr std::uint64_t exception_code = 2;
  const unsigned value_bits = bits - 6;
  return property >> value_bits == exception_code && property != exception_code << value_bits;
}

// The scope fields of NetFlow v9 have numbers of their own (RFC 3954, 6.1).
enum Netflow9Scope : std::uint16_t { system_scope = 1, interface_scope = 2, template_scope = 5 };

}  // namespace lacuna::wire::element
