// Reads a long CSV table on all cores, with the same result as on one.
#pragma once

#include <functional>

#include "ingest/text/csv_reader.hpp"
#include "ingest/traces/row_reader.hpp"

namespace lacuna::ingest {

// Reads to the end of `input`, which `reader` is on. `read_next` reads one record in turn, and returns false
// at the end.
void read_in_parts(text::File& input, text::CsvReader& reader, const RowReader& table,
                   const std::function<bool()>& read_next, const TraceContext& context, Rows& rows);

}  // namespace lacuna::ingest
