#include "completion/tensor/cross_prediction.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "kernels/cpu/matrix_product.hpp"
#include "kernels/cpu/memory.hpp"

namespace lacuna::completion {

namespace {

// Taking out a pair that all but fixes the row alone would divide by nearly zero.
constexpr float most_leverage = 0.95F;

// The loadings of a few blocks by component, padded with zeros to the sizes that a matrix product takes.
struct LoadingTile {
  static constexpr std::size_t blocks = 16;
  static constexpr std::size_t pairs = blocks * lane_count;

  static std::size_t width_for(std::size_t rank) {
    return kernels::cpu::round_up(rank, kernels::cpu::product_column_multiple);
  }

  // Calls visit(first block, tile) for each tile of these blocks.
  template <typename Visit>
  static void for_each(const Loadings& loadings, std::size_t first, std::size_t end, Visit visit) {
    const std::size_t rank = loadings.rank();
    std::vector<Lanes> tile(width_for(rank) * blocks);
    for (; first < end; first += blocks) {
      for (std::size_t block = 0; block < blocks; ++block) {
        for (std::size_t r = 0; r < rank; ++r)
          tile[r * blocks + block] =
              first + block < end ? loadings.by_block[(first + block) * rank + r] : Lanes{};
      }
      visit(first, std::span<const Lanes>(tile));
    }
  }
};

// Σ weight · l·lᵀ over the pairs, padded.
Eigen::MatrixXd weighted_gram(const Loadings& loadings, std::span<const Lanes> weights,
                              const Workers& workers) {
  const std::size_t rank = loadings.rank();
  const std::size_t width = LoadingTile::width_for(rank);
  const std::size_t blocks = loadings.block_count();
  const auto side = static_cast<Eigen::Index>(width);
  std::vector<Eigen::MatrixXf> groups(kernels::cpu::divide_up(blocks, blocks_per_group));
  workers.for_groups(blocks, blocks_per_group, [&](std::size_t from, std::size_t end) {
    Eigen::MatrixXf& sum = groups[from / blocks_per_group].setZero(side, side);
    Eigen::MatrixXf product = sum;
    std::vector<Lanes> weighted(LoadingTile::blocks * width);  // by pair
    LoadingTile::for_each(loadings, from, end, [&](std::size_t first, std::span<const Lanes> tile) {
      for (std::size_t block = 0; block < std::min(LoadingTile::blocks, end - first); ++block) {
        const auto row = [&](std::size_t r) {
          return weights[first + block] * tile[r * LoadingTile::blocks + block];
        };
        for (std::size_t r = 0; r < rank; r += lane_count) {
          const auto own = lanes::transposed(row(r), row(r + 1), row(r + 2), row(r + 3));
          for (std::size_t lane = 0; lane < lane_count; ++lane)
            weighted[((block * lane_count + lane) * width + r) / lane_count] = own[lane];
        }
      }
      kernels::cpu::multiply({width, LoadingTile::pairs, width, lanes::floats_of(tile), LoadingTile::pairs, 1,
                              lanes::floats_of(weighted), product.data()});
      sum += product;
    });
  });
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(side, side);
  workers.for_each(width, lookups_per_group / (groups.size() + 1) + 1, [&](std::size_t index) {
    const auto column = static_cast<Eigen::Index>(index);
    for (const Eigen::MatrixXf& sum : groups) gram.col(column) += sum.col(column).cast<double>();
  });
  return gram;
}

}  // namespace

CrossPrediction::CrossPrediction(const Loadings& loadings, std::span<const Lanes> weights,
                                 const Workers& workers)
    : covariance_(loadings.rank() * loadings.rank()), leverages_(loadings.block_count()) {
  const auto rank = static_cast<Eigen::Index>(loadings.rank());
  if (rank == 0) return;
  Eigen::MatrixXd matrix = weighted_gram(loadings, weights, workers);
  matrix.diagonal().head(rank) += Eigen::Map<const Eigen::VectorXd>(loadings.precisions.data(), rank);
  // With pivoting, since sums of floats can leave a matrix a little short of positive definite.
  matrix.topLeftCorner(rank, rank) = Eigen::MatrixXd::Map(covariance_.data(), rank, rank) =
      Eigen::MatrixXd(matrix.topLeftCorner(rank, rank)).ldlt().solve(Eigen::MatrixXd::Identity(rank, rank));
  const Eigen::MatrixXf covariance = matrix.cast<float>();
  const auto width = static_cast<std::size_t>(covariance.rows());
  workers.for_groups(leverages_.size(), blocks_per_group, [&](std::size_t from, std::size_t end) {
    std::vector<Lanes> pulls(width * LoadingTile::blocks);
    LoadingTile::for_each(loadings, from, end, [&](std::size_t first, std::span<const Lanes> tile) {
      kernels::cpu::multiply({width, loadings.rank(), LoadingTile::pairs, covariance.data(), width, 1,
                              lanes::floats_of(tile), lanes::floats_of(pulls)});
      for (std::size_t block = 0; block < std::min(LoadingTile::blocks, end - first); ++block) {
        Lanes form{};
        for (std::size_t at = block; at < tile.size(); at += LoadingTile::blocks)
          form += tile[at] * pulls[at];
        leverages_[first + block] = lanes::min(form * weights[first + block], most_leverage);
      }
    });
  });
}

std::vector<float> CrossPrediction::time_row(const Loadings& loadings, std::span<const Lanes> values,
                                             std::span<const Lanes> weights, const Workers& workers) const {
  const std::size_t rank = loadings.rank();
  const std::vector<Lanes> moments =
      workers.sums<Lanes>(leverages_.size(), rank, [&](std::size_t block, std::span<Lanes> sums) {
        const Lanes weighted = weights[block] * values[block];
        const Lanes* own = loadings.first_of(block);
        for (std::size_t r = 0; r < sums.size(); ++r) sums[r] += weighted * own[r];
      });
  std::vector<float> row(rank);
  for (std::size_t r = 0; r < rank; ++r) {
    double sum = 0;
    for (std::size_t other = 0; other < rank; ++other)
      sum += covariance_[r * rank + other] * lanes::sum(moments[other]);
    row[r] = static_cast<float>(sum);
  }
  return row;
}

}  // namespace lacuna::completion
