// Cholesky's method on a group of systems, one in each lane. The factor's diagonal holds the reciprocals of
// the pivots; a component with no pivot gets zero there, and so comes out as zero.
#if defined(LACUNA_SIMD_CHOLESKY) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_CHOLESKY
#undef LACUNA_SIMD_CHOLESKY
#else
#define LACUNA_SIMD_CHOLESKY
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <limits>

#include "kernels/cpu/simd/products.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

HWY_INLINE hn::Vec<LineTag> element(const float* group, std::size_t index) {
  return hn::Load(LineTag(), group + index * group_systems);
}

HWY_INLINE void set_element(float* group, std::size_t index, hn::Vec<LineTag> value) {
  hn::Store(value, LineTag(), group + index * group_systems);
}

// rest − Σₖ left[k] · right[k]
HWY_INLINE hn::Vec<LineTag> subtract_products(hn::Vec<LineTag> rest, const float* left, const float* right,
                                              std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) rest = hn::NegMulAdd(element(left, k), element(right, k), rest);
  return rest;
}

// Column s of `count` rows from `first_row`. Their sums are independent, and share each read of row s.
template <std::size_t count>
HWY_INLINE void eliminate(float* group, std::size_t first_row, std::size_t s, hn::Vec<LineTag> reciprocal) {
  float* rows[count];
  hn::Vec<LineTag> rests[count];
  for (std::size_t i = 0; i < count; ++i) {
    rows[i] = group + triangle(first_row + i) * group_systems;
    rests[i] = element(rows[i], s);
  }
  for (std::size_t k = 0; k < s; ++k) {
    const auto shared = element(group, triangle(s) + k);
    for (std::size_t i = 0; i < count; ++i) rests[i] = hn::NegMulAdd(element(rows[i], k), shared, rests[i]);
  }
  for (std::size_t i = 0; i < count; ++i) set_element(rows[i], s, hn::Mul(rests[i], reciprocal));
}

inline void factorise_lanes(float* group, const float* ridges, std::size_t rank) {
  const LineTag d;
  for (std::size_t s = 0; s < rank; ++s) {
    float* pivot_row = group + triangle(s) * group_systems;
    const auto diagonal =
        hn::MulAdd(element(pivot_row, s), hn::Set(d, 1 + diagonal_guard), hn::LoadU(d, ridges));
    const auto pivot = subtract_products(diagonal, pivot_row, pivot_row, s);
    const auto reciprocal = hn::IfThenElseZero(hn::Gt(pivot, hn::Set(d, std::numeric_limits<float>::min())),
                                               hn::Div(hn::Set(d, 1), hn::Sqrt(pivot)));
    set_element(pivot_row, s, reciprocal);
    std::size_t r = s + 1;
    for (; r + 4 <= rank; r += 4) eliminate<4>(group, r, s, reciprocal);
    for (; r < rank; ++r) eliminate<1>(group, r, s, reciprocal);
  }
}

inline void substitute_lanes(const float* group, float* solution, std::size_t rank) {
  for (std::size_t r = 0; r < rank; ++r) {
    const float* row = group + triangle(r) * group_systems;
    const auto right_side = hn::Add(element(group, triangle(rank) + r), element(solution, r));
    set_element(solution, r, hn::Mul(subtract_products(right_side, row, solution, r), element(row, r)));
  }
  for (std::size_t r = rank; r-- > 0;) {
    const float* row = group + triangle(r) * group_systems;
    const auto raw = hn::Mul(element(solution, r), element(row, r));
    // Values far from 1 can overflow float32; a row that did must not spread NaN to the others.
    const auto component = hn::IfThenElseZero(hn::IsFinite(raw), raw);
    set_element(solution, r, component);
    for (std::size_t k = 0; k < r; ++k) {
      set_element(solution, k, hn::NegMulAdd(component, element(row, k), element(solution, k)));
    }
  }
}

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
