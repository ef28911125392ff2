// The normal equations of one factor's rows, as the layouts leave them, and their solution.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/banks.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// A *partial sum* is the lower triangle of G by rows, then Σ w·x·h.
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

// For rows that each have this many partial sums.
inline std::vector<std::uint32_t> even_row_starts(std::uint32_t rows, std::uint32_t sums) {
  std::vector<std::uint32_t> starts(std::size_t{rows} + 1);
  for (std::size_t row = 0; row < starts.size(); ++row) starts[row] = row * sums;
  return starts;
}

// What the columns of h have been divided by in the sums: two factors' scales, or nothing.
struct SumScales {
  const float* first = nullptr;
  const float* second = nullptr;

  LACUNA_HOST_DEVICE float of(int column) const {
    return first == nullptr ? 1 : first[column] * second[column];
  }
};

inline SumScales scales_of_copies(const FactorSet& factors, Mode mode) {
  return {factors[first_other(mode)].view().scales, factors[second_other(mode)].view().scales};
}

struct Equations {
  PartialSums sparse;
  PartialSums dense;
  SumScales scales;
};

// What a kernel needs to solve a factor's rows.
struct Solving {
  FactorView factor;
  int width;  // of a pass
  float ridge;
  float smoothness;
  float* kept;  // room for the rows' systems, or null if there is no smoothing
};

// `scratch` grows as it must.
Solving prepare_solving(const Device& device, const FactorSet& factors, Mode mode,
                        const SweepOptions& options, Buffer<float>& scratch);

// Overwrites the factor's values, or keeps the systems for smoothing.hpp to do so.
void solve(const Device& device, Equations equations, const Solving& solving);

}  // namespace lacuna::kernels::cuda
