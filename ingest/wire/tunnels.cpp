#include "ingest/wire/tunnels.hpp"

#include <netinet/in.h>

#include <bit>

#include "ingest/wire/frame.hpp"

namespace lacuna::wire {
namespace {

constexpr int most_nested_tunnels = 4;

enum TunnelPort : std::uint16_t {
  gtp_user_port = 2152,
  gre_port = 4754,
  vxlan_port = 4789,
  vxlan_gpe_port = 4790,
  geneve_port = 6081,
  mpls_port = 6635,
  linux_vxlan_port = 8472,
};

// GRE and Geneve name their payload by its EtherType, and have one for a whole frame.
Bytes ip_in_payload(std::uint16_t type, Bytes payload) {
  constexpr std::uint16_t bridged_ethernet = 0x6558;
  return type == bridged_ethernet ? ip_in_ethernet(payload) : ip_after_ether_type(type, payload);
}

// RFC 2784 and 2890.
Bytes ip_in_gre(ByteCursor header) {
  constexpr unsigned checksum_key_and_sequence = 0xb000;
  const unsigned flags = header.u16();
  const std::uint16_t type = header.u16();
  header.skip(4 * std::popcount(flags));
  return (flags & ~checksum_key_and_sequence) == 0 ? ip_in_payload(type, header.rest()) : Bytes();
}

// RFC 7348, and the extension that names another payload than Ethernet.
Bytes ip_in_vxlan(ByteCursor header) {
  constexpr unsigned has_network = 0x08;
  constexpr unsigned has_protocol = 0x04;
  constexpr unsigned ethernet_payload = 3;  // after 1 and 2 for the versions of IP
  const unsigned flags = header.u8();
  header.skip(2);
  const unsigned stated = header.u8();
  header.skip(4);
  const unsigned protocol = (flags & has_protocol) != 0 ? stated : ethernet_payload;
  if ((flags & has_network) == 0 || protocol > ethernet_payload) return {};
  return protocol == ethernet_payload ? ip_in_ethernet(header.rest()) : header.rest();
}

// RFC 8926.
Bytes ip_in_geneve(ByteCursor header) {
  const unsigned version_and_options = header.u8();
  header.skip(1);
  const std::uint16_t type = header.u16();
  header.skip(4 + 4 * version_and_options);
  return version_and_options >> 6U == 0 ? ip_in_payload(type, header.rest()) : Bytes();
}

// 3GPP TS 29.281.
Bytes ip_in_gtp(ByteCursor header) {
  constexpr unsigned user_packet = 255;
  constexpr unsigned has_extension = 0x04;
  constexpr unsigned has_optional_word = 0x07;
  const unsigned flags = header.u8();
  if (flags >> 5U != 1 || header.u8() != user_packet) return {};
  header.skip(6);
  const unsigned first_extension = (flags & has_optional_word) != 0 ? header.u32() & 0xffU : 0;
  for (bool more = (flags & has_extension) != 0 && first_extension != 0; more; more = header.u8() != 0) {
    const std::size_t words = header.u8();
    if (words == 0) return {};
    header.skip(4 * words - 2);
  }
  return header.rest();
}

Bytes ip_in_udp(ByteCursor datagram) {
  datagram.skip(2);
  const std::uint16_t port = datagram.u16();
  datagram.skip(4);
  switch (port) {
    case vxlan_port:
    case vxlan_gpe_port:
    case linux_vxlan_port:
      return ip_in_vxlan(datagram);
    case geneve_port:
      return ip_in_geneve(datagram);
    case gre_port:
      return ip_in_gre(datagram);
    case gtp_user_port:
      return ip_in_gtp(datagram);
    case mpls_port:
      return ip_in_mpls(datagram.rest());
    default:
      return {};
  }
}

Bytes ip_in_ip(const IpPacket& outer) {
  if (outer.fragment_offset != 0) return {};
  switch (outer.protocol) {
    case IPPROTO_IPIP:
    case IPPROTO_IPV6:
      return outer.payload;
    case IPPROTO_ETHERNET:
      return ip_in_ethernet(outer.payload);
    case IPPROTO_MPLS:
      return ip_in_mpls(outer.payload);
    case IPPROTO_GRE:
      return ip_in_gre(ByteCursor(outer.payload));
    case IPPROTO_UDP:
      return ip_in_udp(ByteCursor(outer.payload));
    default:
      return {};
  }
}

}  // namespace

void describe_inner_packet(Bytes packet, Flow& flow) {
  for (int depth = 0; depth < most_nested_tunnels; ++depth) {
    const Bytes inner = ip_in_ip(read_ip(packet).value_or(IpPacket()));
    if (inner.empty()) return;
    const auto outer_bytes = static_cast<std::uint64_t>(inner.data() - packet.data());
    Flow inside = flow;
    // The router looked up the AS numbers of the tunnel's ends.
    inside.source_as = inside.destination_as = 0;
    inside.source_port = inside.destination_port = 0;
    if (outer_bytes >= flow.bytes || !describe_packet(inner, flow.bytes - outer_bytes, inside)) return;
    flow = inside;
    packet = inner;
  }
}

}  // namespace lacuna::wire
