// What exporters say of themselves in NetFlow v9 and IPFIX: sampling rates, boot times, timeouts and
// addresses.
#pragma once

#include <cstdint>

#include "ingest/wire/origins.hpp"
#include "ingest/wire/record_layout.hpp"

namespace lacuna::wire {

// The sampling rate in a flow record or an options record. Zero if it states none.
double read_rate(const RateSlots& slots, const std::uint8_t* record);

// Gives an options record to the feed that it is about, and returns that feed.
Feed& read_options(const RecordLayout& layout, const std::uint8_t* record, Origins& origins);

}  // namespace lacuna::wire
