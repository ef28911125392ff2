#pragma once

#include "config/schema.hpp"

namespace lacuna::config {

// Reading a [[measure]] table declares that measure.
Key measure_keys();

}  // namespace lacuna::config
