// Chooses what a report holds, so that its size is bounded however long or wide the recording is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "daemon/page/excerpt.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon::page {

struct Selection {
  Excerpt readings;
  std::vector<Incident> incidents;   // ascending by id
  std::size_t incident_count = 0;    // in the store
  std::vector<BinIndex> matrices;    // the bins whose matrix is held
  std::int64_t bin_count = 0;        // in the store
  std::int64_t stride = 1;           // bins between the regular matrices; 1 if all are held
  bool quiet_pairs_dropped = false;  // from a matrix that was too large
};

// Everything, if it fits. Otherwise: matrices at even steps and where the worst incidents fired; close-ups of
// each incident's scope and worst pairs; and the busiest series at finer steps.
// `newest` gives the estimates of pairs that were never probed.
Selection select_for_report(pipeline::Store& store, const pipeline::BinReport* newest);

}  // namespace lacuna::daemon::page
