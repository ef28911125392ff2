// What an operator can change in a running engine: its settings, maintenance windows, and accepted incidents.
#include <algorithm>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// The traffic that a maintenance window covers.
class MutedPairs {
 public:
  MutedPairs(const MaintenanceSpan& window, const completion::NodeSlots& nodes)
      : is_all_(window.nodes.empty()), nodes_(nodes.size()) {
    for (const std::string& name : window.nodes) {
      if (const std::optional<NodeId> node = nodes.find(name)) nodes_[index_of(*node)] = true;
    }
  }

  bool operator()(Pair scope) const { return is_all_ || has(scope.origin) || has(scope.destination); }

 private:
  bool has(NodeId node) const { return node != any_node && nodes_[index_of(node)]; }

  bool is_all_;
  std::vector<bool> nodes_;
};

}  // namespace

void Engine::State::mute(AdmittedCells& admitted, BinIndex bin) const {
  const auto mute_if = [&](const auto& chosen) {
    std::erase_if(admitted.cells, [&](const Cell& cell) {
      if (chosen(cell)) admitted.muted.push_back(cell);
      return chosen(cell);
    });
  };
  mute_if([](const Cell& cell) { return cell.rescaled; });
  for (const MaintenanceSpan& window : maintenance) {
    if (!window.overlaps(options.grid, bin)) continue;
    const MutedPairs covered(window, nodes);
    mute_if([&](const Cell& cell) { return covered(cell.pair); });
  }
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

void Engine::reconfigure(const alerts::Options& options) {
  state_->options.alerts = options;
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

bool Engine::accept(std::uint64_t incident_id) {
  State& state = *state_;
  bool found = false;
  state.tracker.resolve_if(state.last_bin.value_or(BinIndex{}) + 1, [&](const alerts::TrackedIncident& open) {
    if (open.incident.id != incident_id) return false;
    for (auto& [measure, own] : state.measures) {
      if (measure->family != open.incident.measure->family) continue;
      // No closed bin has shown a flood that was found in an open one.
      const bool is_ahead = open.fired > state.last_bin && measure == open.incident.measure;
      for (const alerts::Member& member : open.members) {
        own.rebase(member.pair, is_ahead ? std::optional(member.observed) : std::nullopt);
      }
    }
    found = true;
    return true;
  });
  return found;
}

}  // namespace lacuna::pipeline
