// The dense products with `mma.sync`, over matrices of halves that lie by rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/dense/cells.hpp"

namespace lacuna::kernels::cuda {

// [slot][pair] for w and for w·x. Both are 0 if missing.
struct Cells {
  std::uint16_t* weights;
  std::uint16_t* values;
  Ring ring;
  std::size_t pairs;
};

// The products read this far past an operand's last row.
inline constexpr std::size_t operand_slack = 256;

// These are as in DenseCells.
void multiply_over_bins(const Device& device, Cells cells, const std::uint16_t* time_operand, int width,
                        Gains gains, std::uint16_t* pair_sums);
std::uint32_t parts_over_pairs(const Device& device, Cells cells, int width);
void multiply_over_pairs(const Device& device, Cells cells, const std::uint16_t* pair_operand, int width,
                         Gains gains, std::uint32_t bins, std::uint32_t parts, float* partials);

}  // namespace lacuna::kernels::cuda
