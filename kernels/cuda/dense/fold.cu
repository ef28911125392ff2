#include "kernels/cuda/dense/fold.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cuda/dense/operand.hpp"
#include "kernels/cuda/dense/vectors.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr std::size_t sums_per_multiprocessor = 16;
constexpr std::size_t least_terms_per_sum = 8;

struct Folding {
  const Octet* pair_sums;
  const Octet* other_operand;
  const PairFold::Term* terms;
  const std::uint32_t* term_starts;
  std::size_t partial_count;
  int width;
  int used_gram_places;  // of which the rank has; the pairs' sums need hold no others
  Gains gains;
  float* partials;
};

// One thread for eight places of a partial sum.
__global__ void fold(Folding work) {
  await_earlier_kernel();
  const std::size_t octets = partial_floats(work.width) / 8;
  const std::size_t partial = thread_index() / octets;
  const std::size_t octet = thread_index() % octets;
  if (partial >= work.partial_count) return;

  float2 totals[4] = {};
  const int place = static_cast<int>(8 * octet);
  const bool is_gram = place < triangle(work.width);
  const std::uint32_t end = is_gram && place >= work.used_gram_places ? 0 : work.term_starts[partial + 1];
#pragma unroll 4
  for (std::uint32_t index = work.term_starts[partial]; index < end; ++index) {
    const PairFold::Term term = work.terms[index];
    const Octet sums = work.pair_sums[term.pair * octets + octet];
    const Octet operand = work.other_operand[term.other * octets + octet];
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const float2 left = to_floats(sums.at[word]);
      const float2 right = to_floats(operand.at[word]);
      totals[word] = {fmaf(left.x, right.x, totals[word].x), fmaf(left.y, right.y, totals[word].y)};
    }
  }
  const float gain = is_gram ? work.gains.gram : work.gains.right;
  auto* quads = reinterpret_cast<float4*>(work.partials) + 2 * thread_index();
  quads[0] = {totals[0].x * gain, totals[0].y * gain, totals[1].x * gain, totals[1].y * gain};
  quads[1] = {totals[2].x * gain, totals[2].y * gain, totals[3].x * gain, totals[3].y * gain};
}

}  // namespace

PairFold::PairFold(const Device& device, const FactorSet& factors, Mode mode,
                   std::span<const std::uint32_t> keys)
    : device_(device), other_(factors[first_other(mode)]) {
  std::vector<std::vector<Term>> by_row(factors[mode].rows());
  for (std::uint32_t pair = 0; pair < keys.size(); ++pair) {
    const std::array ends{first_index(keys[pair]), second_index(keys[pair])};
    by_row[ends[mode]].push_back({pair, ends[first_other(mode)]});
  }
  const std::size_t terms_per_sum = std::max(
      divide_up(keys.size(), sums_per_multiprocessor * device.multiprocessors()), least_terms_per_sum);
  std::vector<Term> terms;
  std::vector<std::uint32_t> term_starts{0};
  std::vector<std::uint32_t> row_starts{0};
  for (const std::vector<Term>& own : by_row) {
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
  terms_ = Buffer<Term>(device, terms);
  term_starts_ = Buffer<std::uint32_t>(device, term_starts);
  row_starts_ = Buffer<std::uint32_t>(device, row_starts);
  operand_ = Buffer<std::uint16_t>(device, other_.rows() * row);
  partials_ = Buffer<float>(device, row_starts.back() * row);
}

PartialSums PairFold::run(const std::uint16_t* pair_sums, Gains gains) const {
  make_row_operand(device_, other_, {.slots = other_.rows()}, operand_.data());
  Grid grid = grid_over(partials_.size() / 8);
  grid.starts_early = true;
  launch(device_, fold, grid,
         {reinterpret_cast<const Octet*>(pair_sums), reinterpret_cast<const Octet*>(operand_.data()),
          terms_.data(), term_starts_.data(), term_starts_.size() - 1, other_.width(),
          triangle(static_cast<int>(other_.rank())), gains, partials_.data()});
  return {partials_.data(), row_starts_.data()};
}

}  // namespace lacuna::kernels::cuda
