// What a trace's times say about it: its step, its phase, and which of them are stray.
#pragma once

#include <optional>

#include "core/time.hpp"
#include "ingest/traces/options.hpp"
#include "ingest/traces/row_queue.hpp"
#include "ingest/traces/rows.hpp"

namespace lacuna::ingest {

// The grid on which a trace was measured.
struct Cadence {
  BinGrid grid;
  Duration lead{0};  // how long before its step a jittered time may fall

  Timestamp snap(Timestamp time) const { return grid.start_of(grid.bin_of(time + lead)); }
};

// Both need a queue that is not empty, and the trace that its rows came from.

// Drops, with a warning, the few rows that lie far before or after all the rest.
void drop_strays(RowQueue& queue, const Rows& trace, const TraceContext& context);

// The step is no wider than `bin`.
Cadence find_cadence(const RowQueue& queue, const Rows& trace, std::optional<Duration> bin);

}  // namespace lacuna::ingest
