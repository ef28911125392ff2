#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lacuna::daemon {

// Where to listen. Port 0 asks the system for a free one.
struct Endpoint {
  std::string host;  // an IPv4 or IPv6 address, without brackets
  std::uint16_t port = 0;

  bool is_loopback() const;
  std::string text() const;

  bool operator==(const Endpoint&) const = default;
};

inline constexpr std::string_view endpoint_form =
    "an address and a port, such as 127.0.0.1:9730 or [::]:2055";

// Reads "192.0.2.1:2055", "[2001:db8::1]:2055", "localhost:9730", and ":2055" for every IPv4 address.
std::optional<Endpoint> parse_endpoint(std::string_view text);

}  // namespace lacuna::daemon
