// Turns the series of one answer into bins, and finds what is wrong with them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "daemon/inputs/prometheus/answer.hpp"
#include "daemon/inputs/prometheus/options.hpp"

namespace lacuna::daemon {

// Each message says how to mend the query.
struct SeriesBins {
  std::vector<ClosedBin> bins;  // all that were asked for, even if they are empty
  std::size_t values = 0;
  std::string fault;  // if set, values whose meaning was in doubt have been left out
  std::vector<std::string> warnings;
};

// A point belongs to the bin that ends at its time, since a query looks back from there.
SeriesBins bin_series(const RangeAnswer& answer, const PrometheusOptions& options, BinGrid grid,
                      BinIndex first, BinIndex last);

}  // namespace lacuna::daemon
