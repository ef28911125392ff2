#include "ingest/bin_clock.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace lacuna::ingest {
namespace {

// Even with no lateness, a backfill's sender gets this long between one body and the next.
constexpr Duration least_silence = std::chrono::seconds(1);

void merge_into(ClosedBin& bin, ClosedBin preferred) {
  bin.exporters.insert(bin.exporters.end(), preferred.exporters.begin(), preferred.exporters.end());
  if (preferred.protection != 0) {
    bin.protection = preferred.protection;
    bin.addresses = std::move(preferred.addresses);
  }
  if (preferred.matrices.empty()) return;
  NodeTable nodes;
  for (const std::string& name : *bin.nodes) nodes.intern(name);
  std::vector<NodeId> ids;
  for (const std::string& name : *preferred.nodes) ids.push_back(nodes.intern(name));
  if (nodes.size() > bin.nodes->size()) bin.nodes = nodes.names();

  for (auto& [measure, cells] : preferred.matrices) {
    for (Cell& cell : cells) cell.pair = renumbered(cell.pair, ids);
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

// Both lists are in ascending order.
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

}  // namespace

std::optional<BinIndex> BinClock::last_due(Input& input, const Watermark& watermark) const {
  const auto first_open_at = [this](Timestamp time) { return timing_.grid.bin_of(time - timing_.lateness); };
  if (const auto* live = std::get_if<Live>(&watermark)) {
    const BinIndex first_open = first_open_at(live->now);
    return live->first < first_open ? first_open - 1 : input.last_held_before(first_open);
  }
  if (const auto* backfill = std::get_if<Backfill>(&watermark)) {
    const bool has_paused = backfill->silence >= std::max(timing_.lateness, least_silence);
    const Timestamp time = has_paused ? backfill->now : std::min(backfill->newest, backfill->now);
    return input.last_held_before(first_open_at(time));
  }
  return std::nullopt;
}

std::vector<ClosedBin> BinClock::advance(Timestamp now) const {
  std::optional<BinIndex> due;       // the newest that any input would close
  std::optional<BinIndex> complete;  // the newest that all inputs that fetch their data have whole
  for (Input* input : inputs_) {
    const Watermark watermark = input->watermark(now);
    if (const auto* fetched = std::get_if<Complete>(&watermark)) {
      complete = std::min(complete.value_or(fetched->last), fetched->last);
    }
    due = std::max(due, last_due(*input, watermark));
  }
  return close_through(complete ? complete : due);
}

std::vector<ClosedBin> BinClock::flush() const {
  constexpr BinIndex after_any_bin{std::numeric_limits<std::int64_t>::max()};
  std::optional<BinIndex> last;
  for (Input* input : inputs_) last = std::max(last, input->last_held_before(after_any_bin));
  return close_through(last);
}

std::vector<ClosedBin> BinClock::close_through(std::optional<BinIndex> last) const {
  std::vector<ClosedBin> closed;
  if (!last) return closed;
  for (Input* input : inputs_) closed = merge_bins(std::move(closed), input->close_through(*last));
  return closed;
}

std::vector<ClosedBin> BinClock::open_bins() const {
  std::vector<ClosedBin> bins;
  for (Input* input : inputs_) bins = merge_bins(std::move(bins), input->open_bins());
  return bins;
}

}  // namespace lacuna::ingest
