// A stretch of a query's past as a recording, for `replay` and `complete`.
#pragma once

#include <memory>

#include "daemon/inputs/prometheus/options.hpp"
#include "ingest/source.hpp"

namespace lacuna::daemon {

// The bins that end after `since` and no later than `until`. It and its source throw Error if the query is at
// fault or gives nothing, or if the server goes on failing.
std::unique_ptr<ingest::BinSource> open_prometheus(const PrometheusOptions& options, BinGrid grid,
                                                   Timestamp since, Timestamp until);

}  // namespace lacuna::daemon
