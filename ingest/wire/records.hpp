// The records in a data set of NetFlow v9 or IPFIX, read by their template.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/feed.hpp"
#include "ingest/wire/templates.hpp"

namespace lacuna::wire {

// Whether the set is whole records and padding. One that is not was written by another template.
bool fits(const RecordLayout& layout, Bytes body);

// Adds flow records to the draft, or gives options records to the feed. `body` must have record_lead_bytes
// before it. Returns false if a record runs past its end.
bool read_records(const KnownTemplate& known, Bytes body, Feed& feed, Draft& draft,
                  std::vector<std::uint8_t>& gathered);

}  // namespace lacuna::wire
