// What the dense layout does around its matrix products. All of it is bound by memory.
#include "kernels/cuda/dense.hpp"
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void scatter_entries(const Tile* tiles, std::uint32_t entries, std::size_t destinations,
                                std::uint16_t* weights, std::uint16_t* values) {
  const std::size_t entry = thread_index();
  if (entry >= entries) return;
  const Record record = read_record(tiles, entry);
  const std::size_t pair = first_index(record.key) * destinations + second_index(record.key);
  const __half root_weight = __ushort_as_half(record.root_weight);
  const __half weight = __hmul(root_weight, root_weight);
  weights[pair] = __half_as_ushort(weight);
  values[pair] = __half_as_ushort(__hmul(weight, __ushort_as_half(record.value)));
}

__device__ float scaled_value(const FactorView& factor, std::size_t row, int column, int width) {
  return row < factor.rows ? factor.values[row * width + column] / factor.scales[column] : 0;
}

struct RowVectors {
  FactorView factor;
  Ring ring;

  __device__ float at(std::size_t slot, int column, int width) const {
    return row_gain * scaled_value(factor, ring.bin_of(slot), column, width);
  }
};

struct PairVectors {
  FactorView origin;
  FactorView destination;

  __device__ float at(std::uint32_t pair, int column, int width) const {
    return pair_gain * scaled_value(origin, pair / destination.rows, column, width) *
           scaled_value(destination, pair % destination.rows, column, width);
  }
};

// The two elements of (u, 1) whose product is at this place of a packed row.
__device__ int2 terms_of(int place, int width) {
  if (place >= triangle(width)) return {width, place - triangle(width)};
  // The root is exact for the first place of each row, which is all that the floor needs.
  const int row = static_cast<int>((sqrtf(static_cast<float>(8 * place + 1)) - 1) / 2);
  return {row, place - triangle(row)};
}

constexpr int operand_block_rows = 16;
constexpr int operand_threads = 288;

template <typename Vectors>
__global__ void make_operand(Vectors vectors, std::size_t rows, int width, Pair* operand) {
  // A warp writes two rows of 16, or 32 columns of one. It reads within one row, which ends with a 1.
  constexpr banks::Pattern two_rows{.columns = 16};
  constexpr banks::Layout layout = banks::padded(max_rank + 1, two_rows);
  static_assert(banks::ways(layout, two_rows) == 1 && banks::ways(layout, {.columns = warp_lanes}) == 1);
  __shared__ float block[operand_block_rows][layout.row_stride];
  const std::size_t first_row = std::size_t{blockIdx.x} * operand_block_rows;
  for (int index = threadIdx.x; index < operand_block_rows * width; index += operand_threads) {
    const int row = index / width;
    block[row][index % width] = __half2float(__float2half(vectors.at(first_row + row, index % width, width)));
    if (index % width == 0) block[row][width] = 1;
  }
  __syncthreads();
  const int row_pairs = partial_floats(width) / 2;
  for (int pair = threadIdx.x; pair < row_pairs; pair += operand_threads) {
    const int2 low = terms_of(2 * pair, width);
    const int2 high = terms_of(2 * pair + 1, width);
#pragma unroll
    for (int row = 0; row < operand_block_rows; ++row) {
      const float* u = block[row];
      if (first_row + row >= rows) break;
      operand[(first_row + row) * row_pairs + pair] = to_pair(u[low.x] * u[low.y], u[high.x] * u[high.y]);
    }
  }
}

template <typename Vectors>
void launch_operand(const Device& device, Vectors vectors, std::size_t rows, int width,
                    std::uint16_t* operand) {
  launch(device, make_operand<Vectors>, {dim3(divide_up(rows, operand_block_rows)), operand_threads}, vectors,
         rows, width, reinterpret_cast<Pair*>(operand));
}

struct alignas(16) Octet {
  Pair at[4];
};

struct Reweighting {
  Cells cells;
  Cells reweighted;
  FactorView origin;
  FactorView destination;
  const float* time_scales;
  const std::uint16_t* time_operand;
  float huber;

