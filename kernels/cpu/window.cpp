#include "kernels/cpu/window.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "kernels/cpu/density.hpp"

namespace lacuna::kernels::cpu {
namespace {

// What it costs, roughly, to move an entry from one layout to another.
constexpr double cycles_per_move = 20;

Pair pair_of(const SlabEntry& entry) {
  return {entry.origin, entry.destination};
}

// Which row of `mode` an entry of a bin's list belongs to, and what that row holds of it.
std::pair<std::uint32_t, RowEntry> seen_from(Mode mode, const RowEntry& entry, std::uint32_t stamp) {
  if (mode == origin_mode) return {entry.first, {entry.second, stamp, entry.value, entry.weight}};
  return {entry.second, {entry.first, stamp, entry.value, entry.weight}};
}

void add_rows(std::deque<SparseRow>& rows, std::size_t count, Memory& memory) {
  while (rows.size() < count) rows.emplace_back(memory);
}

// A stable counting sort on every thread. `source(part, emit)` calls `emit(row, entry)` for each entry of one
// of team.size() parts, the same way each time.
template <class Source>
std::deque<SparseRow> distribute(std::size_t row_count, std::size_t entry_count, bool weighted,
                                 Memory& memory, Team& team, const Source& source) {
  const double cycles = cycles_per_move * static_cast<double>(entry_count);
  std::vector cursors(team.size(), std::vector<std::size_t>(row_count));
  team.for_each(team.size(), cycles, [&](std::size_t part, std::size_t) {
    source(part, [&, counts = cursors[part].data()](std::size_t row, const RowEntry&) { ++counts[row]; });
  });
  std::deque<SparseRow> rows;
  add_rows(rows, row_count, memory);
  std::vector<SparseRow*> targets(row_count);
  team.for_each(row_count, cycles, [&](std::size_t row, std::size_t) {
    std::size_t size = 0;
    for (auto& part : cursors) size += std::exchange(part[row], size);
    if (weighted) rows[row].keep_weights();
    rows[row].splice(0, 0, size);
    targets[row] = &rows[row];
  });
  team.for_each(team.size(), cycles, [&](std::size_t part, std::size_t) {
    source(part, [&, next = cursors[part].data()](std::size_t row, const RowEntry& entry) {
      targets[row]->put(next[row]++, entry);
    });
  });
  return rows;
}

void sort_bin(SparseRow& row, std::size_t bin) {
  const auto pair = [](const RowEntry& entry) { return Pair{entry.first, entry.second}; };
  std::size_t ascending = 1;
  while (ascending < row.size() && pair(row[ascending - 1]) < pair(row[ascending])) ++ascending;
  if (ascending >= row.size()) return;

  std::vector<RowEntry> entries(row.size());
  for (std::size_t e = 0; e < row.size(); ++e) entries[e] = row[e];
  std::ranges::sort(entries, {}, pair);
  if (const auto repeat = std::ranges::adjacent_find(entries, {}, pair); repeat != entries.end()) {
    throw std::invalid_argument("the cell (" + std::to_string(repeat->first) + ", " +
                                std::to_string(repeat->second) + ", " + std::to_string(bin) +
                                ") occurs twice");
  }
  for (std::size_t e = 0; e < row.size(); ++e) row.put(e, entries[e]);
}

}  // namespace

Window::Window(std::size_t min_dense_bins, Memory& memory, Team& team)
    : min_dense_bins_(min_dense_bins), memory_(memory), team_(team), dense_(memory) {}

Shape Window::shape() const {
  const auto count = [&](Mode mode) { return static_cast<std::uint32_t>(rows_[mode].size()); };
  return {count(origin_mode), count(destination_mode), count(time_mode)};
}

void Window::load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) {
  const bool weighted = std::ranges::any_of(weights, [](float weight) { return weight != 1; });
  auto bins =
      distribute(shape.bins, entries.size(), weighted, memory_, team_, [&](std::size_t part, auto emit) {
        const std::size_t end = entries.size() * (part + 1) / team_.size();
        for (std::size_t e = entries.size() * part / team_.size(); e < end; ++e) {
          const Entry& entry = entries[e];
          emit(entry.bin, {entry.origin, entry.destination, entry.value, weighted ? weights[e] : 1});
        }
      });
  team_.for_each(bins.size(), entries.size(),
                 [&](std::size_t bin, std::size_t) { sort_bin(bins[bin], bin); });

  for (auto& rows : rows_) rows.clear();
  rows_[time_mode] = std::move(bins);
  grow(shape.origins, shape.destinations);
  dense_ = DenseBlock(memory_);
  for (std::size_t bin = 0; bin < shape.bins; ++bin) dense_.append_missing();
  entry_count_ = entries.size();
  edits_since_review_ = 0;
  lay_out(better_dense_pairs(*this, min_dense_bins_, team_).value_or(std::vector<Pair>()));
}

