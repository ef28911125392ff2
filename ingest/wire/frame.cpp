#include "ingest/wire/frame.hpp"

#include <netinet/in.h>

namespace lacuna::wire {
namespace {

enum EtherType : std::uint16_t {
  most_802_3_length = 1500,
  ipv4 = 0x0800,
  vlan = 0x8100,
  ipv6 = 0x86dd,
  mpls = 0x8847,
  mpls_multicast = 0x8848,
  pppoe = 0x8864,
  service_vlan = 0x88a8,
  backbone_service = 0x88e7,
  old_service_vlan = 0x9100,
};

constexpr std::size_t mac_addresses_bytes = 12;

// Passes over VLAN tags, SNAP headers and a provider backbone's header, and returns the type of what follows
// them.
std::uint16_t skip_tags(std::uint16_t type, ByteCursor& cursor) {
  constexpr std::uint32_t snap = 0xaaaa0300;
  while (!cursor.failed()) {
    const bool tagged =
        type == vlan || type == service_vlan || type == old_service_vlan || type == backbone_service;
    if (!tagged && (type > most_802_3_length || cursor.u32() != snap)) break;
    cursor.skip(type == backbone_service ? 4 + mac_addresses_bytes : 2);
    type = cursor.u16();
  }
  return type;
}

constexpr std::size_t pppoe_header_bytes = 6;

unsigned first_nibble(Bytes bytes) {
  return bytes.empty() ? 0 : bytes[0] >> 4U;
}

bool has_ipv4_checksum(Bytes packet) {
  if (first_nibble(packet) != 4) return false;
  const Bytes header = ByteCursor(packet).take(4 * (packet[0] & 0xfU));
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < header.size(); at += 2) sum += load16(&header[at]);
  return header.size() >= 20 && sum % 0xffff == 0;
}

// For bytes that may be no Ethernet frame at all, so that the packet must bear out the frame's type.
Bytes ip_if_ethernet(ByteCursor frame) {
  frame.skip(mac_addresses_bytes);
  const std::uint16_t type = skip_tags(frame.u16(), frame);
  if (type == pppoe) {
    frame.skip(pppoe_header_bytes);
    return ip_in_ppp(frame.rest());
  }
  const Bytes packet = frame.rest();
  // Where the card computes the checksum, a host samples its packets without one.
  const bool is_ipv4 = has_ipv4_checksum(packet) ||
                       (first_nibble(packet) == 4 && packet.size() >= 20 && load16(&packet[10]) == 0);
  return (type == ipv4 && is_ipv4) || (type == ipv6 && first_nibble(packet) == 6) ? packet : Bytes();
}

[[gnu::always_inline]] inline void read_ipv6_extensions(ByteCursor& cursor, IpPacket& packet) {
  while (packet.fragment_offset == 0 && cursor.left() >= 8) {
    const std::uint8_t kind = packet.protocol;
    const bool plain = kind == IPPROTO_HOPOPTS || kind == IPPROTO_ROUTING || kind == IPPROTO_DSTOPTS;
    if (!plain && kind != IPPROTO_FRAGMENT) return;
    packet.protocol = cursor.u8();
    const std::size_t length = cursor.u8();
    if (plain) {
      cursor.skip(8 * length + 6);
      continue;
    }
    const std::uint16_t position = cursor.u16();
    packet.fragment_offset = position & ~7U;
    packet.more_fragments = (position & 1U) != 0;
    packet.fragment_id = cursor.u32();
  }
}

// Inlined, its fields stay in registers. Copying them whole, just after they were stored one by one, stalls.
[[gnu::always_inline]] inline bool parse_ip(Bytes packet, IpPacket& read) {
  if (packet.size() < 20) return false;
  const std::uint8_t* const header = packet.data();
  const unsigned version = header[0] >> 4U;
  const std::size_t header_bytes = version == 4 ? 4 * (header[0] & 0xfU) : 40;
  if (version == 4 && header_bytes >= 20) {
    read.source = Address::from_v4(load32(header + 12));
    read.destination = Address::from_v4(load32(header + 16));
    read.protocol = header[9];
    read.length = load16(header + 2);
    read.fragment_id = load16(header + 4);
    read.fragment_offset = 8 * (load16(header + 6) & 0x1fffU);
    read.more_fragments = (header[6] & 0x20U) != 0;
  } else if (version == 6 && packet.size() >= header_bytes) {
    read.source = {load64(header + 8), load64(header + 16)};
    read.destination = {load64(header + 24), load64(header + 32)};
    read.protocol = header[6];
    read.length = load16(header + 4) == 0 ? 0 : header_bytes + load16(header + 4);
  } else {
    return false;
  }
  // Segmentation offload and jumbograms leave the length at zero.
  if (read.length < header_bytes) read.length = 0;
  read.cut_short = read.length > packet.size();
  ByteCursor cursor(read.length == 0 || read.cut_short ? packet : packet.first(read.length));
  cursor.skip(header_bytes);
  if (version == 6) read_ipv6_extensions(cursor, read);
  read.payload = cursor.rest();
  return true;
}

}  // namespace

