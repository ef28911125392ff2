#include "pipeline/engine/node_changes.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

constexpr struct NodeChangeTuning {
  // For this long, a pair's change is put down to a node that came or went, if it is within this many times
  // what one of that node's pairs carries. A finding is, if this share of its change is.
  float hours = 1;
  float leeway = 1.6F;
  double explained_share = 0.6;
} node_change_tuning;

}  // namespace

bool Engine::State::is_from_node_change(const alerts::Finding& finding, const MeasureState& own) const {
  const BinIndex recent = own.frame().bin - scales.hours(node_change_tuning.hours);
  const std::vector<BinIndex> first_seen = nodes.first_seen();
  std::map<Pair, float> moved;  // by the other end of the pairs that came or went
  if (finding.direction() > 0) {
    for (const auto& [measure, pair, expected, bin] : retired_pairs) {
      if (measure != own.frame().measure || bin < recent) continue;
      moved[out_of(pair)] += expected;
      moved[into(pair)] += expected;
    }
  } else if (std::ranges::min(first_seen) < recent && std::ranges::max(first_seen) >= recent) {
    own.frame().for_each_pair(whole_network, [&](const PairForecast& view) {
      if (first_seen[index_of(view.pair.destination)] >= recent) moved[out_of(view.pair)] += view.value;
      if (first_seen[index_of(view.pair.origin)] >= recent) moved[into(view.pair)] += view.value;
    });
  }
  if (moved.empty()) return false;
  double change = 0;
  double explained = 0;
  for (const alerts::Member& member : finding.members) {
    const float amount = static_cast<float>(finding.direction()) * (member.observed - member.expected);
    if (!covers(finding.scope, member.pair) || amount <= 0) continue;
    change += amount;
    const float out = moved[out_of(member.pair)];
    const float in = moved[into(member.pair)];
    const auto matches = [&](float other) {
      return amount < node_change_tuning.leeway * other && other < node_change_tuning.leeway * amount;
    };
    if (matches(out) || matches(in) || matches(out + in)) explained += amount;
  }
  return explained > node_change_tuning.explained_share * change;
}

std::vector<Cell> Engine::State::admit_nodes(const ClosedBin& bin, std::span<const Cell> given,
                                             const Workers& workers) {
  const NodeChanges& changes = options.nodes;
  if (changes.new_names.empty() && changes.retired.empty())
    return nodes.admit(bin, given, workers, std::exchange(spare_cells, {}));
  NodeTable present;
  std::vector<NodeId> numbers;
  for (const std::string& name : *bin.nodes) {
    const auto retired = changes.retired.find(name);
    const bool is_retired = retired != changes.retired.end() && bin.index <= retired->second;
    numbers.push_back(is_retired ? any_node : present.intern(changes.present_name(name)));
  }
  std::vector<Cell> cells;
  cells.reserve(given.size());
  for (const Cell& cell : given) {
    if (const std::optional<Pair> pair = renumbered_if_known(cell.pair, numbers))
      cells.emplace_back(cell).pair = *pair;
  }
  cells = nodes.admit({.index = bin.index, .nodes = present.names()}, cells, workers);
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
  std::erase_if(retired_pairs, [&](const RetiredPair& old) { return old.bin != last_bin; });
  const auto retire = [&](NodeId node) {
    const auto is_its = [&](Pair pair) { return pair.origin == node || pair.destination == node; };
    nodes.expire(node);
    for (auto& [measure, own] : measures) {
      for (completion::Model* model : {&own.model, &own.totals}) {
        model->erase(model->window().first(), model->window().end(), is_its);
        for (const auto [pair, slot] : model->frame().pairs) {
          if (!is_its(pair)) continue;
          model->expire(slot);
          if (!pair.is_total())
            retired_pairs.push_back({measure, pair, model->frame().columns.expected[slot], last_bin});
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
