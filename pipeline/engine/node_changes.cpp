#include "pipeline/engine/node_changes.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

std::vector<Cell> Engine::State::admit_nodes(const ClosedBin& bin, std::vector<Cell> cells) {
  const NodeChanges& changes = options.nodes;
  if (changes.new_names.empty() && changes.retired.empty()) return nodes.admit(bin, std::move(cells));
  NodeTable present;
  std::vector<NodeId> numbers;
  for (const std::string& name : *bin.nodes) {
    const auto retired = changes.retired.find(name);
    const bool is_retired = retired != changes.retired.end() && bin.index <= retired->second;
    numbers.push_back(is_retired ? any_node : present.intern(changes.present_name(name)));
  }
  auto kept = cells.begin();
  for (Cell cell : cells) {
    const std::optional<Pair> pair = renumbered_if_known(cell.pair, numbers);
    if (!pair) continue;
    cell.pair = *pair;
    *kept++ = cell;
  }
  cells.erase(kept, cells.end());
  cells = nodes.admit({.index = bin.index, .nodes = present.names()}, std::move(cells));
  // The bin in which a name changed may have a part of the node's traffic under each.
  std::vector<Cell> whole;
  whole.reserve(cells.size());
  for (const Cell& cell : cells) {
    if (whole.empty() || whole.back().pair != cell.pair) {
      whole.push_back(cell);
    } else {
      whole.back().value = std::max(whole.back().value, cell.value);
      whole.back().lower_bound = true;
    }
  }
  return whole;
}

void Engine::State::change_nodes() {
  const auto retire = [&](NodeId node) {
    const auto is_its = [&](Pair pair) { return pair.origin == node || pair.destination == node; };
    nodes.expire(node);
    for (auto& [measure, own] : measures) {
      for (completion::Model* model : {&own.model, &own.totals}) {
        model->erase(model->window().first(), model->window().end(), is_its);
        for (const auto [pair, slot] : model->frame().pairs) {
          if (is_its(pair)) model->expire(slot);
        }
      }
    }
  };
  for (const auto& [former, name] : options.nodes.new_names) {
    const std::optional<NodeId> node = nodes.find(former);
    if (!node) continue;
    if (nodes.find(name)) {
      retire(*node);
    } else {
      nodes.rename(*node, name);
    }
  }
  for (const auto& [name, last] : options.nodes.retired) {
    if (const std::optional<NodeId> node = nodes.find(name); node && nodes.last_seen(*node) <= last)
      retire(*node);
  }
}

void Engine::change_nodes(NodeChanges changes) {
  state_->options.nodes = std::move(changes);
  state_->change_nodes();
}

}  // namespace lacuna::pipeline
