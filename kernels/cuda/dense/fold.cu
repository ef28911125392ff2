#include "kernels/cuda/dense/fold.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cuda/dense/vectors.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr std::size_t sums_per_multiprocessor = 16;
constexpr std::size_t least_terms_per_sum = 8;

constexpr int operand_block_rows = 16;
constexpr int operand_threads = 288;

__global__ void make_operand(FactorView factor, int width, Pair* operand) {
  // A warp writes two rows of 16, or 32 columns of one. It reads within one row, which ends with a 1.
  constexpr banks::Pattern two_rows{.columns = 16};
  constexpr banks::Layout layout = banks::padded(max_rank + 1, two_rows);
  static_assert(banks::ways(layout, two_rows) == 1 && banks::ways(layout, {.columns = warp_lanes}) == 1);
  __shared__ float block[operand_block_rows][layout.row_stride];
  await_earlier_kernel();
  const std::size_t first_row = std::size_t{blockIdx.x} * operand_block_rows;
  for (int index = threadIdx.x; index < operand_block_rows * width; index += operand_threads) {
    const int row = index / width;
    const float value = row_gain * scaled_value(factor, first_row + row, index % width, width);
    block[row][index % width] = __half2float(__float2half(value));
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
      if (first_row + row >= factor.rows) break;
      operand[(first_row + row) * row_pairs + pair] = to_pair(u[low.x] * u[low.y], u[high.x] * u[high.y]);
    }
  }
}

struct Folding {
  const Octet* pair_sums;
  const Octet* other_operand;
  const NodePair* terms;
  const std::uint32_t* term_starts;
  std::size_t partial_count;
  int width;
  int used_gram_places;  // of which the rank has; the pairs' sums need hold no others
  Gains gains;
  float* partials;
};

// One thread for eight places of a partial sum. The longest sum sets the time of all, so its loads are
// started a batch at a time, and the next batch is looked up meanwhile.
__global__ void __launch_bounds__(grid_threads, 1) fold(Folding work) {
  await_earlier_kernel();
  const std::size_t octets = partial_floats(work.width) / 8;
  const std::size_t partial = thread_index() / octets;
  const std::size_t octet = thread_index() % octets;
  if (partial >= work.partial_count) return;

  const int place = static_cast<int>(8 * octet);
  const bool is_gram = place < triangle(work.width);
  const std::uint32_t end = work.term_starts[partial + 1];
  std::uint32_t first = is_gram && place >= work.used_gram_places ? end : work.term_starts[partial];
  constexpr int batch = 8;
  NodePair terms[batch];
  const auto look_up = [&](std::uint32_t from) {
#pragma unroll
    for (int at = 0; at < batch; ++at) terms[at] = work.terms[min(from + at, end - 1)];
  };
  float2 totals[4] = {};
  for (look_up(first); first < end; first += batch) {
    Octet sums[batch];
    Octet operands[batch];
#pragma unroll
    for (int at = 0; at < batch; ++at) {
      sums[at] = first + at < end ? work.pair_sums[terms[at].pair * octets + octet] : Octet{};
      operands[at] = work.other_operand[terms[at].other_node * octets + octet];
    }
    look_up(first + batch);
#pragma unroll
    for (int at = 0; at < 4 * batch; ++at) {
      const float2 left = to_floats(sums[at / 4].at[at % 4]);
      const float2 right = to_floats(operands[at / 4].at[at % 4]);
      float2& total = totals[at % 4];
      total = {fmaf(left.x, right.x, total.x), fmaf(left.y, right.y, total.y)};
    }
  }
  const float gain = is_gram ? work.gains.gram : work.gains.right;
  auto* quads = reinterpret_cast<float4*>(work.partials) + 2 * thread_index();
  quads[0] = {totals[0].x * gain, totals[0].y * gain, totals[1].x * gain, totals[1].y * gain};
  quads[1] = {totals[2].x * gain, totals[2].y * gain, totals[3].x * gain, totals[3].y * gain};
}

}  // namespace

PairFold::PairFold(const CellSpace& space, Mode mode)
    : device_(space.device), other_(space.factors[first_other(mode)]) {
  const std::size_t terms_per_sum = std::max(
      divide_up(space.keys.size(), sums_per_multiprocessor * device_.multiprocessors()), least_terms_per_sum);
  std::vector<NodePair> terms;
  std::vector<std::uint32_t> term_starts{0};
  std::vector<std::uint32_t> row_starts{0};
  for (const std::vector<NodePair>& own : pairs_by_node(space, mode)) {
    // One thread goes through the terms of a sum, and one warp through the sums of a row. Neither may be
    // long.
    const auto balanced_sums =
        static_cast<std::size_t>(std::ceil(std::sqrt(static_cast<double>(own.size()) / 2)));
    const std::size_t sums = std::min(divide_up(own.size(), terms_per_sum), balanced_sums);
    for (std::size_t sum = 1; sum <= sums; ++sum)
      term_starts.push_back(terms.size() + own.size() * sum / sums);
    terms.insert(terms.end(), own.begin(), own.end());
    row_starts.push_back(term_starts.size() - 1);
  }
  const std::size_t row = partial_floats(other_.width());
  terms_ = Buffer<NodePair>(device_, terms);
  term_starts_ = Buffer<std::uint32_t>(device_, term_starts);
  row_starts_ = Buffer<std::uint32_t>(device_, row_starts);
  operand_ = Buffer<std::uint16_t>(device_, other_.rows() * row);
  partials_ = Buffer<float>(device_, row_starts.back() * row);
}

PartialSums PairFold::run(const std::uint16_t* pair_sums, Gains gains) const {
  launch(device_, make_operand,
         {dim3(divide_up(other_.rows(), operand_block_rows)), operand_threads, 0, true}, other_.view(),
         other_.width(), reinterpret_cast<Pair*>(operand_.data()));
  Grid grid = grid_over(partials_.size() / 8);
  grid.starts_early = true;
  launch(device_, fold, grid,
         {reinterpret_cast<const Octet*>(pair_sums), reinterpret_cast<const Octet*>(operand_.data()),
          terms_.data(), term_starts_.data(), term_starts_.size() - 1, other_.width(),
          triangle(static_cast<int>(other_.rank())), gains, partials_.data()});
  return {partials_.data(), row_starts_.data()};
}

}  // namespace lacuna::kernels::cuda
