#include "completion/fill/fill.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "completion/estimates/total_reconciler.hpp"
#include "completion/fill/imputer.hpp"
#include "completion/tensor/slots.hpp"
#include "core/error.hpp"

namespace lacuna::completion {

namespace {

constexpr struct StretchTuning {
  // Estimates are dense, so a long recording is filled in stretches of at most about this many cells.
  std::int64_t most_cells = 50'000'000;
  std::int64_t least_stretch = 64;  // in bins
  // A stretch overlaps each neighbour by this part of its length, so that its ends also see both ways.
  std::int64_t margin_divisor = 8;
} stretch_tuning;

Error too_many_pairs(const Options& options) {
  return Error("there are more than the limit of " + std::to_string(options.max_pairs) +
               " pairs to fill (model.max_pairs)");
}

// One measure of the recording.
class Filler {
 public:
  Filler(std::span<const ClosedBin> bins, Measure measure, NodeSlots& nodes, const TimeScales& scales,
         const Options& options)
      : bins_(bins), measure_(measure), nodes_(nodes), reconciler_(scales) {
    PairSlots slots(options.max_pairs);
    for (const ClosedBin& bin : bins) {
      const std::vector<Cell> cells = cells_of(bin);
      const std::vector<std::uint32_t> taken = slots.admit(cells, bin.index);
      if (std::ranges::find(taken, no_slot) != taken.end()) throw too_many_pairs(options);
      ranges_.resize(slots.capacity());
      for (std::size_t index = 0; index < cells.size(); ++index)
        ranges_[taken[index]].add(cells[index].value);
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
  void estimate(BinIndex first, BinIndex end, const TimeScales& scales, const Options& options) {
    first_ = first;
    estimates_ = impute(measure_, window_of(first, end), pairs_, scales, options);
  }

  std::vector<FilledCell> filled(BinIndex index) {
    const auto bin = find(index);
    std::vector<Cell> cells = bin != bins_.end() && bin->index == index ? admit(*bin) : std::vector<Cell>{};
    const std::vector<Cell> totals = take_totals(cells);
    std::vector<FilledCell> filled;
    filled.reserve(pairs_.size());
    auto cell = cells.begin();
    for (std::size_t pair = 0; pair < pairs_.size(); ++pair) {
      const Estimate& estimate = estimates_[pair / lane_count][static_cast<std::size_t>(index - first_)];
      const std::size_t lane = pair % lane_count;
      FilledCell out{pair_of(pairs_[pair]), estimate.value[lane], estimate.low[lane], estimate.high[lane],
                     true};
      if (std::isnan(out.value))
        out = {out.pair, ranges_[pair].mean, ranges_[pair].least, ranges_[pair].most, true};
      if (cell != cells.end() && cell->pair == out.pair) {
        const auto lift = [&](double value) {
          return cell->lower_bound ? std::max(value, cell->value) : cell->value;
        };
        out = {out.pair, lift(out.value), lift(out.low), lift(out.high), cell->lower_bound};
        ++cell;
      }
      for (double* value : {&out.value, &out.low, &out.high}) *value = std::min(*value, measure_->most);
      filled.push_back(out);
    }
    if (mesh_) add_unmeasured(filled, *mesh_, make_slab(cells));
    if (!totals.empty()) agree_with(totals, filled);
    return filled;
  }

 private:
  // Over the whole recording: all that is known of a pair in a stretch that never measures it.
  struct Range {
    void add(double value) {
      least = count == 0 ? value : std::min(least, value);
      most = std::max(most, value);
      mean += (value - mean) / static_cast<double>(++count);
    }

    double least = 0;
    double most = 0;
    double mean = 0;
    std::size_t count = 0;
  };

  std::span<const ClosedBin>::iterator find(BinIndex index) const {
    return std::ranges::lower_bound(bins_, index, {}, &ClosedBin::index);
  }

  Window window_of(BinIndex first, BinIndex end) {
    Window window(end - first);
    window.put(first, nullptr);
    for (auto bin = find(first); bin != bins_.end() && bin->index < end; ++bin) {
      window.put(bin->index, make_slab(cells_of(*bin)));
    }
    if (window.end() < end) window.put(end - 1, nullptr);
    return window;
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

  // Without the measured totals.
  std::vector<Cell> cells_of(const ClosedBin& bin) {
    std::vector<Cell> cells = admit(bin);
    take_totals(cells);
    return cells;
  }

  std::vector<Cell> admit(const ClosedBin& bin) {
    const auto matrix = std::ranges::find(bin.matrices, measure_, &Matrix::measure);
    if (matrix == bin.matrices.end()) return {};
    std::vector<Cell> cells = nodes_.admit(bin, *matrix);
    if (nodes_.size() == max_nodes && cells.size() < matrix->cells.size()) {
      throw Error("there are more than the limit of " + std::to_string(max_nodes) + " nodes to fill");
    }
    return cells;
  }

  std::span<const ClosedBin> bins_;
  Measure measure_;
  NodeSlots& nodes_;
  std::vector<PairKey> pairs_;
  std::vector<Range> ranges_;
  std::optional<MeshEstimator> mesh_;
  TotalReconciler reconciler_;
  BinIndex first_{};
  std::vector<std::vector<Estimate>> estimates_;
};

}  // namespace

void fill(std::span<const ClosedBin> bins, BinGrid grid, const Options& options, const FillOutputs& outputs) {
  if (bins.empty()) return;
  const TimeScales scales(grid, options.window);
  NodeSlots nodes;
  std::map<Measure, Filler> fillers;
  std::int64_t pairs = 1;
  for (const ClosedBin& bin : bins) {
    for (const Matrix& matrix : bin.matrices) {
      const auto [filler, is_new] =
          fillers.try_emplace(matrix.measure, bins, matrix.measure, nodes, scales, options);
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
  for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
    const std::int64_t from = length * stretch / stretches;
    const std::int64_t to = length * (stretch + 1) / stretches;
    for (auto& [measure, filler] : fillers) {
      filler.estimate(first + std::max<std::int64_t>(from - margin, 0), first + std::min(to + margin, length),
                      scales, options);
    }
    for (std::int64_t bin = from; bin < to; ++bin) {
      for (auto& [measure, filler] : fillers)
        outputs.emit({first + bin, measure, nodes.names(), filler.filled(first + bin)});
      if (outputs.on_progress)
        outputs.on_progress(static_cast<double>(bin + 1) / static_cast<double>(length));
    }
  }
}

}  // namespace lacuna::completion