void Window::append(std::span<const SlabEntry> slab) {
  dense_.append_missing();
  rows_[time_mode].emplace_back(memory_);
  replace(shape().bins - 1, slab);
}

void Window::replace(std::uint32_t bin, std::span<const SlabEntry> slab) {
  entry_count_ = entry_count_ - slab_size(bin) + slab.size();
  SparseRow& listed = rows_[time_mode][bin];
  const std::size_t listed_before = listed.size();
  dense_.replace(bin, split(slab, dense_.pairs(), listed));
  if (listed_before + listed.size() > 0) {
    team_.for_each(2, cycles_per_move * static_cast<double>(listed.size()),
                   [&](std::size_t mode, std::size_t) { relist(static_cast<Mode>(mode), bin); });
  }
  ++edits_since_review_;
}

void Window::evict(std::uint32_t oldest_bins) {
  for (const Mode mode : {origin_mode, destination_mode}) {
    for (SparseRow& row : rows_[mode]) row.drop_front(position_of(row, oldest_bins));
  }
  for (std::size_t bin = 0; bin < oldest_bins; ++bin) entry_count_ -= slab_size(bin);
  for (std::size_t bin = 0; bin < oldest_bins; ++bin) rows_[time_mode].pop_front();
  dense_.evict(oldest_bins);
  oldest_stamp_ += oldest_bins;
  edits_since_review_ += oldest_bins;
}

void Window::grow(std::uint32_t origins, std::uint32_t destinations) {
  add_rows(rows_[origin_mode], origins, memory_);
  add_rows(rows_[destination_mode], destinations, memory_);
}

void Window::review() {
  // A new bin is two edits: one comes and one goes.
  if (edits_since_review_ <= shape().bins / 4) return;
  edits_since_review_ = 0;
  if (auto pairs = better_dense_pairs(*this, min_dense_bins_, team_)) lay_out(std::move(*pairs));
}

std::vector<SlabEntry> Window::slab(std::size_t bin) const {
  const SparseRow& listed = rows_[time_mode][bin];
  const Cells& cells = dense_.bin(bin);
  std::vector<SlabEntry> entries;
  entries.reserve(listed.size() + dense_.pairs().size());
  std::size_t e = 0;
  const auto add_listed_before = [&](Pair end) {
    for (; e < listed.size() && Pair{listed[e].first, listed[e].second} < end; ++e) {
      const auto [origin, destination, value, weight] = listed[e];
      entries.push_back({origin, destination, value, weight});
    }
  };
  for (std::size_t p = 0; p < dense_.pairs().size(); ++p) {
    if (std::isnan(cells.values[p])) continue;
    const Pair pair = dense_.pairs()[p];
    add_listed_before(pair);
    entries.push_back({pair.origin, pair.destination, cells.values[p], cells.weight(p)});
  }
  add_listed_before({shape().origins, 0});
  return entries;
}

std::size_t Window::slab_size(std::size_t bin) const {
  return rows_[time_mode][bin].size() +
         std::ranges::count_if(dense_.bin(bin).values, [](float value) { return !std::isnan(value); });
}

