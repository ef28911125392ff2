// How an analyser follows the configuration's nodes from one start or reload to the next.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "pipeline/analyser.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::pipeline {

void Analyser::set_nodes(const NodeNames& configured, std::map<std::string, std::string> new_names,
                         Timestamp now) {
  NodeChanges& changes = options_.nodes = {.new_names = std::move(new_names)};
  const std::set<std::string> present(configured->begin(), configured->end());
  const BinIndex bin = options_.grid.bin_of(now);
  std::optional<std::string> record;
  store_->recovering([&] { record = store_->record(nodes_record); });
  if (record) {
    const JsonObject before(*record);
    for (const JsonObject& node : before.objects("retired")) {
      const BinIndex last = options_.grid.bin_of(node.time("at"));
      if (bin - last <= 2 * window_bins()) changes.retired[node.text("name")] = last;
    }
    for (const std::string& name : before.texts("configured")) {
      if (present.contains(name) || changes.new_names.contains(name)) continue;
      changes.retired[name] = bin;
      spdlog::info("the node {} has left the configuration, and is retired with its incidents", name);
    }
  }
  std::erase_if(changes.retired, [&](const auto& node) { return changes.new_names.contains(node.first); });
  JsonWriter json;
  json.begin_object()
      .list("configured", present, [&](const std::string& name) { json.value(name); })
      .list("retired", changes.retired, [&](const auto& node) {
        json.begin_object()
            .member("name", node.first)
            .member("at", options_.grid.start_of(node.second))
            .end_object();
      });
  store_->commit({.records = {{nodes_record, json.end_object().take()}}});
  engine_->change_nodes(changes);
}

}  // namespace lacuna::pipeline
