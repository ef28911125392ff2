// The normal equations of one factor's rows, as the layouts leave them, and their solution.
#pragma once

#include <cstdint>

#include "kernels/banks.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// A *partial sum* is the lower triangle of G by rows, then Σ w·x·h, all in the scale of the half copies.
LACUNA_HOST_DEVICE constexpr int triangle(int rows) {
  return rows * (rows + 1) / 2;
}

LACUNA_HOST_DEVICE constexpr int partial_floats(int width) {
  return triangle(width) + width;
}

// Row i has the partial sums from row_starts[i] up to row_starts[i + 1]. Each has one writer and they are
// added in order, which makes sweeps repeatable.
struct PartialSums {
  const float* partials = nullptr;
  const std::uint32_t* row_starts = nullptr;  // null if there are none
};

struct Equations {
  PartialSums sparse;
  PartialSums dense;
};

// Overwrites the values of factors[mode]. `scratch` grows as it must.
void solve(const Device& device, Equations equations, const FactorSet& factors, Mode mode,
           const SweepOptions& options, Buffer<float>& scratch);

}  // namespace lacuna::kernels::cuda
