// A reader for each form of trace. All throw InputError, with the input's name and the line.
#pragma once

#include "ingest/text/file.hpp"
#include "ingest/traces/options.hpp"
#include "ingest/traces/rows.hpp"

namespace lacuna::ingest {

// Tells the form from the content.
void read_trace(text::File& input, const TraceContext& context, Rows& rows);

void read_csv_trace(text::File& input, const TraceContext& context, Rows& rows);
void read_json_trace(text::File& input, const TraceContext& context, Rows& rows);
void read_totem_trace(text::File& input, const TraceContext& context, Rows& rows);

}  // namespace lacuna::ingest