  // Times the time operand's vector, this is one term of the pair's prediction.
  __device__ float term(std::uint32_t pair, int column, int width) const {
    const std::size_t row = pair / destination.rows;
    if (row >= origin.rows) return 0;
    const float other = destination.values[pair % destination.rows * width + column] * time_scales[column];
    return fit_half(origin.values[row * width + column] * other);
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

struct Folding {
  const Octet* pair_sums;
  const Octet* other_operand;
  std::size_t row_step;  // in pairs
  std::size_t other_step;
  std::size_t others;
  std::size_t parts;
  std::size_t partial_count;
  int width;
  Gains gains;
  float* partials;
};

// One thread for eight places of a partial sum.
__global__ void fold(Folding work) {
  const std::size_t octets = partial_floats(work.width) / 8;
  const std::size_t partial = thread_index() / octets;
  const std::size_t octet = thread_index() % octets;
  if (partial >= work.partial_count) return;
  const std::size_t part = partial % work.parts;
  const std::size_t end = work.others * (part + 1) / work.parts;
  const Octet* row_sums = work.pair_sums + partial / work.parts * work.row_step * octets + octet;

  float2 totals[4] = {};
#pragma unroll 4
  for (std::size_t other = work.others * part / work.parts; other < end; ++other) {
    const Octet sums = row_sums[other * work.other_step * octets];
    const Octet operand = work.other_operand[other * octets + octet];
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const float2 left = to_floats(sums.at[word]);
      const float2 right = to_floats(operand.at[word]);
      totals[word] = {fmaf(left.x, right.x, totals[word].x), fmaf(left.y, right.y, totals[word].y)};
    }
  }
  const float gain = static_cast<int>(8 * octet) < triangle(work.width) ? work.gains.gram : work.gains.right;
  auto* quads = reinterpret_cast<float4*>(work.partials) + 2 * thread_index();
  quads[0] = {totals[0].x * gain, totals[0].y * gain, totals[1].x * gain, totals[1].y * gain};
  quads[1] = {totals[2].x * gain, totals[2].y * gain, totals[3].x * gain, totals[3].y * gain};
}

}  // namespace

void scatter_slab(const Device& device, const Slab& slab, std::uint32_t destinations, Cells cells,
                  std::uint32_t bin) {
  const std::size_t first = cells.ring.slot_of(bin) * cells.pairs;
  launch(device, scatter_entries, grid_over(slab.entries), slab.tiles.data(), slab.entries, destinations,
         cells.weights + first, cells.values + first);
}

void make_row_operand(const Device& device, const Factor& factor, Ring ring, std::uint16_t* operand) {
  launch_operand(device, RowVectors{factor.view(), ring}, ring.slots, factor.width(), operand);
}

void make_pair_operand(const Device& device, const FactorSet& factors, std::size_t pairs,
                       std::uint16_t* operand) {
  launch_operand(device, PairVectors{factors[origin_mode].view(), factors[destination_mode].view()}, pairs,
                 factors[origin_mode].width(), operand);
}

void reweight_cells(const Device& device, Cells cells, const FactorSet& factors,
                    const std::uint16_t* time_operand, float huber, Cells reweighted) {
  const Reweighting work{cells,
                         reweighted,
                         factors[origin_mode].view(),
                         factors[destination_mode].view(),
                         factors[time_mode].view().scales,
                         time_operand,
                         huber};
  const Grid grid{dim3(cells.pairs / dense_tile, cells.ring.slots / dense_tile), dense_tile};
  with_width(factors[time_mode].width(),
             [&](auto constant) { launch(device, reweight_tile<constant()>, grid, work); });
}

void fold_pairs(const Device& device, const std::uint16_t* pair_sums, const std::uint16_t* other_operand,
                const FactorSet& factors, Mode mode, Gains gains, std::uint32_t parts, float* partials) {
  const std::size_t destinations = factors[destination_mode].rows();
  const Folding work{.pair_sums = reinterpret_cast<const Octet*>(pair_sums),
                     .other_operand = reinterpret_cast<const Octet*>(other_operand),
                     .row_step = mode == origin_mode ? destinations : 1,
                     .other_step = mode == origin_mode ? 1 : destinations,
                     .others = factors[first_other(mode)].rows(),
                     .parts = parts,
                     .partial_count = std::size_t{factors[mode].rows()} * parts,
                     .width = factors[mode].width(),
                     .gains = gains,
                     .partials = partials};
  launch(device, fold, grid_over(work.partial_count * partial_floats(work.width) / 8), work);
}

}  // namespace lacuna::kernels::cuda
