// Dense cells that are multiplied with an operand; strips.cuh has their layout. `Products` launches the
// products.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "kernels/cuda/dense/cell_writing.cuh"
#include "kernels/cuda/dense/strips.cuh"

namespace lacuna::kernels::cuda {

// `Products` only keeps apart the kernels of files that are compiled for different cards.
template <typename Products>
struct CellBlocks {
  std::uint16_t* cells;
  std::size_t pair_blocks;

  __device__ void set(std::size_t slot, std::size_t pair, std::uint16_t half) const {
    cells[place_of_cell(slot, pair, pair_blocks)] = half;
  }
};

inline constexpr int strip_threads = 320;

// One block for each step, and one thread for a column of a strip.
template <typename Products, typename Cut, typename OfRows>
__global__ void __launch_bounds__(strip_threads) make_strips(OfRows vectors, Octet* operand) {
  constexpr int width = Cut::width;
  constexpr int bands = step_terms / 8;
  // By element of (u, 1, 0), with an octet of padding so that neighbouring elements lie in different banks.
  __shared__ Octet elements[width + 2][bands + 1];
  await_earlier_kernel();
  for (int index = threadIdx.x; index < step_terms / 2 * (width + 2); index += strip_threads) {
    const int column = index % (width + 2);
    const int word = index / (width + 2);
    const auto element = [&](int row) {
      return column < width    ? vectors.at(blockIdx.x * step_terms + row, column, width)
             : column == width ? 1.F
                               : 0.F;
    };
    elements[column][word / 4].at[word % 4] = to_pair(element(2 * word), element(2 * word + 1));
  }
  __syncthreads();
  for (int index = threadIdx.x; index < Cut::count * Cut::columns; index += strip_threads) {
    const int strip = index / Cut::columns;
    const int column = index % Cut::columns;
    const int place = strip * Cut::gram_columns + Cut::place_of(column);
    const int2 terms = column >= Cut::gram_columns ? int2{width, column - Cut::gram_columns}
                       : place < triangle(width)   ? terms_of(place, width)
                                                   : int2{width, width + 1};
#pragma unroll
    for (int band = 0; band < bands; ++band) {
      Octet product = elements[terms.x][band];
      const Octet other = elements[terms.y][band];
#pragma unroll
      for (int word = 0; word < 4; ++word) product.at[word] = multiply(product.at[word], other.at[word]);
      operand[((std::size_t{blockIdx.x} * Cut::count + strip) * bands + band) * Cut::columns + column] =
          product;
    }
  }
}

template <typename Products, int PassWidth>
class StripCells final : public DenseCells {
 public:
  explicit StripCells(const CellSpace& space)
      : space_(space),
        pairs_(round_up(space.pairs.count, strip_tile)),
        cells_(space.device, std::size_t{pairs_} * space.ring.slots),
        time_operand_(space.device, operand_bytes(space.ring.slots)),
        by_pair_(space.device, std::max(operand_bytes(pairs_),
                                        sizeof(std::uint16_t) * pairs_ * partial_floats(Cut::width))) {
    cells_.zero();
  }

  void write(const SlabList& slabs) override {
    write_cells(space_, slabs, CellBlocks<Products>{cells_.data(), pairs_ / step_terms});
  }

  void plan_nodes() override {
    for (const Mode mode : {origin_mode, destination_mode})
      folds_[mode] = std::make_unique<PairFold>(space_, mode);
  }

  void plan_bins() override {
    const std::vector<std::uint32_t> starts = even_row_starts(space_.factors[time_mode].rows(), parts());
    bin_starts_ = Buffer<std::uint32_t>(space_.device, starts);
    reserve(space_.device, bin_partials_, std::size_t{starts.back()} * partial_floats(Cut::width));
  }

  PartialSums form(Mode mode, float huber, SumScales /*those of the copies*/) override {
    return mode == time_mode ? form_bins(huber) : form_nodes(mode, huber);
  }

 private:
  using Cut = Strips<PassWidth>;

  // Both kinds of node take the same sums of the pairs, unless Huber's weights have moved. Those are kept as
  // means, which fit in a half where sums would not.
  PartialSums form_nodes(Mode mode, float huber) {
    const auto slots = static_cast<float>(space_.ring.slots);
    if (mode == origin_mode) make_operand(Vectors(space_).of_slots, space_.ring.slots, time_operand_);
    if (mode == origin_mode || std::isfinite(huber))
      multiply_cells<true>(time_operand_, huber, {1 / slots, 1 / (slots * row_gain)}, by_pair_.data());
    constexpr float gain = row_gain * row_gain;
    return folds_[mode]->run(reinterpret_cast<const std::uint16_t*>(by_pair_.data()),
                             {slots / (gain * gain), slots / row_gain});
  }

  PartialSums form_bins(float huber) {
    make_operand(Vectors(space_).of_pairs, pairs_, by_pair_);
    multiply_cells<false>(by_pair_, huber, {1 / (pair_gain * pair_gain), 1 / pair_gain},
                          bin_partials_.data());
    return {bin_partials_.data(), bin_starts_.data()};
  }

  // Of a bin's sum: one task for each multiprocessor, if the sums are then short enough.
  std::uint32_t parts() const {
    const std::uint32_t tasks = space_.ring.slots / task_rows * Cut::count;
    return std::clamp(space_.device.multiprocessors() / tasks, divide_up(pairs_, max_dense_terms),
                      pairs_ / step_terms);
  }

  static std::size_t operand_bytes(std::size_t rows) {
    return rows / step_terms * Cut::count * Cut::step_bytes;
  }

  template <typename OfRows>
  void make_operand(OfRows vectors, std::uint32_t rows, const Buffer<std::byte>& operand) const {
    launch(space_.device, make_strips<Products, Cut, OfRows>,
           {dim3(rows / step_terms), strip_threads, 0, true}, vectors,
           reinterpret_cast<Octet*>(operand.data()));
  }

  template <bool OverBins>
  void multiply_cells(const Buffer<std::byte>& operand, float huber, Gains gains, void* sums) const {
    const std::uint32_t slots = space_.ring.slots;
    const BlockProduct product{.cells = cells_.data(),
                               .pair_blocks = pairs_ / step_terms,
                               .operand = operand.data(),
                               .vectors = Vectors(space_),
                               .huber = HuberWeights(huber),
                               .gains = gains,
                               .row_tiles = (OverBins ? pairs_ : slots) / task_rows,
                               .steps = (OverBins ? slots : pairs_) / step_terms,
                               .parts = OverBins ? 1 : parts(),
                               .sums = sums};
    if (std::isfinite(huber))
      return Products::template run<PassWidth, OverBins, true>(space_.device, product);
    Products::template run<PassWidth, OverBins, false>(space_.device, product);
  }

  CellSpace space_;
  std::uint32_t pairs_;  // padded
  Buffer<std::uint16_t> cells_;
  Buffer<std::byte> time_operand_;
  Buffer<std::byte> by_pair_;  // the pairs' sums, and later in a sweep their operand
  std::array<std::unique_ptr<PairFold>, 2> folds_;
  Buffer<std::uint32_t> bin_starts_;
  Buffer<float> bin_partials_;
};

template <typename Products>
std::unique_ptr<DenseCells> make_strip_cells(const CellSpace& space) {
  std::unique_ptr<DenseCells> cells;
  with_pass_width(pass_width_for(space.factors[time_mode].rank()),
                  [&](auto width) { cells = std::make_unique<StripCells<Products, width()>>(space); });
  return cells;
}

}  // namespace lacuna::kernels::cuda
