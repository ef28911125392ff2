#include "pipeline/maintenance.hpp"

#include "core/node.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::pipeline {

std::vector<MaintenanceSpan> spans_of(const MaintenancePlan& plan) {
  std::vector<MaintenanceSpan> spans;
  for (const MaintenanceWindow& window : plan.windows) {
    if (!window.pair.empty()) {
      spans.push_back({{}, window.from, window.until, window.pair});
    } else if (window.node == any_node_name) {
      spans.push_back({{}, window.from, window.until});
    } else if (!window.node.empty()) {
      spans.push_back({{window.node}, window.from, window.until});
    } else if (!window.fed_nodes.empty()) {
      spans.push_back({window.fed_nodes, window.from, window.until});
    }
  }
  return spans;
}

std::string to_json(const MaintenanceWindow& window) {
  JsonWriter json;
  json.begin_object().member("id", window.id);
  if (!window.pair.empty()) {
    json.member("origin", window.pair.front()).member("destination", window.pair.back());
  } else if (window.exporter.empty()) {
    json.member("node", window.node);
  } else {
    json.member("exporter", window.exporter);
    json.list("nodes", window.fed_nodes, [&](const std::string& node) { json.value(node); });
  }
  json.member("from", window.from).member("until", window.until).member("comment", window.comment);
  return json.end_object().take();
}

std::string to_json(const MaintenancePlan& plan) {
  JsonWriter json;
  json.begin_object().list("windows", plan.windows,
                           [&](const MaintenanceWindow& window) { json.literal(to_json(window)); });
  return json.member("next_id", plan.next_id).end_object().take();
}

MaintenanceWindow window_from_json(const JsonObject& json) {
  return {.id = json.count("id"),
          .node = json.has("node") ? json.text("node") : "",
          .exporter = json.has("exporter") ? json.text("exporter") : "",
          .fed_nodes = json.texts("nodes"),
          .from = json.time("from"),
          .until = json.time("until"),
          .comment = json.text("comment"),
          .pair = json.has("origin") ? std::vector{json.text("origin"), json.text("destination")}
                                     : std::vector<std::string>()};
}

MaintenancePlan plan_from_json(std::string_view text) {
  const JsonObject json(text);
  MaintenancePlan plan{.next_id = json.count("next_id")};
  for (const JsonObject& window : json.objects("windows")) plan.windows.push_back(window_from_json(window));
  return plan;
}

}  // namespace lacuna::pipeline
