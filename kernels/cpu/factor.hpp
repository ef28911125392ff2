#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "kernels/cpu/arithmetic.hpp"
#include "kernels/cpu/memory.hpp"

namespace lacuna::kernels::cpu {

// A factor matrix, with its rows padded as the vector kernels want them.
class Factor {
 public:
  Factor(std::size_t rank, Memory& memory) : rank_(rank), width_(padded_width(rank)), values_(&memory) {}

  std::size_t rows() const { return values_.size() / width_; }
  float* row(std::size_t index) { return values_.data() + index * width_; }
  const float* row(std::size_t index) const { return values_.data() + index * width_; }

  // New rows are zero.
  void resize(std::size_t rows) { values_.resize(rows * width_); }
  void drop_front(std::size_t rows) { values_.erase(values_.begin(), values_.begin() + rows * width_); }

  void assign(std::span<const float> unpadded) {
    for (std::size_t i = 0; i < rows(); ++i) std::copy_n(&unpadded[i * rank_], rank_, row(i));
  }

  std::vector<float> unpadded() const {
    std::vector<float> values(rows() * rank_);
    for (std::size_t i = 0; i < rows(); ++i) std::copy_n(row(i), rank_, &values[i * rank_]);
    return values;
  }

 private:
  std::size_t rank_;
  std::size_t width_;
  Array<float> values_;
};

}  // namespace lacuna::kernels::cpu
