#include "completion/fill/fill.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "completion/estimates/total_reconciler.hpp"
#include "completion/fill/imputer.hpp"
#include "completion/tensor/slots.hpp"
#include "completion/workers.hpp"
#include "core/error.hpp"

namespace lacuna::completion {

namespace {

constexpr struct StretchTuning {
  // Estimates are dense, so a long recording is filled in stretches of at most about this many cells.
  std::int64_t most_cells = 80'000'000;
  std::int64_t least_stretch = 64;  // in bins
  // A stretch overlaps each neighbour by this part of its length, so that its ends also see both ways.
  std::int64_t margin_divisor = 8;
} stretch_tuning;

Error too_many_pairs(const Options& options) {
  return Error("there are more than the limit of " + std::to_string(options.max_pairs) +
               " pairs to fill (model.max_pairs)");
}

// Puts the cells between the slots of `nodes`.
void admit(std::span<ClosedBin> bins, NodeSlots& nodes, const Workers& workers) {
  std::vector<Cell> room;
  for (ClosedBin& bin : bins) {
    for (Matrix& matrix : bin.matrices) {
      const std::size_t count = matrix.cells.size();
      // Room of another size would be wasted, or have to grow.
      if (room.capacity() < count || room.capacity() > 2 * count) room = std::vector<Cell>();
      room = std::exchange(matrix.cells, nodes.admit(bin, matrix.cells, workers, std::move(room)));
      if (nodes.size() == max_nodes && matrix.cells.size() < count)
        throw Error("there are more than the limit of " + std::to_string(max_nodes) + " nodes to fill");
    }
  }
}

// `copy` holds the cells if there were totals to take out.
std::span<const Cell> without_totals(std::span<const Cell> cells, std::vector<Cell>& copy,
                                     const Workers& workers = {}) {
  if (!workers.any_of(cells, is_total)) return cells;
  copy.assign(cells.begin(), cells.end());
  take_totals(copy);
  return copy;
}

// One measure of the recording.
class Filler {
 public:
  // The bins' cells are between node slots.
  Filler(std::span<const ClosedBin> bins, Measure measure, const TimeScales& scales, const Options& options,
         Workers workers)
      : bins_(bins), measure_(measure), workers_(std::move(workers)), reconciler_(scales) {
    PairSlots slots(options.max_pairs);
    for (const ClosedBin& bin : bins) {
      std::vector<Cell> copy;
      const std::span<const Cell> cells = without_totals(cells_of(bin.index), copy, workers_);
      const std::vector<std::uint32_t> taken = slots.admit(cells, bin.index, workers_);
      if (std::ranges::find(taken, no_slot) != taken.end()) throw too_many_pairs(options);
      ranges_.resize(slots.capacity());
      workers_.for_each(cells.size(), cells_per_group,
                        [&](std::size_t index) { ranges_[taken[index]].add(cells[index].value); });
    }
    const std::vector<Range> by_slot = std::exchange(ranges_, {});
    for (const auto [key, slot] : slots.known()) {
      pairs_.push_back(key);
      ranges_.push_back(by_slot[slot]);
    }
    if (measure->unseen_is_idle) return;
    mesh_.emplace(measure, window_of(bins.front().index, bins.back().index + 1), options);
    if (pairs_.size() + mesh_->unmeasured_pairs() > options.max_pairs) throw too_many_pairs(options);
  }

  std::size_t pair_count() const { return pairs_.size(); }
  const std::optional<MeshEstimator>& mesh() const { return mesh_; }

  // Estimates the bins from `first` up to `end`.
  void estimate(BinIndex first, BinIndex end, const TimeScales& scales, const Options& options,
                const std::function<void(double)>& on_progress) {
    first_ = first;
    estimates_.clear();
    estimates_ = impute(measure_, window_of(first, end), pairs_, scales, options, on_progress);
  }

  // Valid until the next call.
  std::span<const FilledCell> filled(BinIndex index) {
    const std::span<const Cell> cells = cells_of(index);
    filled_.resize(pairs_.size());
    workers_.for_groups(pairs_.size(), pairs_per_group, [&](std::size_t first, std::size_t end) {
      auto cell = std::ranges::lower_bound(cells, pair_of(pairs_[first]), {}, &Cell::pair);
      for (std::size_t place = first; place < end; ++place) {
        const Pair pair = pair_of(pairs_[place]);
        while (cell != cells.end() && cell->pair < pair) ++cell;
        filled_[place] =
            fill_cell(place, index, cell != cells.end() && cell->pair == pair ? &*cell : nullptr);
      }
    });
    if (mesh_) add_unmeasured(filled_, *mesh_, make_slab(cells));
    if (workers_.any_of(cells, is_total)) {
      std::vector<Cell> totals;
      std::ranges::copy_if(cells, std::back_inserter(totals), is_total);
      agree_with(totals, filled_);
    }
    return filled_;
  }

 private:
  // Over the whole recording: all that is known of a pair in a stretch that never measures it.
  struct Range {
    void add(double value) {
      least = count == 0 ? value : std::min(least, value);
      most = std::max(most, value);
      sum += value;
      ++count;
    }

    double least = 0;
    double most = 0;
    double sum = 0;
    std::size_t count = 0;
  };

