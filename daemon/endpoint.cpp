#include "daemon/endpoint.hpp"

#include <arpa/inet.h>

#include <charconv>

namespace lacuna::daemon {

bool Endpoint::is_loopback() const {
  in6_addr bits{};
  if (inet_pton(AF_INET6, host.c_str(), &bits) == 1) return IN6_IS_ADDR_LOOPBACK(&bits);
  return host.starts_with("127.");
}

std::string Endpoint::text() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

// inet_pton and not a URL parser reads the host, since those take "010.0.0.1" for 8.0.0.1 and "9730" for an
// address.
std::optional<Endpoint> parse_endpoint(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Endpoint address{.host = std::string(text.substr(0, colon))};
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), address.port);
  if (error != std::errc() || end != text.end()) return std::nullopt;

  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (address.host.empty()) address.host = "0.0.0.0";
  if (address.host == "localhost") address.host = "127.0.0.1";
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  in6_addr bits{};
  if (inet_pton(bracketed ? AF_INET6 : AF_INET, address.host.c_str(), &bits) != 1) return std::nullopt;
  return address;
}

}  // namespace lacuna::daemon
