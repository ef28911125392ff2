// Readings that the history does not store, and that are worked out whenever they are read: those of a mesh's
// pairs that were never probed, which may be far more than its measurements, and those of idle pairs.
#pragma once

#include <cstddef>
#include <vector>

#include "pipeline/report.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

// A mesh with more unmeasured pairs than this has none of them added.
inline constexpr std::size_t max_unmeasured_readings = 1'000'000;

// Adds the pairs that were never probed to one measure of a bin whose nodes are named `nodes`. `newest` may
// be null.
void add_unmeasured(MeasureReport& measure, const NodeNames& nodes, const BinReport* newest);

// A stored series, also from before its nodes were renamed. An idle pair goes on as it last was, and a mesh's
// pair that was never probed has its usual level.
std::vector<SeriesPoint> whole_series(Store& store, SeriesName name, BinRange range, const BinReport* newest);

// Null unless the report has this measure, and its unmeasured pairs are estimated.
const completion::UnmeasuredPairs* unmeasured_pairs(const BinReport* newest, Measure measure);

}  // namespace lacuna::pipeline
