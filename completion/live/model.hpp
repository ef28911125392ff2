// One measure's model. Each bin is first compared with a forecast that has not seen it, and then learnt.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/estimates/live_estimator.hpp"
#include "completion/estimates/pair_histories.hpp"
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
  LiveEstimate shown(std::uint32_t slot) const {
    if (slot < shown_.size()) return shown_[slot];
    const auto& columns = frame_.columns;
    return {columns.expected[slot], columns.low[slot], columns.high[slot], columns.expected[slot]};
  }

  // Whether a pair has gone without traffic for more bins than it ever had any in.
  bool is_idle(std::uint32_t slot) const {
    const Activity& block = activities_[slot / lane_count];
    return block.idle_run[slot % lane_count] > block.busy_bins[slot % lane_count];
  }

  // Sets a past bin of the window, for refits to come.
  void revise(BinIndex bin, std::span<const Cell> cells) { put(bin, make_slab(cells)); }

  // Takes the pairs that `chosen` accepts out of the window's bins from `first` up to `end`.
  void erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen);

  // The same for these pairs, which ascend, in all bins before `end`.
  void erase_before(BinIndex end, std::span<const Pair> pairs);

  // Forgets a pair before the next bin.
  void expire(std::uint32_t slot) { pairs_.expire(slot); }

  // Drops the oldest bins until this many entries are left, but none that the model needs to stay warm.
  // Returns their number.
  std::size_t shorten_window(std::size_t most_entries);

  // Takes this rate, or else a pair's last measurement, as its normal from now on.
  void rebase(std::uint32_t slot, std::optional<float> rate) {
    filters_[slot / lane_count].rebase(slot % lane_count, rate, rates_);
    estimator_.forget_anchor(slot);
  }
  void forget_recent(std::uint32_t slot) {
    filters_[slot / lane_count].forget_recent(slot % lane_count);
    estimator_.forget_anchor(slot);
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
    frame_.resize(filters_.size());
    activities_.resize(filters_.size());
    for (std::size_t index = 0; index < filters_.size(); ++index) {
      ForecastBlock bin = frame_.block(index);
      for_each_field([&](Lanes& field) { archive(field); }, bin);
      frame_.set_block(index, bin);
      archive(activities_[index].busy_bins, activities_[index].idle_run);
    }
    archive(shared_, refits_, estimator_, histories_, reconciler_, last_bin_, status_, error_, naive_error_,
            volume_);
    list_pairs();
  }

 private:
  friend struct FirstVersionModel;

  struct Activity {
    void add(Lanes values, float most_bins) {
      busy_bins = lanes::min(busy_bins + lanes::one_if(values > 0), most_bins);
      idle_run = values > 0 ? Lanes{} : idle_run + 1;
    }

    Lanes busy_bins{};
    Lanes idle_run{};
  };

  void reconcile(std::span<const Cell> totals);
  void move_to(BinIndex bin);
  void put(BinIndex bin, Slab slab);
  void list_pairs();
  void admit_to_tensor(std::span<const Cell> cells, std::span<const std::uint32_t> slots);
  std::optional<float> level_if_busy(std::uint32_t slot) const;

  void measure_error(std::span<const Lanes> last_values);
  Scaling candidates() const;

  Workers workers_;
  TimeScales scales_;
  PairFilter::Rates rates_;
  PairSlots pairs_;
  Window window_;
  std::vector<PairFilter> filters_;
  std::vector<Activity> activities_;
  ForecastFrame frame_;
  SharedTerm shared_;
  RefitSchedule refits_;
  bool refines_estimates_;
  LiveEstimator estimator_;
  PairHistories histories_;
  TotalReconciler reconciler_;
  std::vector<LiveEstimate> shown_;  // by slot; empty if the frame's values stand

  std::optional<BinIndex> last_bin_;
  Status status_;
  double error_ = 0;
  double naive_error_ = 0;
  double volume_ = 0;
};

}  // namespace lacuna::completion
