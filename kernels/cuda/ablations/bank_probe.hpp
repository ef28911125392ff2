// Times shared-memory loads, so that the model in kernels/banks.hpp can be checked against a card.
#pragma once

#include <array>

#include "kernels/banks.hpp"

namespace lacuna::kernels::cuda {

// The cycles that one warp's load holds the shared memory, when lane l takes elements[l]. Defined only in
// builds with LACUNA_HAS_CUDA. Throws std::invalid_argument for an access that is not of 4, 8 or 16 bytes, or
// an element beyond the first 32 KiB.
double cycles_per_load(int access_bytes, const std::array<int, banks::warp_lanes>& elements);

}  // namespace lacuna::kernels::cuda
