// The information elements that the decoder reads, by their numbers in IANA's IPFIX registry. NetFlow v9 uses
// the same numbers.
#pragma once

#include <cstdint>

namespace lacuna::wire::element {

// Under this enterprise number, an element stands for its own reverse direction (RFC 5103).
inline constexpr std::uint32_t reverse_enterprise = 29305;

enum Number : std::uint16_t {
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
  source_ipv4_prefix = 44,
  destination_ipv4_prefix = 45,
  sampler_id = 48,
  sampler_random_interval = 50,
  flow_direction = 61,
  ip_next_hop_ipv6_address = 62,
  bgp_next_hop_ipv6_address = 63,
  octet_total_count = 85,
  packet_total_count = 86,
  forwarding_status = 89,
  bgp_next_adjacent_as_number = 128,
  bgp_prev_adjacent_as_number = 129,
  template_id = 145,
  flow_id = 148,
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
  udp_source_port = 180,
  udp_destination_port = 181,
  tcp_source_port = 182,
  tcp_destination_port = 183,
  initiator_octets = 231,
  responder_octets = 232,
  firewall_event = 233,
  ingress_physical_interface = 252,
  egress_physical_interface = 253,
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
  // Not IANA's: what Cisco's firewalls sent before 233 was assigned.
  old_firewall_event = 40005,
};

enum FirewallEvent : std::uint8_t { flow_deleted = 2, flow_denied = 3 };

// A forwarding status has two bits for what became of the packets, above six for why (RFC 7270, 4.12).
constexpr bool means_dropped(std::uint64_t status) {
  return (status & 0xc0U) == 0x80U;
}

// The scope fields of NetFlow v9 have numbers of their own (RFC 3954, 6.1).
enum Netflow9Scope : std::uint16_t { system_scope = 1, interface_scope = 2, template_scope = 5 };

}  // namespace lacuna::wire::element
