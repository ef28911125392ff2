#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"
#include "pipeline/engine/maintenance_span.hpp"

namespace lacuna::pipeline {

class JsonObject;

// A span in which a node, a pair or an exporter raises no alert, and its traffic is not learnt.
struct MaintenanceWindow {
  std::uint64_t id = 0;
  std::string node;  // this, the exporter or the pair is set; the node "*" is the whole network
  std::string exporter;
  std::vector<std::string> fed_nodes;  // those that the exporter fed when the window was made
  Timestamp from;
  Timestamp until;
  std::string comment;
  std::vector<std::string> pair;  // an origin and a destination

  bool covers(Timestamp time) const { return from <= time && time < until; }
  // Analysers number their windows each for itself.
  bool is_same(const MaintenanceWindow& other) const {
    return node == other.node && exporter == other.exporter && pair == other.pair && from == other.from &&
           until == other.until && comment == other.comment;
  }
};

struct MaintenancePlan {
  static constexpr std::size_t most_windows = 10'000;

  std::uint64_t next_id = 1;
  std::vector<MaintenanceWindow> windows;
};

// The plan as the engine needs it: by node.
std::vector<MaintenanceSpan> spans_of(const MaintenancePlan& plan);

std::string to_json(const MaintenanceWindow& window);
MaintenanceWindow window_from_json(const JsonObject& json);

// The form in which the plan is both served and stored.
std::string to_json(const MaintenancePlan& plan);
MaintenancePlan plan_from_json(std::string_view text);

}  // namespace lacuna::pipeline