  FilledCell fill_cell(std::size_t place, BinIndex bin, const Cell* cell) const {
    const Pair pair = pair_of(pairs_[place]);
    if (cell != nullptr && !cell->lower_bound) return {pair, cell->value, cell->value, cell->value, false};
    const BlockEstimates& block = estimates_[place / lane_count];
    const auto found = std::ranges::lower_bound(block.bins, static_cast<std::size_t>(bin - first_));
    const auto [low, median, high] = lane_of(block.rates[found - block.bins.begin()], place % lane_count);
    const Range& range = ranges_[place];
    FilledCell out = std::isnan(median) ? FilledCell{pair, range.sum / static_cast<double>(range.count),
                                                     range.least, range.most, true}
                                        : FilledCell{pair, median, low, high, true};
    for (double* value : {&out.value, &out.low, &out.high})
      *value = std::min(std::max(*value, cell != nullptr ? cell->value : 0), measure_->most);
    return out;
  }

  Window window_of(BinIndex first, BinIndex end) const {
    std::vector<Slab> slabs(static_cast<std::size_t>(end - first));
    workers_.for_each(
        slabs.size(), pairs_per_group * lane_count / (pairs_.size() + 1) + 1, [&](std::size_t bin) {
          std::vector<Cell> copy;
          slabs[bin] = make_slab(without_totals(cells_of(first + static_cast<std::int64_t>(bin)), copy));
        });
    return {first, std::move(slabs)};
  }

  static void add_unmeasured(std::vector<FilledCell>& filled, const MeshEstimator& mesh, const Slab& probes) {
    const std::ptrdiff_t measured = std::ssize(filled);
    mesh.estimate(probes, [&](const MeshEstimate& own) {
      filled.push_back({own.pair, own.value, own.low, own.high, true});
    });
    std::ranges::inplace_merge(filled, filled.begin() + measured, {}, &FilledCell::pair);
  }

  // An interval keeps its shape, and moves and narrows with its estimate.
  void agree_with(std::span<const Cell> totals, std::vector<FilledCell>& filled) {
    const auto uncertain = [](const FilledCell& cell) {
      return UncertainValue::within(cell.pair, cell.value, cell.low, cell.high);
    };
    std::vector<UncertainValue> values(filled.size());
    std::ranges::transform(filled, values.begin(), uncertain);
    reconciler_.reconcile(values, totals);
    for (std::size_t index = 0; index < filled.size(); ++index) {
      FilledCell& cell = filled[index];
      if (values[index].deviation == 0) continue;
      const double scale = values[index].deviation / uncertain(cell).deviation;
      const auto moved = [&](double value) {
        return std::max(values[index].value + scale * (value - cell.value), 0.0);
      };
      cell = {cell.pair, moved(cell.value), moved(cell.low), moved(cell.high), true};
    }
    for (const Cell& total : totals)
      filled.push_back({total.pair, total.value, total.value, total.value, false});
  }

  std::span<const Cell> cells_of(BinIndex index) const {
    const auto bin = std::ranges::lower_bound(bins_, index, {}, &ClosedBin::index);
    if (bin == bins_.end() || bin->index != index) return {};
    const auto matrix = std::ranges::find(bin->matrices, measure_, &Matrix::measure);
    return matrix == bin->matrices.end() ? std::span<const Cell>() : matrix->cells;
  }

  std::span<const ClosedBin> bins_;
  Measure measure_;
  Workers workers_;
  std::vector<PairKey> pairs_;
  std::vector<Range> ranges_;
  std::optional<MeshEstimator> mesh_;
  TotalReconciler reconciler_;
  BinIndex first_{};
  std::vector<BlockEstimates> estimates_;
  std::vector<FilledCell> filled_;
};

}  // namespace

void fill(std::vector<ClosedBin> bins, BinGrid grid, const Options& options, const FillOutputs& outputs) {
  if (bins.empty()) return;
  const TimeScales scales(grid, options.window);
  NodeSlots nodes;
  const Workers workers = make_workers(options.threads);
  admit(bins, nodes, workers);
  std::map<Measure, Filler> fillers;
  std::int64_t pairs = 1;
  for (const ClosedBin& bin : bins) {
    for (const Matrix& matrix : bin.matrices) {
      const auto [filler, is_new] =
          fillers.try_emplace(matrix.measure, bins, matrix.measure, scales, options, workers);
      if (!is_new) continue;
      pairs += static_cast<std::int64_t>(filler->second.pair_count());
      if (const auto& mesh = filler->second.mesh(); mesh && outputs.on_mesh)
        outputs.on_mesh(matrix.measure, nodes.names(), *mesh);
    }
  }

  const BinIndex first = bins.front().index;
  const std::int64_t length = bins.back().index - first + 1;
  const std::int64_t longest =
      std::max(std::min(2 * scales.window, stretch_tuning.most_cells / pairs), stretch_tuning.least_stretch);
  const std::int64_t stretches = (length + longest - 1) / longest;
  const std::int64_t margin = longest / stretch_tuning.margin_divisor;
  constexpr double estimating_share = 0.7;  // of a stretch's time
  const auto report = [&](std::int64_t stretch, double done) {
    if (outputs.on_progress)
      outputs.on_progress((static_cast<double>(stretch) + done) / static_cast<double>(stretches));
  };
  for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
    const std::int64_t from = length * stretch / stretches;
    const std::int64_t to = length * (stretch + 1) / stretches;
    for (auto& [measure, filler] : fillers) {
      filler.estimate(first + std::max<std::int64_t>(from - margin, 0), first + std::min(to + margin, length),
                      scales, options, [&](double done) { report(stretch, estimating_share * done); });
    }
    for (std::int64_t bin = from; bin < to; ++bin) {
      for (auto& [measure, filler] : fillers)
        outputs.emit({first + bin, measure, nodes.names(), filler.filled(first + bin)});
      report(stretch, std::lerp(estimating_share, 1.0,
                                static_cast<double>(bin + 1 - from) / static_cast<double>(to - from)));
    }
  }
}

}  // namespace lacuna::completion
