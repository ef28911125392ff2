// The layout for sparse tensors: every entry three times, grouped by the row of each mode. The slabs serve
// for time. For the nodes, the window is cut into blocks of bins that are sorted apart, so a new or replaced
// slab sorts only its own block again, and an eviction sorts nothing.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "kernels/cuda/bank_order.hpp"
#include "kernels/cuda/layout.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cuda/sparse_pass.hpp"
#include "kernels/cuda/time_block.hpp"

namespace lacuna::kernels::cuda {
namespace {

// Longer blocks cost more to sort again; shorter ones cut light rows into more, and emptier, tiles.
constexpr std::uint64_t block_bins = 256;

class SparseLayout final : public Layout {
 public:
  explicit SparseLayout(const Workspace& workspace)
      : device_(workspace.device),
        slabs_(workspace.slabs),
        factors_(workspace.factors),
        tuning_(workspace.tuning),
        width_(pass_width_for(factors_[origin_mode].rank())) {
    while (passes_.size() < modes.size()) {
      passes_.push_back({Planner(tuning_.balancing, device_.multiprocessors(), warps_per_block(width_))});
    }
  }

  void update() override {
    if (revision_ == slabs_.revision()) return;
    update_blocks();
    order_new_slabs();
    for (const Mode mode : modes) plan_pass(mode);
    revision_ = slabs_.revision();
  }

  bool reads_copies() const override { return passes_[time_mode].tiles > 0; }

  Equations form(Mode mode, float huber) override {
    Pass& pass = passes_[mode];
    if (pass.tiles == 0) return {};
    pass.block_cycles.zero();
    const SparsePass arguments{.runs = pass.runs.data(),
                               .warp_starts = pass.warp_starts.data(),
                               .blocks = pass.blocks,
                               .own = factors_[mode].view(),
                               .first = factors_[first_other(mode)].view(),
                               .second = factors_[second_other(mode)].view(),
                               .width = width_,
                               .cached = cached(mode),
                               .shares_last_sums = shares_last_sums(mode),
                               .root_huber = std::sqrt(huber),
                               .is_weighted = slabs_.is_weighted(),
                               .partials = partials_.data(),
                               .block_cycles = pass.block_cycles.data(),
                               .tiles = pass.tiles};
    (tuning_.sparse_kernel != nullptr ? tuning_.sparse_kernel : run_pass)(device_, arguments);
    return {.sparse = {partials_.data(), pass.row_starts.data()}, .scales = scales_of_copies(factors_, mode)};
  }

  void describe(SweepReport& report) const override {
    for (const Pass& pass : passes_) {
      report.imbalance = std::max(report.imbalance, pass.imbalance);
      if (pass.tiles == 0) continue;
      const std::vector<std::uint32_t> cycles = pass.block_cycles.download();
      const double total = std::accumulate(cycles.begin(), cycles.end(), 0.0);
      if (total == 0) continue;
      const double mean = total / static_cast<double>(cycles.size());
      report.measured_imbalance = std::max(report.measured_imbalance, std::ranges::max(cycles) / mean);
    }
  }

 private:
  struct Block {
    std::uint64_t first_bin = 0;  // counting evicted bins too
    std::array<TimeBlock, 2> by_node;
  };

  struct Pass {
    Planner planner;
    Buffer<Run> runs;
    Buffer<std::uint32_t> warp_starts;
    Buffer<std::uint32_t> row_starts;
    Buffer<std::uint32_t> block_cycles;
    std::uint32_t blocks = 0;
    std::size_t tiles = 0;
    double imbalance = 1;
  };

  // If only one factor fits, it should be the one that neighbouring entries share least: a node before a
  // bin, and a destination before an origin.
  Cached cached(Mode mode) const {
    Cached cached;
    const auto take = [&](Mode other) {
      const std::size_t bytes =
          cached.bytes + factors_[other].view().copy_rows() * width_ * sizeof(std::uint16_t);
      if (!tuning_.shared_cache || bytes > device_.shared_bytes_per_block()) return false;
      cached.bytes = bytes;
      return true;
    };
    if (mode != time_mode) cached.first = take(first_other(mode));
    cached.second = take(second_other(mode));
    if (mode == time_mode) cached.first = take(first_other(mode));
    return cached;
  }

