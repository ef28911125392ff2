// What the tensor says of each pair in one bin, given only the other pairs.
//
// A term fitted with a pair's own value follows that value, and so promises more than it can give where the
// pair is missing. The bin's time row is solved by weighted least squares, and each pair's own pull on it is
// taken back out: for a leverage h, the term t becomes (t − h · value) / (1 − h).
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/lanes.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// What a time row predicts for one block of pairs, whose loadings begin at `loading`.
inline Lanes dot(const Lanes* loading, std::span<const float> row) {
  Lanes product{};
  for (std::size_t r = 0; r < row.size(); ++r) product += loading[r] * row[r];
  return product;
}

// What each component of the time factor adds to each pair's logarithm.
struct Loadings {
  std::size_t rank() const { return precisions.size(); }
  std::size_t block_count() const { return rank() == 0 ? 0 : by_block.size() / rank(); }
  std::span<Lanes> of(std::size_t block) { return std::span(by_block).subspan(block * rank(), rank()); }
  const Lanes* first_of(std::size_t block) const { return &by_block[block * rank()]; }

  std::vector<Lanes> by_block;     // and then by component
  std::vector<double> precisions;  // of each component, before the pairs have spoken
};

// It serves every bin in which the loadings and the weights are the same. Both are by block, as the values
// are, and each call is given the loadings again.
class CrossPrediction {
 public:
  CrossPrediction() = default;
  CrossPrediction(const Loadings& loadings, std::span<const Lanes> weights, const Workers& workers);

  std::vector<float> time_row(const Loadings& loadings, std::span<const Lanes> values,
                              std::span<const Lanes> weights, const Workers& workers) const;

  // Zero for a block that has no loadings.
  Lanes from_others(const Loadings& loadings, std::span<const float> time_row, std::size_t block,
                    Lanes value) const {
    if (block >= leverages_.size()) return Lanes{};
    return (dot(loadings.first_of(block), time_row) - leverages_[block] * value) / (1 - leverages_[block]);
  }

 private:
  std::vector<double> covariance_;  // of the time row
  std::vector<Lanes> leverages_;
};

}  // namespace lacuna::completion
