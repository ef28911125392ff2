// Readings for the pairs of a mesh that were never probed. They are not stored, since there may be far more
// of them than measurements, but are worked out from the newest report's model whenever a bin is read.
#pragma once

#include <cstddef>
#include <vector>

#include "pipeline/report.hpp"
#include "pipeline/state/history.hpp"

namespace lacuna::pipeline {

// A mesh with more unmeasured pairs than this has none of them added.
inline constexpr std::size_t max_unmeasured_readings = 1'000'000;

// Adds them to one measure of a bin whose nodes are named `nodes`. `newest` may be null.
void add_unmeasured(MeasureReport& measure, const NodeNames& nodes, const BinReport* newest);

// The usual level of such a pair, in each of the bins of `times`. Empty for any other series.
std::vector<SeriesPoint> unmeasured_series(const SeriesName& name, std::vector<SeriesPoint> times,
                                           const BinReport* newest);

// Null unless the report has this measure, and its unmeasured pairs are estimated.
const completion::UnmeasuredPairs* unmeasured_pairs(const BinReport* newest, Measure measure);

}  // namespace lacuna::pipeline
