// The dense cells of a small tensor. They are kept twice, so that every fibre is one line of memory.
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "kernels/cuda/dense/cell_writing.cuh"
#include "kernels/cuda/dense/fibre_pass.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct Lines {
  std::uint16_t* by_pair;
  std::uint16_t* by_slot;
  std::size_t slots;
  std::size_t pairs;

  __device__ void set(std::size_t slot, std::size_t pair, std::uint16_t half) const {
    by_pair[pair * slots + slot] = by_slot[slot * pairs + pair] = half;
  }
};

template <int PassWidth, bool OverBins, bool Robust>
void launch_pass(const Device& device, const FibrePass& pass, std::size_t tasks, std::uint32_t steps) {
  const std::size_t shared_bytes = FibreBlock<PassWidth, OverBins, Robust>::shared_bytes(steps * step_cells);
  launch(device, fibre_pass<PassWidth, OverBins, Robust>, {dim3(tasks), fibre_threads, shared_bytes, true},
         pass);
}

template <typename Function>
void with_fibre_width(int pass_width, Function function) {
  with_pass_width(pass_width, [&](auto width) {
    if constexpr (width() <= width_for(max_fibre_rank)) function(width);
  });
}

FibreLimits limits_of(const Device& device, int pass_width) {
  FibreLimits limits{device.multiprocessors(), bundle_fibres, most_fibre_terms / step_cells};
  with_fibre_width(pass_width, [&](auto width) {
    while (FibreBlock<width(), true, true>::shared_bytes(limits.most_steps * step_cells) >
           device.shared_bytes_per_block())
      --limits.most_steps;
  });
  return limits;
}

class FibreCells final : public DenseCells {
 public:
  explicit FibreCells(const CellSpace& space)
      : space_(space),
        width_(pass_width_for(space.factors[time_mode].rank())),
        pairs_(round_up(space.pairs.count, fibre_tile)),
        cells_(space.device, std::size_t{2} * pairs_ * space.ring.slots) {
    cells_.zero();
  }

  void write(const SlabList& slabs) override { write_cells(space_, slabs, lines()); }

  void plan_nodes() override {
    for (const Mode mode : {origin_mode, destination_mode}) {
      std::vector<NodePair> fibres;
      std::vector<std::uint32_t> sizes;
      for (const std::vector<NodePair>& own : pairs_by_node(space_, mode)) {
        fibres.insert(fibres.end(), own.begin(), own.end());
        sizes.push_back(own.size());
      }
      const FibrePlan plan = plan_groups(sizes, space_.ring.slots);
      keep(mode, plan, plan.group_starts);
      passes_[mode].node_pairs = Buffer<NodePair>(space_.device, fibres);
    }
  }

  void plan_bins() override {
    const std::uint32_t bins = space_.factors[time_mode].rows();
    const FibrePlan plan = plan_groups({&bins, 1}, space_.pairs.count);
    keep(time_mode, plan, even_row_starts(bins, plan.parts));
  }

  PartialSums form(Mode mode, float huber, SumScales scales) override {
    run(mode, huber, scales, {});
    return {partials_.data(), passes_[mode].row_starts.data()};
  }

  // A block has whole systems only for bins, and only if it takes all the pairs.
  bool form_and_solve(Mode mode, float huber, const Solving& solving) override {
    if (mode != time_mode || passes_[mode].parts > 1) return false;
    run(mode, huber, {}, solving);
    return true;
  }

 private:
  struct Pass {
    Buffer<FibreTask> tasks;
    std::uint32_t parts = 1;
    std::uint32_t most_steps = 0;
    Buffer<std::uint32_t> row_starts;
    Buffer<NodePair> node_pairs;
  };

  void run(Mode mode, float huber, SumScales scales, const std::optional<Solving>& solving) const {
    const Pass& pass = passes_[mode];
    const FactorSet& factors = space_.factors;
    const bool over_bins = mode != time_mode;
    const FibreInputs inputs{.tasks = pass.tasks.data(),
                             .node_pairs = pass.node_pairs.data(),
                             .other_nodes = factors[first_other(mode)].view().values,
                             .cells = over_bins ? lines().by_pair : lines().by_slot,
                             .line_cells = over_bins ? space_.ring.slots : pairs_,
                             .origin = factors[origin_mode].view(),
                             .destination = factors[destination_mode].view(),
                             .time = factors[time_mode].view(),
                             .pairs = space_.pairs,
                             .ring = space_.ring,
                             .begins_sweep = mode == origin_mode,
                             .huber = HuberWeights(huber),
                             .scales = scales};
    const FibrePass arguments{inputs, pass.parts, solving ? nullptr : partials_.data(),
                              solving.value_or(Solving{})};
    with_fibre_width(width_, [&](auto constant) {
      constexpr int width = constant();
      const auto robust = over_bins ? launch_pass<width, true, true> : launch_pass<width, false, true>;
      const auto plain = over_bins ? launch_pass<width, true, false> : launch_pass<width, false, false>;
      (std::isfinite(huber) ? robust : plain)(space_.device, arguments, pass.tasks.size(), pass.most_steps);
    });
  }

  Lines lines() const {
    return {cells_.data(), cells_.data() + cells_.size() / 2, space_.ring.slots, pairs_};
  }

  FibrePlan plan_groups(std::span<const std::uint32_t> sizes, std::uint32_t terms) const {
    return plan_fibres(sizes, divide_up(terms, step_cells), limits_of(space_.device, width_));
  }

  void keep(Mode mode, const FibrePlan& plan, std::span<const std::uint32_t> row_starts) {
    passes_[mode] = {Buffer<FibreTask>(space_.device, plan.tasks),
                     plan.parts,
                     plan.most_steps,
                     Buffer<std::uint32_t>(space_.device, row_starts),
                     {}};
    reserve(space_.device, partials_, std::size_t{row_starts.back()} * partial_floats(width_for(width_)));
  }

  CellSpace space_;
  int width_;
  std::uint32_t pairs_;  // padded
  Buffer<std::uint16_t> cells_;
  std::array<Pass, modes.size()> passes_;
  Buffer<float> partials_;
};

}  // namespace

std::unique_ptr<DenseCells> make_fibre_cells(const CellSpace& space) {
  return std::make_unique<FibreCells>(space);
}

}  // namespace lacuna::kernels::cuda
