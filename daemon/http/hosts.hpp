// The names under which the daemon is reached.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "daemon/endpoint.hpp"

namespace lacuna::daemon {

std::string machine_name();

// The name in "NAME" or "NAME:PORT", in lower case and without a dot at its end.
std::string host_name(std::string_view authority);

// Whether a request with this Host header may come from another site's page, whose owner has pointed its name
// at loopback (DNS rebinding). Such a browser connects to us directly, so the header has our own port, and a
// name that anyone can register. A reverse proxy that passes on its client's header has another port.
bool may_be_rebound(std::string_view host, const Endpoint& listener,
                    const std::set<std::string>& trusted_names);

}  // namespace lacuna::daemon