Bytes ip_in_ethernet(Bytes frame) {
  ByteCursor cursor(frame);
  cursor.skip(mac_addresses_bytes);
  const std::uint16_t type = cursor.u16();
  return ip_after_ether_type(type, cursor.rest());
}

Bytes ip_after_ether_type(std::uint16_t ether_type, Bytes rest) {
  ByteCursor cursor(rest);
  switch (skip_tags(ether_type, cursor)) {
    case ipv4:
    case ipv6:
      return cursor.rest();
    case mpls:
    case mpls_multicast:
      return ip_in_mpls(cursor.rest());
    case pppoe:
      cursor.skip(pppoe_header_bytes);
      return ip_in_ppp(cursor.rest());
    default:
      return {};
  }
}

Bytes ip_in_mpls(Bytes labels) {
  constexpr std::uint32_t bottom_of_stack = 0x100;
  ByteCursor cursor(labels);
  while ((cursor.u32() & bottom_of_stack) == 0) {
    if (cursor.failed()) return {};
  }
  // Labels do not say what they carry: IP, or a pseudowire's frame with or without a control word. The first
  // nibble is IP's version or the control word's zero, but a MAC address may begin with any of them.
  const Bytes payload = cursor.rest();
  if (has_ipv4_checksum(payload)) return payload;
  if (first_nibble(payload) == 0) {
    cursor.skip(4);
    if (const Bytes packet = ip_if_ethernet(cursor); !packet.empty()) return packet;
  }
  const Bytes packet = ip_if_ethernet(ByteCursor(payload));
  return packet.empty() ? payload : packet;
}

Bytes ip_in_ppp(Bytes frame) {
  constexpr std::uint16_t address_and_control = 0xff03;
  constexpr std::uint16_t ppp_ipv4 = 0x21;
  constexpr std::uint16_t ppp_ipv6 = 0x57;
  ByteCursor cursor(frame);
  std::uint16_t protocol = cursor.u16();
  if (protocol == address_and_control) protocol = cursor.u16();
  return protocol == ppp_ipv4 || protocol == ppp_ipv6 ? cursor.rest() : Bytes();
}

std::optional<IpPacket> read_ip(Bytes packet) {
  IpPacket read;
  return parse_ip(packet, read) ? std::optional(read) : std::nullopt;
}

bool describe_packet(Bytes packet, std::uint64_t packet_bytes, Flow& flow) {
  IpPacket ip;
  if (!parse_ip(packet, ip)) return false;
  flow.source = ip.source;
  flow.destination = ip.destination;
  flow.protocol = ip.protocol;
  const bool length_holds = ip.length != 0 && (packet_bytes == 0 || ip.length <= packet_bytes);
  flow.bytes = length_holds ? ip.length : packet_bytes;

  const bool has_ports =
      ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP || ip.protocol == IPPROTO_SCTP;
  if (!has_ports || ip.fragment_offset != 0) return true;
  ByteCursor transport(ip.payload);
  flow.source_port = transport.u16();
  flow.destination_port = transport.u16();
  transport.skip(9);
  if (ip.protocol == IPPROTO_TCP) flow.tcp_flags = transport.u8();
  return true;
}

}  // namespace lacuna::wire
