// Looks inside the tunnels that can be told from a packet alone: VXLAN, Geneve, GRE, GTP-U, MPLS in IP or
// UDP, and IP or Ethernet in IP, which includes SRv6.
#pragma once

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// Makes a flow that describes `packet` describe the innermost packet that can be read in it, if there is one.
void describe_inner_packet(Bytes packet, Flow& flow);

}  // namespace lacuna::wire
