#include "kernels/descent/block_sgd.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace lacuna::kernels::descent {

std::uint32_t SgdEngine::most_members(std::size_t rank) {
  constexpr std::size_t least_gpu_width = 16;  // so that every back end keeps one order
  return group_bytes / sizeof(float) / width_for(rank, least_gpu_width);
}

void SgdEngine::load(const Tensor& tensor) {
  BlockGrid grid(tensor, most_members(rank_));
  shape_ = tensor.shape();
  grid_rows_.resize(grid.pair_keys.size());
  std::iota(grid_rows_.begin(), grid_rows_.end(), 0);
  std::ranges::sort(grid_rows_, {}, [&](std::uint32_t row) { return grid.pair_keys[row]; });
  sorted_keys_.clear();
  for (const std::uint32_t row : grid_rows_) sorted_keys_.push_back(grid.pair_keys[row]);
  set_grid(std::move(grid));
}

void SgdEngine::set_factors(const Factors& factors) {
  std::vector<float> pairs(sorted_keys_.size() * width_);
  for (std::size_t pair = 0; pair < sorted_keys_.size(); ++pair) {
    const auto origin = static_cast<std::uint32_t>(sorted_keys_[pair] >> 32);
    const auto destination = static_cast<std::uint32_t>(sorted_keys_[pair]);
    for (std::size_t r = 0; r < rank_; ++r) {
      pairs[grid_rows_[pair] * width_ + r] = factors.loading(origin, destination, r);
    }
  }
  set_model({std::move(pairs), resize_rows(factors.time, rank_, width_)});
}

Factors SgdEngine::factors() const {
  const MatrixModel fitted = model();
  Factors factors{.rank = rank_,
                  .origin = std::vector<float>(shape_.origins * rank_),
                  .destination = std::vector<float>(shape_.destinations * rank_),
                  .time = resize_rows(fitted.bins, width_, rank_),
                  .pair_keys = sorted_keys_,
                  .pair = std::vector<float>(sorted_keys_.size() * rank_)};
  for (std::size_t pair = 0; pair < sorted_keys_.size(); ++pair) {
    std::copy_n(&fitted.pairs[grid_rows_[pair] * width_], rank_, &factors.pair[pair * rank_]);
  }
  return factors;
}

}  // namespace lacuna::kernels::descent
