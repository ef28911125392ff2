// The layout for pairs that are measured often: each has a cell in every bin. The other pairs' entries go to
// a sparse layout, whose sums are added to these.
//
// Since h·hᵀ = a·aᵀ ∘ b·bᵀ for h = a ∘ b, the normal equations are matrix products. Each pair sums
// P = Σ w·c·cᵀ over its bins; an origin's G is then Σ P ∘ b·bᵀ, and a destination's is Σ P ∘ a·aᵀ, from the
// same P unless Huber's weights have moved. A bin's G is Σ w·h·hᵀ over the pairs. Every cell costs the same,
// so there is no load to balance.
#include "kernels/cuda/layout.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/dense/fold.hpp"

namespace lacuna::kernels::cuda {
namespace {

// In the time that the sparse layout takes for an entry.
constexpr struct DenseCosts {
  double wgmma_cell = 0.17;
  double mma_cell = 0.4;
  std::uint32_t cells_per_pair = 640;  // cost as much as a pair's sums and operand
  double launches = 3.5e6;
} dense_costs;

bool uses_wgmma(const Workspace& workspace) {
  return workspace.tuning.wgmma && workspace.device.has_wgmma() && !workspace.slabs.is_weighted();
}

class DenseLayout final : public Layout {
 public:
  DenseLayout(const Workspace& workspace, std::span<const std::uint32_t> keys)
      : workspace_(workspace),
        keys_(keys.begin(), keys.end()),
        device_keys_(workspace.device, keys),
        rest_(workspace.device),
        sparse_(make_sparse_layout({workspace.device, rest_, workspace.factors, workspace.tuning})) {}

  void update() override {
    const Slabs& slabs = workspace_.slabs;
    if (revision_ == slabs.revision()) return;
    const Shape shape = slabs.shape();
    const bool afresh = !cells_ || uses_wgmma(workspace_) != uses_wgmma_ || shape.bins > ring_.slots ||
                        ring_.slots > shape.bins + 2 * dense_tile;
    if (afresh) allocate(shape.bins);
    ring_.oldest_slot = slabs.evicted() % ring_.slots;
    for (std::uint32_t bin = 0; bin < shape.bins; ++bin) {
      if (!afresh && slabs[bin].revision <= revision_) continue;
      if (!afresh) cells_->clear(ring_.slot_of(bin));
      cells_->write(slabs[bin], ring_.slot_of(bin));
    }
    if (shape.origins != shape_.origins || shape.destinations != shape_.destinations) {
      for (const Mode mode : {origin_mode, destination_mode})
        folds_[mode] = std::make_unique<PairFold>(workspace_.device, workspace_.factors, mode, keys_);
    }
    plan_bins(shape.bins);
    rest_.copy_unlisted(slabs, pairs());
    sparse_->update();
    shape_ = shape;
    revision_ = slabs.revision();
  }

  Equations form(Mode mode, float huber) override {
    Equations equations = sparse_->form(mode, huber);
    if (mode == origin_mode) cells_->make_time_operand();
    if (mode == time_mode) {
      cells_->sum_over_pairs(huber, {1 / (pair_gain * pair_gain), 1 / pair_gain}, bin_partials_.data());
      equations.dense = {bin_partials_.data(), bin_starts_.data()};
      return equations;
    }

    // Pairs keep means, which fit in a half where sums would not.
    const auto slots = static_cast<float>(ring_.slots);
    constexpr float gain = row_gain * row_gain;
    if (mode == origin_mode || std::isfinite(huber))
      pair_sums_ = cells_->sum_over_bins(huber, {1 / slots, 1 / (slots * row_gain)});
    equations.dense = folds_[mode]->run(pair_sums_, {slots / (gain * gain), slots / row_gain});
    return equations;
  }

  void describe(SweepReport& report) const override {
    sparse_->describe(report);
    report.dense_entries = workspace_.slabs.entry_count() - rest_.entry_count();
  }

 private:
  PairList pairs() const { return {device_keys_.data(), static_cast<std::uint32_t>(keys_.size())}; }

  void allocate(std::uint32_t bins) {
    cells_.reset();
    ring_ = {.slots = padded_to_tiles(std::max(bins, 1U))};
    uses_wgmma_ = uses_wgmma(workspace_);
    cells_ = (uses_wgmma_ ? make_wgmma_cells
                          : make_mma_cells)({workspace_.device, workspace_.factors, pairs(), ring_});
  }

  void plan_bins(std::uint32_t bins) {
    std::vector<std::uint32_t> starts(std::size_t{bins} + 1);
    for (std::size_t bin = 0, parts = cells_->parts(); bin < starts.size(); ++bin) starts[bin] = bin * parts;
    bin_starts_ = Buffer<std::uint32_t>(workspace_.device, starts);
    reserve(workspace_.device, bin_partials_,
            std::size_t{starts.back()} * partial_floats(workspace_.factors[time_mode].width()));
    if (workspace_.factors[time_mode].rank() <= narrow_width) bin_partials_.zero();
  }

  Workspace workspace_;
  std::vector<std::uint32_t> keys_;
  Buffer<std::uint32_t> device_keys_;
  Slabs rest_;
  std::unique_ptr<Layout> sparse_;
  std::uint64_t revision_ = 0;
  Shape shape_;
  Ring ring_;
  bool uses_wgmma_ = false;
  std::unique_ptr<DenseCells> cells_;
  const std::uint16_t* pair_sums_ = nullptr;
  std::array<std::unique_ptr<PairFold>, 2> folds_;
  Buffer<std::uint32_t> bin_starts_;
  Buffer<float> bin_partials_;
};

}  // namespace

std::unique_ptr<Layout> make_dense_layout(const Workspace& workspace, std::span<const std::uint32_t> keys) {
  return std::make_unique<DenseLayout>(workspace, keys);
}

std::vector<std::uint32_t> choose_dense_pairs(const Workspace& workspace) {
  const Slabs& slabs = workspace.slabs;
  const Shape shape = slabs.shape();
  const Storage storage = workspace.tuning.storage;
  if (storage == Storage::sparse) return {};
  if (storage == Storage::dense) return frequent_pairs(workspace.device, slabs, 1).keys;
  // Counting the pairs should not take more memory than the entries do.
  const auto entries = static_cast<double>(slabs.entry_count());
  if (entries < dense_costs.launches || static_cast<double>(shape.origins) * shape.destinations > 2 * entries)
    return {};
  const double cell_cost = uses_wgmma(workspace) ? dense_costs.wgmma_cell : dense_costs.mma_cell;
  const auto pair_cost =
      static_cast<std::uint32_t>(cell_cost * (padded_to_tiles(shape.bins) + dense_costs.cells_per_pair));
  FrequentPairs frequent = frequent_pairs(workspace.device, slabs, pair_cost);
  const double cost =
      dense_costs.launches + static_cast<double>(pair_cost) * padded_to_tiles(frequent.keys.size());
  return static_cast<double>(frequent.entries) > cost ? std::move(frequent.keys)
                                                      : std::vector<std::uint32_t>();
}

}  // namespace lacuna::kernels::cuda
