// Products of matrices that fit in the first cache, with the widest vectors that the processor has.
#pragma once

#include <cstddef>

namespace lacuna::kernels::cpu {

inline constexpr std::size_t product_row_multiple = 4;
inline constexpr std::size_t product_column_multiple = 16;

// product (rows × columns) = left (rows × terms) · right (terms × columns). Element (i, k) of the left is at
// i · row_stride + k · term_stride, and the other two lie by rows.
struct MatrixProduct {
  std::size_t rows = 0;
  std::size_t terms = 0;
  std::size_t columns = 0;
  const float* left = nullptr;
  std::size_t row_stride = 0;
  std::size_t term_stride = 1;
  const float* right = nullptr;
  float* product = nullptr;
  std::size_t row_length = columns;  // of those two, which may have more columns than are used
};

// Terms are added in order, so all processors that fuse multiplication and addition give the same bits.
void multiply(const MatrixProduct& matrices);

}  // namespace lacuna::kernels::cpu
