// The layout for tensors that are about half full or more: every cell, as a weight and a weighted value.
//
// Since h·hᵀ = a·aᵀ ∘ b·bᵀ for h = a ∘ b, the normal equations are matrix products. Each pair sums
// P = Σ w·c·cᵀ over its bins; an origin's G is then Σ P ∘ b·bᵀ, and a destination's is Σ P ∘ a·aᵀ, from the
// same P unless Huber's weights have moved. A bin's G is Σ w·h·hᵀ over the pairs. Every cell costs the same,
// so there is no load to balance.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cuda/dense.hpp"
#include "kernels/cuda/layout.hpp"

namespace lacuna::kernels::cuda {
namespace {

std::size_t padded(std::size_t count) {
  return divide_up(count, dense_tile) * dense_tile;
}

std::size_t padded_pairs(Shape shape) {
  return padded(std::size_t{shape.origins} * shape.destinations);
}

class DenseLayout final : public Layout {
 public:
  explicit DenseLayout(const Workspace& workspace)
      : device_(workspace.device),
        slabs_(workspace.slabs),
        factors_(workspace.factors),
        width_(factors_[origin_mode].width()) {}

  void update() override {
    if (revision_ == slabs_.revision()) return;
    const Shape shape = slabs_.shape();
    const bool afresh = shape.origins != shape_.origins || shape.destinations != shape_.destinations ||
                        shape.bins > ring_.slots || ring_.slots > shape.bins + 2 * dense_tile;
    shape_ = shape;
    if (afresh) allocate();
    if (!is_empty()) ring_.oldest_slot = slabs_.evicted() % ring_.slots;
    for (std::uint32_t bin = 0; bin < shape.bins && !is_empty(); ++bin) {
      if (!afresh && slabs_[bin].revision <= revision_) continue;
      if (!afresh) clear_slot(ring_.slot_of(bin));
      scatter_slab(device_, slabs_[bin], shape.destinations, view(cells_), bin);
    }
    plan_partials();
    revision_ = slabs_.revision();
  }

  Equations form(Mode mode, float huber) override {
    const Equations equations{partials_.data(), row_starts_[mode].data()};
    if (is_empty()) return equations;
    if (mode == origin_mode) make_row_operand(device_, factors_[time_mode], ring_, time_operand_.data());
    const bool robust = std::isfinite(huber);
    const Cells cells = robust ? reweight(huber) : view(cells_);
    if (mode == time_mode) {
      make_pair_operand(device_, factors_, pairs_, by_pair_.data());
      sum_over_pairs(device_, cells, by_pair_.data(), width_, {1 / (pair_gain * pair_gain), 1 / pair_gain},
                     shape_.bins, parts_[mode], partials_.data());
      return equations;
    }

    // Pairs keep means, which fit in a half where sums would not.
    const auto slots = static_cast<float>(ring_.slots);
    constexpr float gain = row_gain * row_gain;
    if (mode == origin_mode || robust) {
      sum_over_bins(device_, cells, time_operand_.data(), width_, {1 / slots, 1 / (slots * row_gain)},
                    by_pair_.data());
    }
    const Factor& other = factors_[first_other(mode)];
    make_row_operand(device_, other, {.slots = other.rows()}, node_operand_.data());
    fold_pairs(device_, by_pair_.data(), node_operand_.data(), factors_, mode,
               {slots / (gain * gain), slots / row_gain}, parts_[mode], partials_.data());
    return equations;
  }

  void describe(SweepReport& /*report*/) const override {}

 private:
  using Halves = Buffer<std::uint16_t>;

  bool is_empty() const { return pairs_ == 0 || ring_.slots == 0; }

  Cells view(const Halves& cells) const {
    return {cells.data(), cells.data() + cells.size() / 2, ring_, pairs_};
  }

  Halves zeros(std::size_t size) const {
    Halves halves(device_, size);
    halves.zero();
    return halves;
  }

  void allocate() {
    for (Halves* old : {&cells_, &reweighted_, &by_pair_}) *old = {};
    pairs_ = padded_pairs(shape_);
    ring_ = {.slots = static_cast<std::uint32_t>(padded(shape_.bins))};
    const std::size_t row = partial_floats(width_);
    cells_ = zeros(2 * pairs_ * ring_.slots);
    by_pair_ = zeros(pairs_ * row + operand_slack);
    time_operand_ = zeros(ring_.slots * row + operand_slack);
    node_operand_ = Halves(device_, std::max(shape_.origins, shape_.destinations) * row);
  }

  // An evicted slot needs no clearing: its row of the time operand is zero.
  void clear_slot(std::uint32_t slot) const {
    const Cells cells = view(cells_);
    for (std::uint16_t* plane : {cells.weights, cells.values}) {
      check(cudaMemsetAsync(plane + slot * pairs_, 0, pairs_ * sizeof(*plane), device_.stream()),
            "clearing a bin");
    }
  }

  std::uint32_t count_parts(Mode mode) const {
    constexpr std::uint32_t folds_per_multiprocessor = 16;
    if (is_empty()) return 0;
    if (mode == time_mode) return parts_over_pairs(device_, view(cells_), width_);
    return std::clamp(folds_per_multiprocessor * device_.multiprocessors() / factors_[mode].rows(), 1U,
                      factors_[first_other(mode)].rows());
  }

  void plan_partials() {
    for (const Mode mode : modes) {
      parts_[mode] = count_parts(mode);
      std::vector<std::uint32_t> starts(std::size_t{factors_[mode].rows()} + 1);
      for (std::size_t row = 0; row < starts.size(); ++row) starts[row] = row * parts_[mode];
      row_starts_[mode] = Buffer<std::uint32_t>(device_, starts);
      reserve(device_, partials_, std::size_t{starts.back()} * partial_floats(width_));
    }
  }

  Cells reweight(float huber) {
    if (reweighted_.size() == 0) reweighted_ = Halves(device_, cells_.size());
    reweight_cells(device_, view(cells_), factors_, time_operand_.data(), huber, view(reweighted_));
    return view(reweighted_);
  }

  const Device& device_;
  const Slabs& slabs_;
  const FactorSet& factors_;
  int width_;
  std::uint64_t revision_ = 0;
  Shape shape_;
  Ring ring_;
  std::size_t pairs_ = 0;
  Halves cells_;
  Halves reweighted_;
  Halves by_pair_;  // the pairs' sums, and later in a sweep their operand
  Halves time_operand_;
  Halves node_operand_;
  std::array<std::uint32_t, modes.size()> parts_{};
  std::array<Buffer<std::uint32_t>, modes.size()> row_starts_;
  Buffer<float> partials_;
};

}  // namespace

std::unique_ptr<Layout> make_dense_layout(const Workspace& workspace) {
  return std::make_unique<DenseLayout>(workspace);
}

bool suits_dense_layout(Shape shape, std::size_t entries, bool dense_now) {
  // With fewer entries the products' tiles cannot fill the card.
  constexpr double min_entries = 4e6;
  // A pair's sums and operand cost as much as this many of its cells.
  constexpr std::size_t bins_per_pair = 512;
  constexpr double min_density = 0.4;
  const double cells =
      static_cast<double>(padded_pairs(shape)) * static_cast<double>(padded(shape.bins) + bins_per_pair);
  const double leaning = dense_now ? 0.75 : 1;
  return static_cast<double>(entries) >= leaning * std::max(min_entries, min_density * cells);
}

}  // namespace lacuna::kernels::cuda
