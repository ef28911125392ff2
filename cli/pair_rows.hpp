#pragma once

#include <string>
#include <vector>

#include "core/csv.hpp"
#include "core/node.hpp"

namespace lacuna::cli {

// Begins rows of CSV with time, origin and destination. Each name is quoted once, not once a row.
class PairRows {
 public:
  void begin_bin(std::string time, const NodeNames& nodes) {
    time_ = std::move(time);
    if (nodes == nodes_) return;
    nodes_ = nodes;
    fields_.clear();
    for (const std::string& name : *nodes) fields_.push_back(',' + csv_field(name));
  }

  void begin_row(std::string& text, Pair pair) const {
    text.append(time_).append(field(pair.origin)).append(field(pair.destination));
  }

 private:
  // With its comma.
  std::string_view field(NodeId node) const {
    return node == any_node ? ",*" : std::string_view(fields_.at(index_of(node)));
  }

  std::string time_;
  NodeNames nodes_;
  std::vector<std::string> fields_;
};

}  // namespace lacuna::cli
