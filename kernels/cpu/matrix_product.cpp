#include "kernels/cpu/matrix_product.hpp"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matrix_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using ColumnTag = hn::CappedTag<float, product_column_multiple>;
constexpr std::size_t vector_columns = hn::MaxLanes(ColumnTag());

// A tile's sums stay in registers.
template <std::size_t vectors>
void multiply_tile(const MatrixProduct& m, std::size_t row, std::size_t column) {
  const ColumnTag d;
  std::array<hn::Vec<ColumnTag>, product_row_multiple * vectors> sums;
  sums.fill(hn::Zero(d));
  const float* left = m.left + row * m.row_stride;
  const float* right = m.right + column;
  for (std::size_t term = 0; term < m.terms; ++term, left += m.term_stride, right += m.row_length) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k < sums.size(); ++k) {
      sums[k] = hn::MulAdd(hn::Set(d, left[k / vectors * m.row_stride]),
                           hn::LoadU(d, right + k % vectors * vector_columns), sums[k]);
    }
  }
#pragma GCC unroll 16
  for (std::size_t k = 0; k < sums.size(); ++k)
    hn::StoreU(sums[k], d,
               m.product + (row + k / vectors) * m.row_length + column + k % vectors * vector_columns);
}

void multiply_for_target(const MatrixProduct& m) {
  for (std::size_t row = 0; row < m.rows; row += product_row_multiple) {
    std::size_t column = 0;
    // Processors with the widest vectors also have twice the registers.
    for (; vector_columns == product_column_multiple && column + 4 * vector_columns <= m.columns;
         column += 4 * vector_columns)
      multiply_tile<4>(m, row, column);
    for (; column + 2 * vector_columns <= m.columns; column += 2 * vector_columns)
      multiply_tile<2>(m, row, column);
    if (column < m.columns) multiply_tile<1>(m, row, column);
  }
}

}  // namespace
}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels::cpu {

HWY_EXPORT(multiply_for_target);

void multiply(const MatrixProduct& matrices) {
  HWY_DYNAMIC_DISPATCH(multiply_for_target)(matrices);
}

}  // namespace lacuna::kernels::cpu
#endif
