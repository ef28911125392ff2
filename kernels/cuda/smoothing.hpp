// The rounds in which each bin of the time factor is pulled toward its neighbours.
#pragma once

#include <cstdint>

#include "kernels/cuda/equations.hpp"

namespace lacuna::kernels::cuda {

// Overwrites the factor's values, from the systems that a solve has kept.
void smooth(const Device& device, const Solving& solving, std::uint32_t rounds);

}  // namespace lacuna::kernels::cuda
