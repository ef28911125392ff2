#pragma once

#include "ingest/mapping/rules.hpp"
#include "ingest/text/file.hpp"

namespace lacuna::mapping {

// Adds the prefixes and nodes of a CSV file to the rules. It has a prefix and a node's name in each row: in
// two columns, or in any number under a header. Throws InputError.
void read_prefix_file(text::File& input, Rules& rules);

}  // namespace lacuna::mapping
