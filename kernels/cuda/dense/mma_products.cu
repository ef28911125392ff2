// The dense layout's two matrix products, cells × operand, on the tensor cores. A block takes 256 rows of the
// result and either 176 columns of the triangle (from the weights) or the vector (from the values). The
// second kind waits on memory and the first on arithmetic, so they share a launch.
#include "kernels/cuda/dense/mma_products.hpp"

#include <algorithm>
#include <type_traits>
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {
namespace {

// Warps stand 4 down by 2 across. A *unit* is 8 halves: what a lane copies, and one row of an ldmatrix.
constexpr int threads = 256;
constexpr int warp_rows = 64;
constexpr int triangle_units = 22;
constexpr int stages = 3;
constexpr int unit_bytes = sizeof(uint4);

// A matrix in shared memory.
template <int Rows, int Units>
struct Panel {
  static constexpr banks::Pattern down_a_column{.access_bytes = unit_bytes};
  static constexpr banks::Pattern copying{.access_bytes = unit_bytes, .columns = std::min(Units, 8)};
  // Padding keeps every offset a constant, and so saves registers, but cannot free short rows for both.
  static constexpr banks::Layout layout =
      Units < 8 ? banks::swizzled(Units, unit_bytes) : banks::padded(Units, down_a_column);
  static_assert(banks::ways(layout, down_a_column) == 1 && banks::ways(layout, copying) == 1);
  static constexpr int size = Rows * layout.row_stride;

  __device__ static int at(int row, int unit) {
    constexpr banks::Layout places = layout;
    return places.at(row, unit);
  }

  // The block fills a panel in pieces of one copy for each thread.
  static constexpr int across = copying.columns;
  static constexpr int down = threads / across;
  static constexpr int pieces_across = divide_up(Units, across);
  static constexpr int pieces = divide_up(Rows, down) * pieces_across;

  __device__ static int first_row() { return static_cast<int>(threadIdx.x / across); }
  __device__ static int first_unit() { return static_cast<int>(threadIdx.x % across); }

  // `source` is this thread's unit of the first piece. Steps of whole pieces leave the swizzle as it is.
  __device__ static void fill_piece(int piece, uint4* panel, const uint4* source, std::size_t row_units) {
    const int row = piece / pieces_across * down;
    const int unit = piece % pieces_across * across;
    if (row + down > Rows && first_row() + row >= Rows) return;
    if (unit + across > Units && first_unit() + unit >= Units) return;
    copy_async(panel + at(first_row(), first_unit()) + at(row, unit), source + row * row_units + unit);
  }
};

struct Product {
  Cells cells;
  const std::uint16_t* operand;
  Gains gains;
  std::uint32_t row_tiles;
  std::uint32_t parts;
  std::uint32_t bins;
  std::uint16_t* pair_sums;
  float* partials;
};

// What one block computes.
struct Task {
  const std::uint16_t* cells;
  std::size_t first_row;
  std::uint32_t part;
  int first_column;
  int end_column;
  float gain;
};

// A *step* takes `Depth` terms of the sum through shared memory, in *beats* of one unit of the operand times
// 16 terms. The load unit serves its queue in order, so the copies for a later step are spread over the
// beats, and each beat's operands are asked for a little ahead. Summing over bins, the cells are read
// transposed.
template <int Width, int Depth, int Units, bool OverBins>
class BlockProduct {
 public:
  using Left = std::conditional_t<OverBins, Panel<Depth, dense_tile / 8>, Panel<dense_tile, Depth / 8>>;
  using Right = Panel<Depth, Units>;
  static constexpr int stage_units = Left::size + Right::size;

  __device__ void run(const Product& product, const Task& task, uint4* shared) {
    const std::size_t all_steps = (OverBins ? product.cells.ring.slots : product.cells.pairs) / Depth;
    const std::size_t first_step = all_steps * task.part / product.parts;
    const int steps = static_cast<int>(all_steps * (task.part + 1) / product.parts - first_step);
    left_units_ = product.cells.pairs / 8;
    left_ = reinterpret_cast<const uint4*>(task.cells) + first_step * left_step() +
            Left::first_row() * left_units_ + Left::first_unit() +
            (OverBins ? task.first_row / 8 : task.first_row * left_units_);
    right_ = reinterpret_cast<const uint4*>(product.operand) +
             (first_step * Depth + Right::first_row()) * right_units + Right::first_unit() +
             task.first_column / 8;

    // Every part has at least two steps.
    for (int stage = 0; stage < stages - 1; ++stage) {
#pragma unroll
      for (int beat = 0; beat < copying_beats; ++beat) copy(beat, shared + stage * stage_units);
      end_copies();
    }
    wait_for_step();
#pragma unroll
    for (int beat = 0; beat < lead; ++beat) load(beat, shared, coming_right_[beat]);
    for (int step = 0; step < steps; ++step) {
      const auto stage = [&](int ahead) { return shared + (step + ahead) % stages * stage_units; };
      take_step(stage(0), stage(1), stage(2), step + 2 < steps);
    }
    write(product, task);
  }

 private:
  static constexpr int bands = warp_rows / 16;
  static constexpr int warp_units = Units / 2;
  static constexpr int beats = Depth / 16 * warp_units;
  static constexpr int lead = std::min(2, warp_units);
  static constexpr int copying_beats = beats - lead;
  static constexpr std::size_t right_units = partial_floats(Width) / 8;

  __device__ static int first_warp_row() { return warp_index() % 4 * warp_rows; }
  __device__ static int first_warp_unit() { return warp_index() / 4 * warp_units; }
  __device__ std::size_t left_step() const { return OverBins ? Depth * left_units_ : Depth / 8; }

  __device__ void copy(int beat, uint4* stage) const {
    constexpr int pieces = Left::pieces + Right::pieces;
#pragma unroll
    for (int piece = 0; piece < pieces; ++piece) {
      if (piece * copying_beats / pieces != beat) continue;
      if (piece < Left::pieces) {
        Left::fill_piece(piece, stage, left_, left_units_);
      } else {
        Right::fill_piece(piece - Left::pieces, stage + Left::size, right_, right_units);
      }
    }
  }

  __device__ void end_copies() {
    commit_copies();
    left_ += left_step();
    right_ += Depth * right_units;
  }

  __device__ static void wait_for_step() {
    wait_for_copies<stages - 2>();
    __syncthreads();
  }

  __device__ void load(int beat, const uint4* stage, Pair (&right)[2]) {
    const int lane = lane_index();
    const int term = beat / warp_units * 16;
    const int unit = beat % warp_units;
    const auto address = [&](int varying, int constant) {
      return shared_address(stage) + varying * unit_bytes + constant * unit_bytes;
    };
    load_transposed(right,
                    address(Right::at(lane % 16, first_warp_unit() + unit), Left::size + Right::at(term, 0)));
    if (unit > 0) return;
#pragma unroll
    for (int band = 0; band < bands; ++band) {
      if constexpr (OverBins) {
        const int own = Left::at(lane / 16 * 8 + lane % 8, first_warp_row() / 8 + lane / 8 % 2);
        load_transposed(coming_left_[band], address(own, Left::at(term, 2 * band)));
      } else {
        const int own = Left::at(first_warp_row() + lane % 16, term / 8 + lane / 16);
        load_matrices(coming_left_[band], address(own, Left::at(16 * band, 0)));
      }
    }
  }

  __device__ void take_step(const uint4* stage, const uint4* next, uint4* after_next, bool copying) {
    Pair left[bands][4];
#pragma unroll
    for (int beat = 0; beat < beats; ++beat) {
      if (beat % warp_units == 0) memcpy(left, coming_left_, sizeof left);
      const Pair right[2] = {coming_right_[beat % lead][0], coming_right_[beat % lead][1]};
      if (beat == copying_beats) {
        end_copies();
        wait_for_step();
      }
      load((beat + lead) % beats, beat < copying_beats ? stage : next, coming_right_[beat % lead]);
      if (copying) copy(beat, after_next);
#pragma unroll
      for (int band = 0; band < bands; ++band)
        mma(sums_[band][beat % warp_units], left[band], right[0], right[1]);
    }
  }

  __device__ void write(const Product& product, const Task& task) const {
#pragma unroll
    for (int eighth = 0; eighth < 2 * bands; ++eighth) {
      std::size_t row = task.first_row + first_warp_row() + 8 * eighth + group_index();
      if constexpr (!OverBins) {
        const std::size_t bin = product.cells.ring.bin_of(row);
        if (bin >= product.bins) continue;
        row = bin * product.parts + task.part;
      }
#pragma unroll
      for (int unit = 0; unit < warp_units; ++unit) {
        const int column = task.first_column + 8 * (first_warp_unit() + unit) + 2 * member_index();
        if (column >= task.end_column) continue;
        const float* sums = &sums_[eighth / 2][unit][eighth % 2 * 2];
        const float2 result{sums[0] * task.gain, sums[1] * task.gain};
        const std::size_t place = row * partial_floats(Width) + column;
        if constexpr (OverBins) {
          *reinterpret_cast<Pair*>(product.pair_sums + place) =
              to_pair(fit_half(result.x), fit_half(result.y));
        } else {
          *reinterpret_cast<float2*>(product.partials + place) = result;
        }
      }
    }
  }

  const uint4* left_ = nullptr;  // the next step to copy
  const uint4* right_ = nullptr;
  std::size_t left_units_ = 0;
  Pair coming_left_[bands][4] = {};
  Pair coming_right_[lead][2] = {};
  float sums_[bands][warp_units][4] = {};
};

constexpr int column_tiles(int width) {
  return divide_up(triangle(width), 8 * triangle_units);
}

// Blocks that read the same cells are neighbours. Over bins there are many blocks, and the two kinds
// alternate; over pairs there are few, and the short kind goes last to fill the gaps.
template <int Width, int Depth, bool OverBins>
__global__ void __launch_bounds__(threads, 1) dense_product(const __grid_constant__ Product product) {
  extern __shared__ uint4 panels[];
  constexpr unsigned columns = column_tiles(Width);
  const unsigned strips = product.row_tiles * product.parts;
  unsigned strip = blockIdx.x / (OverBins ? columns + 1 : columns);
  unsigned column = blockIdx.x % (OverBins ? columns + 1 : columns);
  if (strip >= strips) {
    strip = blockIdx.x - strips * columns;
    column = columns;
  }
  const std::size_t first_row = std::size_t{strip % product.row_tiles} * dense_tile;
  const std::uint32_t part = strip / product.row_tiles;
  if (column < columns) {
    const int first_column = static_cast<int>(column) * 8 * triangle_units;
    BlockProduct<Width, Depth, triangle_units, OverBins>().run(
        product, {product.cells.weights, first_row, part, first_column, triangle(Width), product.gains.gram},
        panels);
  } else {
    BlockProduct<Width, Depth, Width / 8, OverBins>().run(
        product,
        {product.cells.values, first_row, part, triangle(Width), partial_floats(Width), product.gains.right},
        panels);
  }
}

// Deep stages meet at fewer barriers, but fit only in the largest shared memories, and take long to fill
// for a short window.
template <bool OverBins>
void launch_product(const Device& device, const Product& product, int width) {
  const bool deep = product.cells.ring.slots > dense_tile;
  with_width(width, [&](auto constant) {
    constexpr int columns = constant();
    const auto grid = [&](int stage_units) {
      return Grid{dim3(product.row_tiles * product.parts * (column_tiles(columns) + 1)), threads,
                  std::size_t{stages} * stage_units * unit_bytes};
    };
    const Grid deep_grid = grid(BlockProduct<columns, 64, triangle_units, OverBins>::stage_units);
    if (deep && deep_grid.shared_bytes <= device.shared_bytes_per_block()) {
      return launch(device, dense_product<columns, 64, OverBins>, deep_grid, product);
    }
    return launch(device, dense_product<columns, 32, OverBins>,
                  grid(BlockProduct<columns, 32, triangle_units, OverBins>::stage_units), product);
  });
}

}  // namespace

void multiply_over_bins(const Device& device, Cells cells, const std::uint16_t* time_operand, int width,
                        Gains gains, std::uint16_t* pair_sums) {
  const auto row_tiles = static_cast<std::uint32_t>(cells.pairs / dense_tile);
  launch_product<true>(device, {cells, time_operand, gains, row_tiles, 1, 0, pair_sums, nullptr}, width);
}

// Two blocks for each multiprocessor.
std::uint32_t parts_over_pairs(const Device& device, Cells cells, int width) {
  constexpr double vector_block_cost = 0.3;
  const double blocks = (column_tiles(width) + vector_block_cost) * cells.ring.slots / dense_tile;
  const auto to_fill = static_cast<std::size_t>(2 * device.multiprocessors() / blocks + 0.01);
  return std::clamp(to_fill, divide_up(cells.pairs, max_dense_terms), cells.pairs / dense_tile);
}

void multiply_over_pairs(const Device& device, Cells cells, const std::uint16_t* pair_operand, int width,
                         Gains gains, std::uint32_t bins, std::uint32_t parts, float* partials) {
  launch_product<false>(
      device, {cells, pair_operand, gains, cells.ring.slots / dense_tile, parts, bins, nullptr, partials},
      width);
}

}  // namespace lacuna::kernels::cuda
