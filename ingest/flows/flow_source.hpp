#pragma once

#include <memory>

#include "ingest/source.hpp"
#include "ingest/text/file.hpp"

namespace lacuna::flows {

// Whether the input is a capture of exports or a flow log. It decodes the input as text unless it is a
// capture.
bool holds_flows(text::File& input, const ingest::SourceOptions& options);

// Runs captures, or flow logs, through the collector that `serve` uses. Throws InputError.
std::unique_ptr<ingest::BinSource> open_flows(text::FileList inputs, const ingest::SourceOptions& options);

}  // namespace lacuna::flows
