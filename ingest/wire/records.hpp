// The records in a data set of NetFlow v9 or IPFIX, read by their template.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/origins.hpp"
#include "ingest/wire/templates.hpp"

namespace lacuna::wire {

// Whether the set is whole records and padding. One that is not was written by another template.
bool fits(const RecordLayout& layout, Bytes body);

// Adds flow records to their origins' drafts, or gives options records to their feeds. `body` must have
// record_lead_bytes before it. Returns false if a record runs past its end.
bool read_records(const KnownTemplate& known, Bytes body, Origins& origins,
                  std::vector<std::uint8_t>& gathered);

}  // namespace lacuna::wire