// Returns the cells of the dense pairs, and lists the other entries in `sparse`.
Cells Window::split(std::span<const SlabEntry> slab, std::span<const Pair> dense_pairs,
                    SparseRow& sparse) const {
  Cells cells(dense_pairs.size(), memory_);
  std::vector<RowEntry> listed;
  listed.reserve(slab.size());
  sparse = SparseRow(memory_);
  std::size_t p = 0;
  for (const SlabEntry& entry : slab) {
    while (p < dense_pairs.size() && dense_pairs[p] < pair_of(entry)) ++p;
    if (p == dense_pairs.size() || dense_pairs[p] != pair_of(entry)) {
      listed.push_back({entry.origin, entry.destination, entry.value, entry.weight});
      if (entry.weight != 1) sparse.keep_weights();
      continue;
    }
    cells.values[p] = entry.value;
    if (entry.weight == 1) continue;
    cells.keep_weights();
    cells.weights[p] = entry.weight;
  }
  sparse.splice(0, 0, listed.size());
  for (std::size_t e = 0; e < listed.size(); ++e) sparse.put(e, listed[e]);
  return cells;
}

// Where the entries of `bin` and later ones begin in a node's row.
std::size_t Window::position_of(const SparseRow& node_row, std::uint32_t bin) const {
  const auto stamps = node_row.second();
  const auto is_earlier = [&](std::uint32_t stamp) { return stamp - oldest_stamp_ < bin; };
  if (stamps.empty() || is_earlier(stamps.back())) return stamps.size();
  return std::ranges::partition_point(stamps, is_earlier) - stamps.begin();
}

// Brings the nodes' rows into line with one bin's list.
void Window::relist(Mode mode, std::uint32_t bin) {
  const SparseRow& listed = rows_[time_mode][bin];
  std::vector<std::size_t> cursors(rows_[mode].size());
  for (const std::uint32_t node : mode == origin_mode ? listed.first() : listed.second()) ++cursors[node];
  for (auto cursor = cursors.begin(); SparseRow& row : rows_[mode]) {
    const std::size_t position = position_of(row, bin);
    const std::size_t added = std::exchange(*cursor++, position);
    if (added > 0 && listed.has_weights()) row.keep_weights();
    row.splice(position, position_of(row, bin + 1) - position, added);
  }
  for (std::size_t e = 0; e < listed.size(); ++e) {
    const auto [node, entry] = seen_from(mode, listed[e], oldest_stamp_ + bin);
    rows_[mode][node].put(cursors[node]++, entry);
  }
}

void Window::lay_out(std::vector<Pair> dense_pairs) {
  // The nodes' rows go first, so that two layouts are never held in full.
  for (const Mode mode : {origin_mode, destination_mode}) {
    for (SparseRow& row : rows_[mode]) row = SparseRow(memory_);
  }
  if (dense_pairs != dense_.pairs()) {
    std::deque<Cells> bins;
    while (bins.size() < shape().bins) bins.emplace_back(0, memory_);
    team_.for_each(bins.size(), cycles_per_move * static_cast<double>(entry_count_),
                   [&](std::size_t bin, std::size_t) {
                     bins[bin] = split(slab(bin), dense_pairs, rows_[time_mode][bin]);
                   });
    dense_ = DenseBlock(memory_);
    dense_ = DenseBlock(std::move(dense_pairs), std::move(bins), memory_, team_);
  }
  list_by_node(origin_mode);
  list_by_node(destination_mode);
}

void Window::list_by_node(Mode mode) {
  const auto& bins = rows_[time_mode];
  const bool weighted = std::ranges::any_of(bins, &SparseRow::has_weights);
  rows_[mode] = distribute(rows_[mode].size(), entry_count_, weighted, memory_, team_,
                           [&](std::size_t part, auto emit) {
                             const std::size_t end = bins.size() * (part + 1) / team_.size();
                             for (std::size_t bin = bins.size() * part / team_.size(); bin < end; ++bin) {
                               const SparseRow& listed = bins[bin];
                               for (std::size_t e = 0; e < listed.size(); ++e) {
                                 const auto [node, entry] = seen_from(mode, listed[e], oldest_stamp_ + bin);
                                 emit(node, entry);
                               }
                             }
                           });
}

}  // namespace lacuna::kernels::cpu
