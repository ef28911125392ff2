// One measure's model. Each bin is first compared with a forecast that has not seen it, and then learnt.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/estimates/live_estimator.hpp"
#include "completion/estimates/total_reconciler.hpp"
#include "completion/live/pair_filter.hpp"
#include "completion/live/refit_schedule.hpp"
#include "completion/live/shared_term.hpp"
#include "completion/options.hpp"
#include "completion/status.hpp"
#include "completion/tensor/slots.hpp"
#include "completion/tensor/window.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

// Cells are between node slots, in ascending order, as NodeSlots::admit leaves them.
class Model {
 public:
  Model(Measure measure, BinGrid grid, const Options& options);

  // Bins come in ascending order. Afterwards frame() holds this one.
  void compare(BinIndex bin, std::span<const Cell> cells);

  // Learns the bin that was last compared, and makes its estimates agree with the totals measured in it.
  void learn(std::span<const Cell> cells, std::span<const Cell> totals = {});

  // A pair of the bin that was last learnt, as it is shown. It is more accurate than the frame's.
  LiveEstimate shown(std::uint32_t slot) const;

  // Sets a past bin of the window, for refits to come.
  void revise(BinIndex bin, std::span<const Cell> cells) { put(bin, make_slab(cells)); }

  // Takes the pairs that `chosen` accepts out of the window's bins from `first` up to `end`.
  void erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen);

  // Takes this rate, or else a pair's last measurement, as its normal from now on.
  void rebase(std::uint32_t slot, std::optional<float> rate) {
    filters_[slot / lane_count].rebase(slot % lane_count, rate, rates_);
    estimator_.rebase(slot, rate);
  }
  void forget_recent(std::uint32_t slot) {
    filters_[slot / lane_count].forget_recent(slot % lane_count);
    estimator_.forget_recent(slot);
  }
  void count_ignored(std::size_t cells) { status_.ignored_cells += cells; }
  void wait_for_refit() { refits_.wait(); }

  const ForecastFrame& frame() const { return frame_; }
  bool is_full() const { return pairs_.is_full(); }  // it takes no more pairs
  const Workers& workers() const { return workers_; }
  const Window& window() const { return window_; }
  Status status() const;

  // Everything but the window's slabs, which revise() puts back.
  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs_, window_, filters_);
    std::uint64_t blocks = filters_.size();
    archive(blocks);
    if (frame_.block_count() != filters_.size()) frame_.clear(filters_.size());
    for (std::size_t index = 0; index < filters_.size(); ++index) {
      ForecastBlock bin = frame_.block(index);
      Lanes unused{};  // keeps its place in the format
      archive(bin.value, bin.quantum, bin.seen, bin.at_least, bin.expected, bin.low, bin.high, bin.estimate,
              bin.usual, bin.offset, bin.peak, bin.baseline, bin.moved, bin.residual, bin.level, unused,
              bin.long_level, bin.variance, bin.sampling_variance, bin.gap_variance, bin.profile_slope,
              bin.history, bin.staleness);
      frame_.set_block(index, bin);
    }
    archive(shared_, refits_, last_bin_, status_, error_, naive_error_, volume_);
    list_pairs();
  }

  // What the shown estimates have learnt. Without it they start again from the frame's.
  template <typename Archive>
  void serialize_estimates(Archive& archive) {
    archive(estimator_, reconciler_);
  }

 private:
  bool refines_estimates() const;
  void reconcile(std::span<const Cell> totals);
  void move_to(BinIndex bin);
  void put(BinIndex bin, Slab slab);
  void list_pairs();
  void adopt(const Fit& fit);
  void follow_shared_term();
  void measure_error(std::span<const Lanes> last_values);
  Scaling candidates() const;

  Workers workers_;
  TimeScales scales_;
  PairFilter::Rates rates_;
  PairSlots pairs_;
  Window window_;
  std::vector<PairFilter> filters_;
  ForecastFrame frame_;
  SharedTerm shared_;
  RefitSchedule refits_;
  bool refines_estimates_;
  LiveEstimator estimator_;
  TotalReconciler reconciler_;
  std::vector<LiveEstimate> shown_;  // by slot; empty if the frame's values stand

  std::optional<BinIndex> last_bin_;
  Status status_;
  double error_ = 0;
  double naive_error_ = 0;
  double volume_ = 0;
};

}  // namespace lacuna::completion
