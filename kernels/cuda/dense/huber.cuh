// Huber's weights of dense cells, min(1, huber / |residual|), two at a time and with no division.
//
// Subtracting the bits of a half r from a constant gives a guess g at 1 / r. With the mantissa of √2 in that
// constant, p = g·r always lies from √2 to (1 + √2)² / 4. A straight line gives 1 / p there to less than a
// half's rounding, and 1 / r = g / p. A weight is right to within 0.25%.
#pragma once

#include <algorithm>
#include <numbers>

#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {

class HuberWeights {
 public:
  explicit HuberWeights(float huber)
      : intercept_(twice(std::min(huber, largest_threshold) * (least_product + most_product) /
                         (least_product * most_product))),
        slope_(twice(-std::min(huber, largest_threshold) / (least_product * most_product))) {}

  // A missing cell gets 0, as does a residual above 46,000, whose guess is not a number.
  __device__ Pair operator()(Pair residuals, Pair cells) const {
    const Pair guesses = 0x79A879A8U - residuals;
    const Pair corrections = multiply_add(multiply(guesses, residuals), slope_, intercept_);
    Pair weights = 0;
    // A comparison that holds sets every bit, which is not a number either, and saturating turns that into 0.
    asm("{\n.reg .b32 sizes, missing;\nabs.f16x2 sizes, %1;\nset.eq.u32.f16x2 missing, %3, %4;\n"
        "fma.rn.sat.f16x2 %0, sizes, %2, missing;\n}"
        : "=r"(weights)
        : "r"(guesses), "r"(corrections), "r"(cells), "r"(0U));
    return weights;
  }

 private:
  static constexpr float least_product = std::numbers::sqrt2_v<float>;
  static constexpr float most_product = (1 + least_product) * (1 + least_product) / 4;
  static constexpr float largest_threshold = 32768;

  static Pair twice(float value) { return 0x10001U * __half_as_ushort(__float2half(value)); }

  Pair intercept_;
  Pair slope_;
};

}  // namespace lacuna::kernels::cuda
