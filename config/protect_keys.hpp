#pragma once

#include <vector>

#include "config/schema.hpp"
#include "ingest/flows/protection.hpp"

namespace lacuna::config {

wire::Prefix prefix(const Value& value);

Key protect_keys(std::vector<flows::ProtectedPrefixes>& lists);

}  // namespace lacuna::config
