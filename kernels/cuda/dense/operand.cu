#include "kernels/cuda/dense/operand.hpp"

#include "kernels/cuda/dense/vectors.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr int operand_block_rows = 16;
constexpr int operand_threads = 288;

template <typename OfRows>
__global__ void make_operand(OfRows vectors, std::size_t rows, int width, Pair* operand) {
  // A warp writes two rows of 16, or 32 columns of one. It reads within one row, which ends with a 1.
  constexpr banks::Pattern two_rows{.columns = 16};
  constexpr banks::Layout layout = banks::padded(max_rank + 1, two_rows);
  static_assert(banks::ways(layout, two_rows) == 1 && banks::ways(layout, {.columns = warp_lanes}) == 1);
  __shared__ float block[operand_block_rows][layout.row_stride];
  await_earlier_kernel();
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

template <typename OfRows>
void launch_operand(const Device& device, OfRows vectors, std::size_t rows, int width,
                    std::uint16_t* operand) {
  launch(device, make_operand<OfRows>, {dim3(divide_up(rows, operand_block_rows)), operand_threads, 0, true},
         vectors, rows, width, reinterpret_cast<Pair*>(operand));
}

}  // namespace

void make_row_operand(const Device& device, const Factor& factor, Ring ring, std::uint16_t* operand) {
  launch_operand(device, RowVectors{factor.view(), ring}, ring.slots, factor.width(), operand);
}

void make_pair_operand(const CellSpace& space, std::uint16_t* operand) {
  launch_operand(space.device, Vectors(space).of_pairs, padded_to_tiles(space.pairs.count),
                 space.factors[time_mode].width(), operand);
}

}  // namespace lacuna::kernels::cuda
