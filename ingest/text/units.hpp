// The units that dashboards write after numbers, as in 950 kb/s, 1.2 Mpps, 350 µs and 3 K.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lacuna::text {

// Each is named for the unit in which its amounts are given.
enum class BaseUnit : std::uint8_t { none, bits_a_second, packets_a_second, bytes, milliseconds, percent };

struct UnitScale {
  BaseUnit base = BaseUnit::none;
  double factor = 1;  // from this unit to the base
};

// Empty for an unknown unit, and for one that is in doubt: mb/s may be in millibits or in megabits.
std::optional<UnitScale> parse_unit(std::string_view unit);

struct NumberAndUnit {
  std::string_view number;
  std::string_view unit;
};

// The unit is whatever follows the last digit.
NumberAndUnit split_unit(std::string_view field);

}  // namespace lacuna::text
