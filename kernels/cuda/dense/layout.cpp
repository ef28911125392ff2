// The layout for pairs that are measured often: each has a cell in every bin. The other pairs' entries go to
// a sparse layout, whose sums are added to these.
//
// Since h·hᵀ = a·aᵀ ∘ b·bᵀ for h = a ∘ b, the normal equations need no gathering of rows. Each pair sums
// P = Σ w·c·cᵀ over its bins; an origin's G is then Σ P ∘ b·bᵀ, and a destination's is Σ P ∘ a·aᵀ. A bin's G
// is Σ w·h·hᵀ over the pairs. Every cell costs the same, so there is no load to balance.
#include "kernels/cuda/layout.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "kernels/cuda/dense/cells.hpp"

namespace lacuna::kernels::cuda {
namespace {

// A window that shrinks keeps its ring until this many slots are unused.
constexpr std::uint32_t most_spare_slots = 512;

class DenseLayout final : public Layout {
 public:
  DenseLayout(const Workspace& workspace, const DenseChoice& choice)
      : workspace_(workspace),
        choice_(choice),
        device_keys_(workspace.device, choice.keys),
        rest_(workspace.device),
        sparse_(make_sparse_layout({workspace.device, rest_, workspace.factors, workspace.tuning})) {}

  void update() override {
    const Slabs& slabs = workspace_.slabs;
    if (revision_ == slabs.revision()) return;
    const Shape shape = slabs.shape();
    const bool afresh = !cells_ || shape.bins > ring_.slots || ring_.slots > shape.bins + most_spare_slots;
    if (afresh) allocate(shape.bins);
    ring_.oldest_slot = slabs.evicted() % ring_.slots;
    cells_->write(slabs.list(0, shape.bins, afresh ? 0 : revision_));
    if (afresh || shape.origins != shape_.origins || shape.destinations != shape_.destinations)
      cells_->plan_nodes();
    if (afresh || shape.bins != shape_.bins) cells_->plan_bins();
    shape_ = shape;
    rest_.copy_unlisted(slabs, pairs());
    sparse_->update();
    revision_ = slabs.revision();
  }

  bool reads_copies() const override {
    return choice_.method != DenseMethod::fibres || sparse_->reads_copies();
  }

  Equations form(Mode mode, float huber) override {
    const SumScales scales = reads_copies() ? scales_of_copies(workspace_.factors, mode) : SumScales{};
    return {sparse_->form(mode, huber).sparse, cells_->form(mode, huber, scales), scales};
  }

  bool form_and_solve(Mode mode, float huber, const Solving& solving) override {
    return !sparse_->reads_copies() && cells_->form_and_solve(mode, huber, solving);
  }

  void describe(SweepReport& report) const override {
    sparse_->describe(report);
    report.dense_entries = workspace_.slabs.entry_count() - rest_.entry_count();
  }

 private:
  PairList pairs() const { return {device_keys_.data(), static_cast<std::uint32_t>(device_keys_.size())}; }

  void allocate(std::uint32_t bins) {
    cells_.reset();
    ring_ = {.slots = slots_for(choice_.method, bins)};
    const CellSpace space{workspace_.device, workspace_.factors, choice_.keys, pairs(), ring_};
    cells_ = choice_.method == DenseMethod::fibres ? make_fibre_cells(space)
             : choice_.method == DenseMethod::mma  ? make_mma_cells(space)
                                                   : make_wgmma_cells(space);
  }

  Workspace workspace_;
  const DenseChoice& choice_;
  Buffer<std::uint32_t> device_keys_;
  Slabs rest_;
  std::unique_ptr<Layout> sparse_;
  std::uint64_t revision_ = 0;
  Shape shape_;
  Ring ring_;
  std::unique_ptr<DenseCells> cells_;
};

}  // namespace

std::uint32_t slots_for(DenseMethod method, std::uint32_t bins) {
  return round_up(std::max(bins, 1U), method == DenseMethod::fibres ? fibre_tile : strip_tile);
}

std::vector<std::vector<NodePair>> pairs_by_node(const CellSpace& space, Mode mode) {
  std::vector<std::vector<NodePair>> by_node(space.factors[mode].rows());
  for (std::uint32_t pair = 0; pair < space.keys.size(); ++pair) {
    const std::array ends{first_index(space.keys[pair]), second_index(space.keys[pair])};
    by_node[ends[mode]].push_back({pair, ends[first_other(mode)]});
  }
  return by_node;
}

std::unique_ptr<Layout> make_dense_layout(const Workspace& workspace, const DenseChoice& choice) {
  return std::make_unique<DenseLayout>(workspace, choice);
}

}  // namespace lacuna::kernels::cuda
