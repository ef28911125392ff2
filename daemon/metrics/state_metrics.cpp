#include "daemon/metrics/state_metrics.hpp"

#include <set>

namespace lacuna::daemon {

void expose_build(Exposition& metrics) {
  metrics.gauge("build_info", "Always 1.").add(1, {{"version", LACUNA_VERSION}});
}

void expose_state(Exposition& metrics, const pipeline::StoreHealth& health) {
  metrics.gauge("state_durable", "1 if the state is in a directory that outlasts a restart.")
      .add(health.durable ? 1 : 0);
  metrics.gauge("state_failing", "1 while the disk refuses the state.").add(health.failing ? 1 : 0);
  metrics.gauge("state_size_bytes", "Size of the state's database.").add(health.file_bytes);
  metrics.gauge("state_unsaved_bins", "Closed bins held in memory until the disk takes them.")
      .add(health.unsaved_bins);
  metrics.counter("state_write_failures_total", "Attempts to save that failed.").add(health.failures);
  metrics.counter("state_lost_bins_total", "Closed bins given up while the disk refused them.")
      .add(health.lost_bins);
  metrics.counter("state_files_set_aside_total", "Damaged state files that were set aside.")
      .add(health.files_set_aside);
  metrics.counter("state_damaged_values_total", "Stored values that were damaged, and were left out.")
      .add(health.damaged_values);
}

void expose_maintenance(Exposition& metrics, const pipeline::MaintenancePlan& plan, Timestamp now) {
  std::set<std::string> nodes;
  std::set<std::string> exporters;
  for (const pipeline::MaintenanceWindow& window : plan.windows) {
    if (!window.covers(now) || !window.pair.empty()) continue;
    if (window.exporter.empty()) {
      nodes.insert(window.node);
    } else {
      exporters.insert(window.exporter);
    }
  }
  const auto node_family = metrics.gauge("node_maintenance", "1 for a node that is in a maintenance window.");
  for (const std::string& node : nodes) node_family.add(1, {{"node", node}});
  const auto exporter_family =
      metrics.gauge("exporter_maintenance", "1 for an exporter that is in a maintenance window.");
  for (const std::string& exporter : exporters) exporter_family.add(1, {{"exporter", exporter}});
}

}  // namespace lacuna::daemon