  // That takes shared memory, which a pass that caches nothing would rather leave to the L1 cache.
  bool shares_last_sums(Mode mode) const { return cached(mode).bytes > 0; }

  // Rows in global memory are better served by the order that entries come in.
  bool wants_bank_order(Mode mode) const {
    const Cached factors = cached(mode);
    return tuning_.bank_order && factors.first && factors.second;
  }

  void update_blocks() {
    const std::uint64_t evicted = slabs_.evicted();
    const std::uint32_t bins = slabs_.shape().bins;
    blocks_.erase(blocks_.begin(), bins == 0 ? blocks_.end() : blocks_.lower_bound(evicted / block_bins));
    for (std::uint32_t first = 0; first < bins;) {
      const std::uint64_t number = (evicted + first) / block_bins;
      const auto end =
          static_cast<std::uint32_t>(std::min<std::uint64_t>((number + 1) * block_bins - evicted, bins));
      bool changed = false;
      for (std::uint32_t bin = first; bin < end; ++bin) changed |= slabs_[bin].revision > revision_;
      if (changed) {
        Block& block = blocks_[number] = {.first_bin = evicted + first};
        for (const Mode mode : {origin_mode, destination_mode}) {
          block.by_node[mode] = make_time_block(device_, slabs_, first, end, mode, wants_bank_order(mode));
        }
      }
      first = end;
    }
  }

  void order_new_slabs() const {
    if (!wants_bank_order(time_mode)) return;
    std::vector<RowEntries> rows;
    for (std::uint32_t bin = 0; bin < slabs_.shape().bins; ++bin) {
      if (slabs_[bin].revision > revision_) rows.push_back({slabs_[bin].tiles.data(), slabs_[bin].entries});
    }
    order_for_banks(device_, rows);
  }

  std::vector<Segment> segments(Mode mode) const {
    std::vector<Segment> segments;
    for (std::uint32_t row = 0; row < factors_[mode].rows(); ++row) {
      if (mode == time_mode) {
        const Buffer<Tile>& tiles = slabs_[row].tiles;
        segments.push_back({tiles.data(), static_cast<std::uint32_t>(tiles.size()), row});
        continue;
      }
      for (const auto& [number, block] : blocks_) {
        const auto& [tiles, starts] = block.by_node[mode];
        if (row + 1 >= starts.size()) continue;
        segments.push_back({tiles.data() + starts[row], starts[row + 1] - starts[row], row,
                            static_cast<std::uint32_t>(block.first_bin - slabs_.evicted())});
      }
    }
    std::erase_if(segments, [](const Segment& segment) { return segment.count == 0; });
    return segments;
  }

  void plan_pass(Mode mode) {
    Pass& pass = passes_[mode];
    const Plan plan = pass.planner.plan(segments(mode), factors_[mode].rows(),
                                        {shares_last_sums(mode), wants_bank_order(mode)});
    pass.runs = Buffer<Run>(device_, plan.runs);
    pass.warp_starts = Buffer<std::uint32_t>(device_, plan.warp_starts);
    pass.row_starts = Buffer<std::uint32_t>(device_, plan.row_starts);
    pass.block_cycles = Buffer<std::uint32_t>(device_, tuning_.time_parts ? plan.blocks : 0);
    pass.blocks = plan.blocks;
    pass.tiles = plan.tiles;
    pass.imbalance = plan.imbalance;
    reserve(device_, partials_, std::size_t{plan.row_starts.back()} * partial_floats(width_for(width_)));
  }

  const Device& device_;
  const Slabs& slabs_;
  const FactorSet& factors_;
  const Tuning& tuning_;
  int width_;
  std::uint64_t revision_ = 0;
  std::map<std::uint64_t, Block> blocks_;
  std::vector<Pass> passes_;
  Buffer<float> partials_;
};

}  // namespace

std::unique_ptr<Layout> make_sparse_layout(const Workspace& workspace) {
  return std::make_unique<SparseLayout>(workspace);
}

}  // namespace lacuna::kernels::cuda
