// The rows of the table `readings`, which are packed columns or, from release 0.1.0, plain numbers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/report.hpp"

namespace lacuna::pipeline {

// A packed row holds all the readings of some origins, and is numbered after the last of them. Lower numbers
// are the origins of plain rows, which release 0.1.0 wrote.
constexpr std::int64_t packed_row_number(NodeId last_origin) {
  return (std::int64_t{1} << 32U) + static_cast<std::int64_t>(last_origin);
}

// The readings ascend by pair. What was observed stays exact, and the other figures are rounded.
std::string pack_readings(std::span<const Reading> readings);

// Reads a row of either form. Throws DamageError.
std::vector<Reading> unpack_readings(std::int64_t row_number, std::string_view row);

}  // namespace lacuna::pipeline
