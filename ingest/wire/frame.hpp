// Finds the IP packet in a frame, and what it says of its flow. For sampled headers and captures alike.
#pragma once

#include <cstdint>
#include <optional>

#include "ingest/wire/address.hpp"
#include "ingest/wire/bytes.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// Each gives the bytes from the IP header on, through any VLAN tags, MPLS labels and PPPoE; or none.
Bytes ip_in_ethernet(Bytes frame);
Bytes ip_after_ether_type(std::uint16_t ether_type, Bytes rest);
Bytes ip_in_mpls(Bytes labels);
Bytes ip_in_ppp(Bytes frame);

struct IpPacket {
  Address source;
  Address destination;
  std::uint8_t protocol = 0;  // after IPv6's extension headers
  std::uint32_t length = 0;   // with the header, as that states it; 0 if it does not
  Bytes payload;              // as much as is at hand
  bool cut_short = false;     // whether there was more

  std::uint32_t fragment_id = 0;
  std::uint32_t fragment_offset = 0;  // in bytes
  bool more_fragments = false;
};

std::optional<IpPacket> read_ip(Bytes packet);

// Sets the flow's addresses, protocol, ports, flags and bytes. `packet_bytes` is the most that the packet can
// have had, by the length of its frame, or 0 if that is unknown. Returns false for what is no IP packet.
bool describe_packet(Bytes packet, std::uint64_t packet_bytes, Flow& flow);

}  // namespace lacuna::wire
