// What an operator can change in a running engine: its settings, maintenance windows, and verdicts.
#include <algorithm>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// The traffic that a maintenance window covers.
class MutedPairs {
 public:
  MutedPairs(const MaintenanceSpan& window, const completion::NodeSlots& nodes) : nodes_(nodes.size()) {
    const auto end = [&](const std::string& name) {
      return name == any_node_name ? any_node : nodes.find(name);
    };
    if (window.pair.empty()) {
      if (window.nodes.empty()) scope_ = whole_network;
    } else if (const auto origin = end(window.pair.front()), destination = end(window.pair.back());
               origin && destination) {
      scope_ = {*origin, *destination};
    }
    for (const std::string& name : window.nodes) {
      if (const std::optional<NodeId> node = nodes.find(name)) nodes_[index_of(*node)] = true;
    }
  }

  bool operator()(Pair scope) const {
    return (scope_ && covers(*scope_, scope)) || has(scope.origin) || has(scope.destination);
  }

 private:
  bool has(NodeId node) const { return node != any_node && nodes_[index_of(node)]; }

  std::optional<Pair> scope_;
  std::vector<bool> nodes_;
};

}  // namespace

std::function<bool(Pair)> Engine::State::muted_in(BinIndex bin) const {
  std::vector<MutedPairs> windows;
  for (const MaintenanceSpan& window : maintenance) {
    if (window.overlaps(options.grid, bin)) windows.emplace_back(window, nodes);
  }
  if (windows.empty()) return {};
  return [windows = std::move(windows)](Pair scope) {
    return std::ranges::any_of(windows, [&](const MutedPairs& covered) { return covered(scope); });
  };
}

void Engine::State::mute(AdmittedCells& admitted, BinIndex bin) const {
  const std::function<bool(Pair)> is_covered = muted_in(bin);
  std::erase_if(admitted.cells, [&](const Cell& cell) {
    const bool is_muted = cell.rescaled || (is_covered && is_covered(cell.pair));
    if (is_muted) admitted.muted.push_back(cell);
    return is_muted;
  });
}

void Engine::State::silence(const MaintenanceSpan& window) {
  const MutedPairs covered(window, nodes);
  const Timestamp now = options.grid.end_of(last_bin.value_or(BinIndex{}));
  tracker.resolve_if(options.grid.bin_of(window.from), [&](const alerts::TrackedIncident& open) {
    // One from before a window that is over was wrong anyway.
    const bool is_in_time = window.until >= now || open.incident.fired + options.grid.width > window.from;
    if (!covered(open.scope) || !is_in_time || open.incident.start >= window.until) return false;
    MeasureState& own = state_of(open.incident.measure);
    for (const alerts::Member& member : open.members) own.forget_recent(member.pair);
    return true;
  });
}

void Engine::State::apply_policies() {
  policies = {options.alerts.policies, options.alerts.sensitivity};
  policies.name_nodes(nodes.names());
  tracker.set_policies(policies);
}

void Engine::reconfigure(const alerts::Options& options) {
  const alerts::Options before = std::exchange(state_->options.alerts, options);
  if (before.policies != options.policies || before.sensitivity != options.sensitivity)
    state_->apply_policies();
  state_->ranker.set_links(options.links);
}

void Engine::set_maintenance(std::vector<MaintenanceSpan> windows) {
  State& state = *state_;
  const BinGrid grid = state.options.grid;
  for (const MaintenanceSpan& window : windows) {
    const bool is_known = std::ranges::find(state.maintenance, window) != state.maintenance.end();
    if (is_known || !state.last_bin || window.from >= grid.end_of(*state.last_bin)) continue;
    state.silence(window);
    const MutedPairs covered(window, state.nodes);
    const BinIndex end = grid.bin_of(window.until - Duration(1)) + 1;
    for (auto& [measure, own] : state.measures) {
      own.model.erase(grid.bin_of(window.from), end, covered);
      if (end <= state.last_bin) continue;
      for (const completion::Model* model : {&own.model, &own.totals}) {
        for (const auto [series, slot] : model->frame().pairs) {
          if (covered(series)) own.forget_recent(series);
        }
      }
    }
  }
  state.maintenance = std::move(windows);
}

bool Engine::judge(std::uint64_t incident_id, const Verdict& verdict) {
  State& state = *state_;
  alerts::TrackedIncident* open = state.tracker.find(incident_id);
  if (open == nullptr) return false;
  verdict.write_on(open->incident);
  if (verdict.kind == VerdictKind::accept && open->incident.kind != IncidentKind::silence) {
    if (!open->incident.address.empty())
      state.address_floods.limits.accept(open->incident.address, open->flood_excess);
    for (auto& [measure, own] : state.measures) {
      if (measure->family != open->incident.measure->family) continue;
      // No closed bin has shown a flood that was found in an open one.
      const bool is_ahead = open->fired > state.last_bin && measure == open->incident.measure;
      for (const alerts::Member& member : open->members)
        own.rebase(member.pair, is_ahead ? std::optional(member.observed) : std::nullopt);
    }
  }
  if (verdict.ends_incident()) state.tracker.accept(incident_id, state.last_bin.value_or(BinIndex{}) + 1);
  return true;
}

void Engine::set_false_alarms(std::vector<Incident> false_alarms) {
  state_->tracker.set_false_alarms(std::move(false_alarms));
}

}  // namespace lacuna::pipeline
