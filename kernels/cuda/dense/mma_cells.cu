// The dense cells for any card, as two matrices. Huber's weights are applied to a copy of both.
#include <cmath>

#include "kernels/cuda/dense/mma_products.hpp"
#include "kernels/cuda/dense/operand.hpp"
#include "kernels/cuda/dense/vectors.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void scatter_entries(const Tile* tiles, std::uint32_t entries, PairList pairs,
                                std::uint16_t* weights, std::uint16_t* values) {
  const std::size_t entry = thread_index();
  if (entry >= entries) return;
  const Record record = read_record(tiles, entry);
  const std::uint32_t pair = pairs.find(record.key);
  if (pair == pairs.count) return;
  const __half root_weight = __ushort_as_half(record.root_weight);
  const __half weight = __hmul(root_weight, root_weight);
  weights[pair] = __half_as_ushort(weight);
  values[pair] = __half_as_ushort(__hmul(weight, __ushort_as_half(record.value)));
}

struct Reweighting {
  Cells cells;
  Cells reweighted;
  Vectors vectors;
  const std::uint16_t* time_operand;
  float huber;

  // Times the time operand's vector, this is row_gain times one term of the pair's prediction.
  __device__ float term(std::uint32_t pair, int column, int width) const {
    return fit_half(row_gain * vectors.scale(column) * vectors.of_pairs.at(pair, column, width));
  }

  // Eight cells, from `place` on. With v = w·x, Huber's weight is min(1, huber·w / |v − w·prediction|).
  __device__ void apply(std::size_t place, const float (&predictions)[4][4], int half) const {
    Octet weights = *reinterpret_cast<const Octet*>(cells.weights + place);
    Octet values = *reinterpret_cast<const Octet*>(cells.values + place);
    const auto robustness = [&](float weight, float value, float prediction) {
      return __saturatef(__fdividef(huber * weight, fabsf(value - weight * (prediction * (1 / row_gain)))));
    };
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const float2 weight = to_floats(weights.at[word]);
      const float2 value = to_floats(values.at[word]);
      const Pair factors = to_pair(robustness(weight.x, value.x, predictions[word][2 * half]),
                                   robustness(weight.y, value.y, predictions[word][2 * half + 1]));
      weights.at[word] = multiply(weights.at[word], factors);
      values.at[word] = multiply(values.at[word], factors);
    }
    *reinterpret_cast<Octet*>(reweighted.weights + place) = weights;
    *reinterpret_cast<Octet*>(reweighted.values + place) = values;
  }
};

// A warp predicts 32 pairs, 16 slots at a time, as four products. Column n of product j is pair
// 8·(n / 2) + 2j + n % 2, so that a lane's predictions are those of eight neighbouring cells.
template <int Width>
__global__ void __launch_bounds__(dense_tile) reweight_tile(const __grid_constant__ Reweighting work) {
  const std::uint32_t first_pair = blockIdx.x * dense_tile + warp_index() * warp_lanes;
  Pair terms[4][Width / 8];
#pragma unroll
  for (int product = 0; product < 4; ++product) {
    const std::uint32_t pair = first_pair + group_index() / 2 * 8 + 2 * product + group_index() % 2;
#pragma unroll
    for (int plane = 0; plane < Width / 8; ++plane) {
      const int column = 8 * plane + 2 * member_index();
      terms[product][plane] = to_pair(work.term(pair, column, Width), work.term(pair, column + 1, Width));
    }
  }
  constexpr int row_pairs = partial_floats(Width) / 2;
  for (std::uint32_t band = 0; band < dense_tile; band += 16) {
    const std::size_t slot = blockIdx.y * dense_tile + band + group_index();
    const Pair* upper = reinterpret_cast<const Pair*>(work.time_operand + triangle(Width)) +
                        slot * row_pairs + member_index();
    const Pair* lower = upper + 8 * row_pairs;
    float predictions[4][4] = {};
#pragma unroll
    for (int plane = 0; plane < Width / 8; plane += 2) {
      const Pair vectors[4] = {upper[4 * plane], lower[4 * plane], upper[4 * plane + 4],
                               lower[4 * plane + 4]};
#pragma unroll
      for (int product = 0; product < 4; ++product) {
        mma(predictions[product], vectors, terms[product][plane], terms[product][plane + 1]);
      }
    }
    const std::size_t place = slot * work.cells.pairs + first_pair + 8 * member_index();
    work.apply(place, predictions, 0);
    work.apply(place + 8 * work.cells.pairs, predictions, 1);
  }
}

