// Operands that lie by rows.
#pragma once

#include <cstdint>

#include "kernels/cuda/dense/cells.hpp"

namespace lacuna::kernels::cuda {

void make_row_operand(const Device& device, const Factor& factor, Ring ring, std::uint16_t* operand);

// With rows of zeros up to a whole tile.
void make_pair_operand(const CellSpace& space, std::uint16_t* operand);

}  // namespace lacuna::kernels::cuda
