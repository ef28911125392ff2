#include "ingest/flows/merge.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lacuna::flows {
namespace {

void merge_into(ClosedBin& bin, ClosedBin preferred) {
  bin.exporters.insert(bin.exporters.end(), preferred.exporters.begin(), preferred.exporters.end());
  if (preferred.matrices.empty()) return;
  NodeTable nodes;
  for (const std::string& name : *bin.nodes) nodes.intern(name);
  std::vector<NodeId> ids;
  for (const std::string& name : *preferred.nodes) ids.push_back(nodes.intern(name));
  if (nodes.size() > bin.nodes->size()) bin.nodes = nodes.names();

  for (auto& [measure, cells] : preferred.matrices) {
    for (Cell& cell : cells)
      cell.pair = {ids[index_of(cell.pair.origin)], ids[index_of(cell.pair.destination)]};
    std::ranges::sort(cells, {}, &Cell::pair);
    auto matrix = std::ranges::find(bin.matrices, measure, &Matrix::measure);
    if (matrix == bin.matrices.end()) matrix = bin.matrices.insert(matrix, {measure});
    std::vector<Cell> joined;
    std::ranges::set_union(cells, matrix->cells, std::back_inserter(joined), {}, &Cell::pair, &Cell::pair);
    matrix->cells = std::move(joined);
  }
  std::ranges::sort(bin.matrices, {}, &Matrix::measure);
  for (auto& [destination, talkers] : preferred.talkers) {
    bin.talkers.push_back({ids[index_of(destination)], std::move(talkers)});
  }
}

}  // namespace

std::vector<ClosedBin> merge_bins(std::vector<ClosedBin> bins, std::vector<ClosedBin> preferred) {
  std::vector<ClosedBin> merged;
  auto next = preferred.begin();
  for (ClosedBin& bin : bins) {
    for (; next != preferred.end() && next->index < bin.index; ++next) merged.push_back(std::move(*next));
    if (next != preferred.end() && next->index == bin.index) merge_into(bin, std::move(*next++));
    merged.push_back(std::move(bin));
  }
  std::move(next, preferred.end(), std::back_inserter(merged));
  return merged;
}

}  // namespace lacuna::flows
