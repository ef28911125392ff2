// One measure's model. Each bin is first compared with a forecast that has not seen it, and then learnt.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/catalogue.hpp"
#include "completion/options.hpp"
#include "completion/pace.hpp"
#include "completion/pair_filter.hpp"
#include "completion/refit_schedule.hpp"
#include "completion/shared_term.hpp"
#include "completion/status.hpp"
#include "completion/window.hpp"

namespace lacuna::completion {

// Cells are between node slots, in ascending order, as NodeSlots::admit leaves them.
class Model {
 public:
  Model(BinGrid grid, const Options& options);

  // Bins come in ascending order. Afterwards comparison() and freed_slots() describe this one.
  void compare(BinIndex bin, std::span<const Cell> cells);

  // Learns the bin that was last compared.
  void learn(std::span<const Cell> cells);

  // Sets a past bin of the window, for refits to come.
  void revise(BinIndex bin, std::span<const Cell> cells) { window_.put(bin, make_slab(cells)); }

  // Takes the pairs that `chosen` accepts out of the window's bins from `first` up to `end`.
  void erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen);

  // Takes this rate, or else a pair's last measurement, as its normal from now on.
  void rebase(std::uint32_t slot, std::optional<float> rate) {
    filters_[slot / lane_count].rebase(slot % lane_count, rate);
  }
  void forget_recent(std::uint32_t slot) { filters_[slot / lane_count].forget_recent(slot % lane_count); }
  void count_ignored(std::size_t cells) { status_.ignored_cells += cells; }
  void wait_for_refit() { refits_.wait(); }

  const Pace& pace() const { return pace_; }
  const PairSlots& pairs() const { return pairs_; }
  const Window& window() const { return window_; }
  std::span<const Comparison> comparison() const { return comparison_; }  // by slot, in blocks
  std::span<const std::uint32_t> freed_slots() const { return freed_; }
  bool warming_up() const;
  Status status() const;

  // Everything but the window's slabs, which revise() puts back.
  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs_, window_, filters_, comparison_, shared_, refits_, last_bin_, status_, error_,
            naive_error_, volume_);
  }

 private:
  void move_to(BinIndex bin);
  void adopt(const Fit& fit);
  void follow_shared_term();
  void measure_error();
  Scaling candidates() const;

  Pace pace_;
  PairFilter::Rates rates_;
  PairSlots pairs_;
  Window window_;
  std::vector<PairFilter> filters_;
  std::vector<Comparison> comparison_;
  std::vector<std::uint32_t> freed_;
  SharedTerm shared_;
  RefitSchedule refits_;
  std::optional<BinIndex> last_bin_;
  Status status_;
  double error_ = 0;
  double naive_error_ = 0;
  double volume_ = 0;
};

}  // namespace lacuna::completion
