#include "daemon/http/hosts.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

namespace lacuna::daemon {
namespace {

// An IPv6 address has colons of its own, in brackets.
std::size_t port_colon(std::string_view authority) {
  return authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
}

bool can_be_registered(const std::string& name) {
  const bool is_address = parse_endpoint(name + ":0").has_value();
  return !is_address && name.find('.') != std::string::npos && !name.ends_with(".localhost") &&
         !name.ends_with(".internal");
}

}  // namespace

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::string host_name(std::string_view authority) {
  std::string name(authority.substr(0, port_colon(authority)));
  if (name.ends_with('.')) name.pop_back();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

bool may_be_rebound(std::string_view host, const Endpoint& listener,
                    const std::set<std::string>& trusted_names) {
  const std::size_t colon = port_colon(host);
  const std::string_view port = colon == std::string_view::npos ? "80" : host.substr(colon + 1);
  if (!listener.is_loopback() || port != std::to_string(listener.port)) return false;
  const std::string name = host_name(host);
  return can_be_registered(name) && !trusted_names.contains(name) && name != host_name(machine_name());
}

}  // namespace lacuna::daemon
