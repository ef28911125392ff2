// The dense cells on Hopper; wgmma_products.cuh has their layout. This file is compiled for those cards
// alone.
#include <algorithm>
#include <cmath>

#include "kernels/cuda/dense/wgmma_products.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void clear_cells(std::uint16_t* cells, std::uint32_t slot, std::size_t pair_blocks) {
  const std::size_t pair = 8 * thread_index();
  if (pair < pair_blocks * step_terms)
    *reinterpret_cast<Octet*>(cells + place_of_cell(slot, pair, pair_blocks)) = {};
}

// A value of zero becomes the least half that is not.
__global__ void write_cells(const Tile* tiles, std::uint32_t entries, PairList pairs, std::uint16_t* cells,
                            std::uint32_t slot, std::size_t pair_blocks) {
  const std::size_t entry = thread_index();
  if (entry >= entries) return;
  const Record record = read_record(tiles, entry);
  const std::uint32_t pair = pairs.find(record.key);
  if (pair < pairs.count)
    cells[place_of_cell(slot, pair, pair_blocks)] = (record.value & 0x7FFFU) == 0 ? 1 : record.value;
}

constexpr int strip_threads = 320;

// One block for each step, and one thread for a column of a strip.
template <typename Cut, typename OfRows>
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

template <int PassWidth>
class WgmmaCells final : public DenseCells {
 public:
  explicit WgmmaCells(const CellSpace& space)
      : space_(space),
        pairs_(padded_to_tiles(space.pairs.count)),
        cells_(space.device, std::size_t{pairs_} * space.ring.slots),
        time_operand_(space.device, operand_bytes(space.ring.slots)),
        by_pair_(space.device, std::max(operand_bytes(pairs_),
                                        sizeof(std::uint16_t) * pairs_ * partial_floats(Cut::width))) {
    cells_.zero();
  }

  void clear(std::uint32_t slot) override {
    launch(space_.device, clear_cells, grid_over(pairs_ / 8), cells_.data(), slot, pairs_ / step_terms);
  }

  void write(const Slab& slab, std::uint32_t slot) override {
    launch(space_.device, write_cells, grid_over(slab.entries), slab.tiles.data(), slab.entries, space_.pairs,
           cells_.data(), slot, pairs_ / step_terms);
  }

  void make_time_operand() override {
    make_operand(Vectors(space_).of_slots, space_.ring.slots, time_operand_);
  }

  const std::uint16_t* sum_over_bins(float huber, Gains gains) override {
    run<true>({cells_.data(), pairs_ / step_terms, time_operand_.data(), Vectors(space_), huber, gains,
               pairs_ / task_rows, space_.ring.slots / step_terms, 1, by_pair_.data()});
    return reinterpret_cast<const std::uint16_t*>(by_pair_.data());
  }

  // One task for each multiprocessor, if the sums are then short enough.
  std::uint32_t parts() const override {
    const std::uint32_t tasks = space_.ring.slots / task_rows * Cut::count;
    return std::clamp(space_.device.multiprocessors() / tasks, divide_up(pairs_, max_dense_terms),
                      pairs_ / step_terms);
  }

  void sum_over_pairs(float huber, Gains gains, float* partials) override {
    make_operand(Vectors(space_).of_pairs, pairs_, by_pair_);
    run<false>({cells_.data(), pairs_ / step_terms, by_pair_.data(), Vectors(space_), huber, gains,
                space_.ring.slots / task_rows, pairs_ / step_terms, parts(), partials});
  }

 private:
  using Cut = Strips<PassWidth>;

  static std::size_t operand_bytes(std::size_t rows) {
    return rows / step_terms * Cut::count * Cut::step_bytes;
  }

  template <typename OfRows>
  void make_operand(OfRows vectors, std::uint32_t rows, const Buffer<std::byte>& operand) const {
    launch(space_.device, make_strips<Cut, OfRows>, {dim3(rows / step_terms), strip_threads, 0, true},
           vectors, reinterpret_cast<Octet*>(operand.data()));
  }

  template <bool OverBins>
  void run(const BlockProduct& product) const {
    const unsigned blocks =
        std::min(product.parts * product.row_tiles * Cut::count, space_.device.multiprocessors());
    launch(space_.device,
           std::isfinite(product.huber) ? block_product<PassWidth, OverBins, true>
                                        : block_product<PassWidth, OverBins, false>,
           {dim3(blocks), product_threads, sizeof(typename GroupProduct<PassWidth, OverBins, false>::Stages),
            true},
           product);
  }

  CellSpace space_;
  std::uint32_t pairs_;  // padded
  Buffer<std::uint16_t> cells_;
  Buffer<std::byte> time_operand_;
  Buffer<std::byte> by_pair_;  // the pairs' sums, and later in a sweep their operand
};

}  // namespace

std::unique_ptr<DenseCells> make_wgmma_cells(const CellSpace& space) {
  std::unique_ptr<DenseCells> cells;
  with_pass_width(pass_width_for(space.factors[time_mode].rank()),
                  [&](auto width) { cells = std::make_unique<WgmmaCells<width()>>(space); });
  return cells;
}

}  // namespace lacuna::kernels::cuda
