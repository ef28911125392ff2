#pragma once

#include <vector>

#include "core/bin.hpp"

namespace lacuna::flows {

// Joins two ascending lists of bins into one. Within a bin, nodes are matched by name, and where both lists
// have a value for a pair in one measure, that of `preferred` stands.
std::vector<ClosedBin> merge_bins(std::vector<ClosedBin> bins, std::vector<ClosedBin> preferred);

}  // namespace lacuna::flows
