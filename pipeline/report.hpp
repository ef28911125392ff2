// What the engine makes of one closed bin.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "alerts/incidents/suppressed.hpp"
#include "completion/status.hpp"
#include "core/bin.hpp"
#include "core/incident.hpp"

namespace lacuna::completion {
class UnmeasuredPairs;
}

namespace lacuna::pipeline {

// One series in one bin: a pair, a node's total in or out, or the whole network's.
struct Reading {
  Pair pair;           // any_node at an end makes it a total
  float observed = 0;  // what was measured, with what was not filled in
  float expected = 0;  // the forecast, which had not seen this bin
  float low = 0;       // the forecast's 90% interval
  float high = 0;
  float score = 0;
  float estimated_share = 0;  // of `observed`; 0 or 1 for a pair
  bool is_idle = false;       // a pair that has long carried nothing, and is left out of the history
};

struct MeasureReport {
  Measure measure = Measure::value;
  std::vector<Reading> readings;  // every known pair and every total, in no set order
  completion::Status model;
  // Of a measure whose unmeasured pairs have values too: their estimates.
  std::shared_ptr<const completion::UnmeasuredPairs> unmeasured;
};

// The model against its memory budget. The counts are since the start.
struct MemoryReport {
  std::size_t peak_bytes = 0;  // as reckoned from its size
  std::size_t budget_bytes = 0;
  std::uint64_t shed_pairs = 0;  // once for each bin that leaves one out
  std::uint64_t shed_bins = 0;
};

struct BinReport {
  BinIndex bin{};
  NodeNames nodes;  // may also name nodes that have left
  std::vector<MeasureReport> measures;
  double threshold = 0;               // the score at which an incident opens
  std::vector<IncidentEvent> events;  // of every open incident, and of those that this bin resolved
  MemoryReport memory;
  std::map<std::string, std::string> new_names;  // of renamed nodes, by their former ones
  alerts::Suppressed suppressed;
};

}  // namespace lacuna::pipeline
