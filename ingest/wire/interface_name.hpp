#pragma once

#include <cstdint>
#include <string>

#include "ingest/wire/address.hpp"

namespace lacuna::wire {

// What is said of one interface. The texts are as they came, and either may be empty.
struct InterfaceName {
  Address exporter;
  std::uint32_t index = 0;
  std::string name;
  std::string description;
  bool is_polled = false;  // by SNMP, whose descriptions are not cut short as an exporter's may be

  bool operator==(const InterfaceName&) const = default;
};

}  // namespace lacuna::wire
