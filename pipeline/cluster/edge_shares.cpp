#include "pipeline/cluster/edge_shares.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>
#include <utility>

#include "ingest/flows/pair_volume.hpp"

namespace lacuna::pipeline {
namespace {

constexpr float learning_rate = 1.F / 8;
// Far above any rate, and low enough for the sum over all edges to stay finite, so that it can be stored.
constexpr float largest_value = 1e30F;
constexpr std::size_t talkers_per_kind = 5;

// What one edge, or all of them, have to say of a pair.
struct PairSum {
  Pair pair;
  double value = 0;
  double variance = 0;  // from sampling: value times quantum
  float quantum = 0;    // the largest, which stands for a zero's
  float usual_present = 0;
  float usual_absent = 0;
  bool reported = false;
  bool lower_bound = false;
  bool rescaled = false;

  void add(const PairSum& other) {
    value += other.value;
    variance += other.variance;
    quantum = std::max(quantum, other.quantum);
    usual_present += other.usual_present;
    usual_absent += other.usual_absent;
    reported |= other.reported;
    lower_bound |= other.lower_bound;
    rescaled |= other.rescaled;
  }
};

// Visits each pair of two ascending lists once, with a null for the list that lacks it.
template <class Known, class Visit>
void zip(const std::vector<Cell>& cells, const std::vector<Known>& known, const Visit& visit) {
  auto cell = cells.begin();
  auto usual = known.begin();
  while (cell != cells.end() || usual != known.end()) {
    const bool has_cell = cell != cells.end() && (usual == known.end() || cell->pair <= usual->pair);
    const bool has_usual = usual != known.end() && (!has_cell || cell->pair == usual->pair);
    visit(has_cell ? &*cell++ : nullptr, has_usual ? &*usual++ : nullptr);
  }
}

std::vector<Cell> add_up(std::vector<PairSum> shares) {
  // Stable, so that every analyser adds in the same order.
  std::ranges::stable_sort(shares, {}, [](const PairSum& share) { return share.pair.key(); });
  std::vector<Cell> cells;
  for (auto next = shares.begin(); next != shares.end();) {
    PairSum sum = *next++;
    for (; next != shares.end() && next->pair == sum.pair; ++next) sum.add(*next);
    const bool is_short =
        sum.usual_absent > flows::significant_share * (sum.usual_present + sum.usual_absent);
    if (!sum.reported || (is_short && sum.value == 0)) continue;
    cells.push_back({.pair = sum.pair,
                     .value = is_short || sum.value == 0 ? sum.value : sum.value + sum.usual_absent,
                     .quantum = sum.value > 0 ? static_cast<float>(sum.variance / sum.value) : sum.quantum,
                     .lower_bound = is_short || sum.lower_bound,
                     .rescaled = sum.rescaled});
  }
  return cells;
}

// Of two origins, the larger stays.
void add_origin(Talker& sum, const Talker& talker) {
  const auto weight = [](const Talker& own) {
    return talker_weight(own.origin_bytes_per_second, own.origin_packets_per_second);
  };
  if (sum.origin != talker.origin) {
    if (weight(talker) <= weight(sum)) return;
    sum.origin = talker.origin;
    sum.origin_bytes_per_second = sum.origin_packets_per_second = 0;
  }
  sum.origin_bytes_per_second += talker.origin_bytes_per_second;
  sum.origin_packets_per_second += talker.origin_packets_per_second;
}

// Adds up those that are the same, and keeps the largest of each kind.
std::vector<Talker> leading(std::vector<Talker> talkers) {
  std::ranges::stable_sort(talkers, {},
                           [](const Talker& talker) { return std::tie(talker.kind, talker.label); });
  std::vector<Talker> sums;
  for (Talker& talker : talkers) {
    if (sums.empty() || sums.back().kind != talker.kind || sums.back().label != talker.label) {
      sums.push_back(std::move(talker));
    } else {
      sums.back().bytes_per_second += talker.bytes_per_second;
      sums.back().packets_per_second += talker.packets_per_second;
      add_origin(sums.back(), talker);
    }
  }
  // A talker may lead in bytes or, as in a SYN flood, only in packets.
  std::vector<Talker> kept;
  for (const auto rate : {&Talker::bytes_per_second, &Talker::packets_per_second}) {
    std::ranges::stable_sort(sums, std::greater(), rate);
    std::map<TalkerKind, std::size_t> taken;
    for (const Talker& talker : sums) {
      if (taken[talker.kind]++ < talkers_per_kind && std::ranges::find(kept, talker) == kept.end())
        kept.push_back(talker);
    }
  }
  std::ranges::stable_sort(kept, {}, &Talker::kind);
  return kept;
}

void merge_addresses(const EdgeBins& parts, ClosedBin& merged) {
  std::map<std::string, AddressLoad> sums;
  for (const auto& [edge, bin] : parts) {
    merged.protection = std::max(merged.protection, bin.protection);
    for (const AddressLoad& load : bin.addresses) {
      const auto [entry, is_first] = sums.try_emplace(load.address, load);
      if (is_first) continue;
      AddressLoad& sum = entry->second;
      const FlowRates rates{std::min<double>(sum.rates[0] + load.rates[0], largest_value),
                            std::min<double>(sum.rates[1] + load.rates[1], largest_value)};
      sum.error = static_cast<float>(std::hypot(sum.error * sum.rates[1], load.error * load.rates[1]) /
                                     std::max(rates[1], 1.0));
      sum.rates = rates;
      sum.talkers.insert(sum.talkers.end(), load.talkers.begin(), load.talkers.end());
      sum.talkers = leading(std::move(sum.talkers));
    }
  }
  for (auto& [address, load] : sums) merged.addresses.push_back(std::move(load));
}

}  // namespace

std::array<std::vector<Cell>, EdgeShares::measures> EdgeShares::cells_of(const ClosedBin& bin) {
  std::vector<NodeId> ids;
  ids.reserve(bin.nodes->size());
  for (const std::string& name : *bin.nodes) ids.push_back(nodes_.intern(name));
  std::array<std::vector<Cell>, measures> result;
  for (const Matrix& matrix : bin.matrices) {
    if (matrix.measure->code >= measures) continue;
    std::vector<Cell>& cells = result.at(matrix.measure->code) = matrix.cells;
    std::erase_if(cells, [](const Cell& cell) { return cell.pair.is_total(); });
    for (Cell& cell : cells) {
      cell.pair = renumbered(cell.pair, ids);
      cell.value = std::min<double>(cell.value, largest_value);
      cell.quantum = std::clamp(cell.quantum, 0.F, largest_value);
    }
    if (!std::ranges::is_sorted(cells, {}, &Cell::pair)) std::ranges::sort(cells, {}, &Cell::pair);
  }
  return result;
}

ClosedBin EdgeShares::merge(BinIndex index, const EdgeBins& parts) {
  ClosedBin merged{.index = index};
  for (const auto& [edge, bin] : parts) {
    usual_.try_emplace(edge);
    merged.exporters.insert(merged.exporters.end(), bin.exporters.begin(), bin.exporters.end());
  }
  std::array<std::vector<PairSum>, measures> shares;
  for (const auto& [edge, known] : usual_) {
    const auto part = parts.find(edge);
    const auto cells =
        part == parts.end() ? std::array<std::vector<Cell>, measures>() : cells_of(part->second);
    for (std::size_t measure = 0; measure < measures; ++measure) {
      zip(cells.at(measure), known.at(measure), [&](const Cell* cell, const Usual* usual) {
        const float rate = usual == nullptr ? 0 : usual->rate;
        if (cell != nullptr) {
          shares.at(measure).push_back({cell->pair, cell->value, cell->value * cell->quantum, cell->quantum,
                                        rate, 0, true, cell->lower_bound, cell->rescaled});
        } else if (usual != nullptr) {
          shares.at(measure).push_back({.pair = usual->pair, .usual_absent = rate});
        }
      });
    }
  }
  for (std::size_t measure = 0; measure < measures; ++measure) {
    std::vector<Cell> cells = add_up(std::move(shares.at(measure)));
    if (!cells.empty()) merged.matrices.push_back({Measure(built_in_measures.at(measure)), std::move(cells)});
  }
  merge_whole_cells(parts, merged);
  merge_talkers(parts, merged);
  merge_addresses(parts, merged);
  merged.nodes = nodes_.names();
  return merged;
}

// Measured totals, and measures that do not come from flows, are not shared out between edges. If several
// edges report one, the first by name stands.
void EdgeShares::merge_whole_cells(const EdgeBins& parts, ClosedBin& merged) {
  std::map<Measure, std::map<Pair, Cell>> whole;
  for (const auto& [edge, bin] : parts) {
    for (const Matrix& matrix : bin.matrices) {
      for (Cell cell : matrix.cells) {
        if (matrix.measure->code < measures && !cell.pair.is_total()) continue;
        cell.pair = {nodes_.intern(name_of(bin.nodes, cell.pair.origin)),
                     nodes_.intern(name_of(bin.nodes, cell.pair.destination))};
        whole[matrix.measure].try_emplace(cell.pair, cell);
      }
    }
  }
  for (const auto& [measure, cells] : whole) {
    auto matrix = std::ranges::lower_bound(merged.matrices, measure, {}, &Matrix::measure);
    if (matrix == merged.matrices.end() || matrix->measure != measure)
      matrix = merged.matrices.insert(matrix, {measure});
    for (const auto& [pair, cell] : cells) matrix->cells.push_back(cell);
    std::ranges::sort(matrix->cells, {}, &Cell::pair);
  }
}

void EdgeShares::merge_talkers(const EdgeBins& parts, ClosedBin& merged) {
  std::map<NodeId, std::vector<Talker>> by_node;
  for (const auto& [edge, bin] : parts) {
    for (const auto& [destination, talkers] : bin.talkers) {
      std::vector<Talker>& all = by_node[nodes_.intern(name_of(bin.nodes, destination))];
      all.insert(all.end(), talkers.begin(), talkers.end());
    }
  }
  for (auto& [node, talkers] : by_node) merged.talkers.push_back({node, leading(std::move(talkers))});
}

void EdgeShares::learn(BinIndex index, const EdgeBins& parts, BinIndex oldest) {
  for (auto& [edge, known] : usual_) {
    const auto part = parts.find(edge);
    const auto cells =
        part == parts.end() ? std::array<std::vector<Cell>, measures>() : cells_of(part->second);
    for (std::size_t measure = 0; measure < measures; ++measure) {
      std::vector<Usual> next;
      next.reserve(known.at(measure).size());
      zip(cells.at(measure), known.at(measure), [&](const Cell* cell, const Usual* usual) {
        if (cell == nullptr) {
          if (usual != nullptr && usual->seen >= oldest) next.push_back(*usual);
          return;
        }
        const auto value = static_cast<float>(cell->value);
        float rate = usual == nullptr || cell->rescaled ? value : usual->rate;
        if (!cell->lower_bound) rate += learning_rate * (value - rate);
        next.push_back({cell->pair, rate, index});
      });
      known.at(measure) = std::move(next);
    }
  }
  forget_unused_nodes(parts);
}

// The others keep their order, and so do the pairs.
void EdgeShares::forget_unused_nodes(const EdgeBins& parts) {
  const auto for_each_end = [this](const auto& visit) {
    for (auto& [edge, known] : usual_) {
      for (Usual& usual : known | std::views::join) {
        visit(usual.pair.origin);
        visit(usual.pair.destination);
      }
    }
  };
  std::vector<bool> used(nodes_.size());
  for_each_end([&](NodeId node) { used[index_of(node)] = true; });
  for (const auto& [edge, bin] : parts) {
    for (const std::string& name : *bin.nodes) used[index_of(nodes_.intern(name))] = true;
  }
  if (std::ranges::find(used, false) == used.end()) return;

  const NodeNames names = std::exchange(nodes_, {}).names();
  std::vector<NodeId> numbers(used.size());
  for (std::size_t node = 0; node < used.size(); ++node) {
    if (used[node]) numbers[node] = nodes_.intern((*names)[node]);
  }
  for_each_end([&](NodeId& node) { node = numbers[index_of(node)]; });
}

}  // namespace lacuna::pipeline
