// The names and descriptions of interfaces, as exporters and SNMP have told them.
#pragma once

#include <cstddef>
#include <map>

#include "ingest/mapping/rules.hpp"
#include "ingest/wire/interface_name.hpp"

namespace lacuna::mapping {

// Further interfaces are not named.
inline constexpr std::size_t most_named_interfaces = 200'000;

class InterfaceDirectory {
 public:
  // The entry as it would be after hearing this. Empty if that changes nothing.
  std::optional<wire::InterfaceName> updated(const wire::InterfaceName& heard) const;
  void add(const wire::InterfaceName& heard);

  const wire::InterfaceName* find(const Interface& interface) const;
  const std::map<Interface, wire::InterfaceName>& entries() const { return entries_; }

 private:
  std::map<Interface, wire::InterfaceName> entries_;
};

}  // namespace lacuna::mapping
