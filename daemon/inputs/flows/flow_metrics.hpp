#pragma once

#include <cstddef>
#include <span>

#include "daemon/inputs/flows/udp_receiver.hpp"
#include "daemon/metrics/exposition.hpp"
#include "ingest/flows/health.hpp"

namespace lacuna::daemon {

// No more exporters than this have series of their own, nor more feeds. Those that are configured come first.
inline constexpr std::size_t most_feeds_exposed = 2000;

void expose_flows(Exposition& metrics, const flows::Health& health);
void expose_sockets(Exposition& metrics, std::span<const SocketHealth> sockets);

}  // namespace lacuna::daemon
