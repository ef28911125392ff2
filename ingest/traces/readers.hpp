// A reader for each form of trace. All throw InputError, with the input's name and the line.
#pragma once

#include <string_view>

#include "ingest/text/file.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/traces/options.hpp"
#include "ingest/traces/rows.hpp"

namespace lacuna::ingest {

// Tells the form from the content.
void read_trace(text::File& input, const TraceContext& context, Rows& rows);

void read_csv_trace(text::File& input, const TraceContext& context, Rows& rows);
void read_json_trace(text::File& input, const TraceContext& context, Rows& rows);
void read_totem_trace(text::File& input, const TraceContext& context, Rows& rows);

// Empty for a missing value. Throws Error, with the cause, for one that is not a finite number from 0 up.
std::optional<double> read_value(std::string_view field, text::NumberParser& numbers,
                                 const TraceOptions& options);

}  // namespace lacuna::ingest
