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

// Both are empty for a missing number, and throw Error, with the cause, for one that is out of range.
std::optional<double> read_value(std::string_view field, Measure measure, text::NumberParser& numbers,
                                 const TraceOptions& options);
std::optional<double> read_samples(std::string_view field, text::NumberParser& numbers,
                                   const TraceOptions& options);

}  // namespace lacuna::ingest