class MmaCells final : public DenseCells {
 public:
  explicit MmaCells(const CellSpace& space)
      : space_(space),
        width_(space.factors[time_mode].width()),
        pairs_(padded_to_tiles(space.pairs.count)),
        cells_(zeros(2 * pairs_ * space.ring.slots)),
        by_pair_(zeros(pairs_ * partial_floats(width_) + operand_slack)),
        time_operand_(zeros(std::size_t{space.ring.slots} * partial_floats(width_) + operand_slack)) {}

  void clear(std::uint32_t slot) override {
    const Cells cells = view(cells_);
    for (std::uint16_t* plane : {cells.weights, cells.values}) {
      check(cudaMemsetAsync(plane + slot * pairs_, 0, pairs_ * sizeof(*plane), space_.device.stream()),
            "clearing a bin");
    }
  }

  void write(const Slab& slab, std::uint32_t slot) override {
    const Cells cells = view(cells_);
    launch(space_.device, scatter_entries, grid_over(slab.entries), slab.tiles.data(), slab.entries,
           space_.pairs, cells.weights + slot * pairs_, cells.values + slot * pairs_);
  }

  void make_time_operand() override {
    make_row_operand(space_.device, space_.factors[time_mode], space_.ring, time_operand_.data());
  }

  const std::uint16_t* sum_over_bins(float huber, Gains gains) override {
    multiply_over_bins(space_.device, weighted(huber), time_operand_.data(), width_, gains, by_pair_.data());
    return by_pair_.data();
  }

  std::uint32_t parts() const override { return parts_over_pairs(space_.device, view(cells_), width_); }

  void sum_over_pairs(float huber, Gains gains, float* partials) override {
    make_pair_operand(space_, by_pair_.data());
    multiply_over_pairs(space_.device, weighted(huber), by_pair_.data(), width_, gains,
                        space_.factors[time_mode].rows(), parts(), partials);
  }

 private:
  using Halves = Buffer<std::uint16_t>;

  Cells view(const Halves& cells) const {
    return {cells.data(), cells.data() + cells.size() / 2, space_.ring, pairs_};
  }

  Halves zeros(std::size_t size) const {
    Halves halves(space_.device, size);
    halves.zero();
    return halves;
  }

  Cells weighted(float huber) {
    if (!std::isfinite(huber)) return view(cells_);
    if (reweighted_.size() == 0) reweighted_ = Halves(space_.device, cells_.size());
    const Reweighting work{view(cells_), view(reweighted_), Vectors(space_), time_operand_.data(), huber};
    const Grid grid{dim3(pairs_ / dense_tile, space_.ring.slots / dense_tile), dense_tile};
    with_width(width_, [&](auto width) { launch(space_.device, reweight_tile<width()>, grid, work); });
    return view(reweighted_);
  }

  CellSpace space_;
  int width_;
  std::size_t pairs_;  // padded
  Halves cells_;
  Halves reweighted_;
  Halves by_pair_;  // the pairs' sums, and later in a sweep their operand
  Halves time_operand_;
};

}  // namespace

std::unique_ptr<DenseCells> make_mma_cells(const CellSpace& space) {
  return std::make_unique<MmaCells>(space);
}

}  // namespace lacuna::kernels::cuda
