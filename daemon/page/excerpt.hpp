#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "pipeline/format/json_writer.hpp"
#include "pipeline/report.hpp"
#include "pipeline/state/history.hpp"

namespace lacuna::daemon::page {

std::string base64(std::string_view bytes);

// Any set of readings, in the compact form that assets/excerpt.js reads: a few bytes each, and values to
// within 0.05%. The writer and the reader always ship together, so the form is free to change.
class Excerpt {
 public:
  explicit Excerpt(BinGrid grid) : grid_(grid) {}

  // Bins renumber their nodes as nodes come and go; the excerpt has one numbering for them all.
  Pair pair_named(std::string_view origin, std::string_view destination);

  // Turns to a later bin.
  void begin_bin(const pipeline::BinReport& report);

  // In the excerpt's numbering, a pair of the current bin.
  Pair renumbered(Pair pair) const;

  // A reading of the current bin.
  void add(Measure measure, pipeline::Reading reading);

  // Writes one JSON object.
  void write(pipeline::JsonWriter& json);

 private:
  BinGrid grid_;
  NodeTable nodes_;
  NodeNames bin_nodes_;
  std::vector<NodeId> numbering_;  // of bin_nodes_
  std::optional<BinIndex> first_bin_;
  BinIndex bin_{};
  std::map<Measure, std::deque<pipeline::SeriesPoint>> points_;
};

}  // namespace lacuna::daemon::page
