#include "completion/fill/fill.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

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

// One measure of the recording.
class Filler {
 public:
  Filler(std::span<const ClosedBin> bins, Measure measure, NodeSlots& nodes, std::size_t pair_limit)
      : bins_(bins), measure_(measure), nodes_(nodes) {
    PairSlots slots(pair_limit);
    for (const ClosedBin& bin : bins) {
      const std::vector<Cell> cells = cells_of(bin);
      const std::vector<std::uint32_t> taken = slots.admit(cells, bin.index);
      if (std::ranges::find(taken, no_slot) != taken.end()) {
        throw Error("there are more than the limit of " + std::to_string(pair_limit) +
                    " pairs to fill (model.max_pairs)");
      }
      ranges_.resize(slots.capacity());
      for (std::size_t index = 0; index < cells.size(); ++index)
        ranges_[taken[index]].add(cells[index].value);
    }
    const std::vector<Range> by_slot = std::exchange(ranges_, {});
    for (const auto [key, slot] : slots.known()) {
      pairs_.push_back(key);
      ranges_.push_back(by_slot[slot]);
    }
  }

  std::size_t pair_count() const { return pairs_.size(); }

  // Estimates the bins from `first` up to `end`.
  void estimate(BinIndex first, BinIndex end, const TimeScales& scales, const Options& options) {
    Window window(end - first);
    window.put(first, nullptr);
    for (auto bin = find(first); bin != bins_.end() && bin->index < end; ++bin) {
      window.put(bin->index, make_slab(cells_of(*bin)));
    }
    if (window.end() < end) window.put(end - 1, nullptr);
    first_ = first;
    estimates_ = impute(measure_, window, pairs_, scales, options);
  }

  std::vector<FilledCell> filled(BinIndex index) {
    const auto bin = find(index);
    const std::vector<Cell> cells =
        bin != bins_.end() && bin->index == index ? cells_of(*bin) : std::vector<Cell>{};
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
      filled.push_back(out);
    }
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

  std::vector<Cell> cells_of(const ClosedBin& bin) {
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
  BinIndex first_{};
  std::vector<std::vector<Estimate>> estimates_;
};

}  // namespace

void fill(std::span<const ClosedBin> bins, BinGrid grid, const Options& options,
          const std::function<void(const FilledMatrix&)>& emit,
          const std::function<void(double)>& on_progress) {
  if (bins.empty()) return;
  NodeSlots nodes;
  std::map<Measure, Filler> fillers;
  std::int64_t pairs = 1;
  for (const ClosedBin& bin : bins) {
    for (const Matrix& matrix : bin.matrices) {
      const auto [filler, is_new] =
          fillers.try_emplace(matrix.measure, bins, matrix.measure, nodes, options.max_pairs);
      if (is_new) pairs += static_cast<std::int64_t>(filler->second.pair_count());
    }
  }
  const TimeScales scales(grid, options.window);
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
        emit({first + bin, measure, nodes.names(), filler.filled(first + bin)});
      if (on_progress) on_progress(static_cast<double>(bin + 1) / static_cast<double>(length));
    }
  }
}

}  // namespace lacuna::completion
