#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lacuna::daemon {

// Where to listen. Port 0 asks the system for a free one.
struct Address {
  std::string host;  // an IPv4 or IPv6 address, without brackets
  std::uint16_t port = 0;

  bool is_loopback() const;
  std::string text() const;

  bool operator==(const Address&) const = default;
};

inline constexpr std::string_view address_form = "an address and a port, such as 127.0.0.1:9730 or [::]:2055";

// Reads "192.0.2.1:2055", "[2001:db8::1]:2055", "localhost:9730", and ":2055" for every IPv4 address.
std::optional<Address> parse_address(std::string_view text);

}  // namespace lacuna::daemon
