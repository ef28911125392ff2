#pragma once

#include <cstddef>

namespace lacuna::kernels::cpu {

// Lower ranks gain too little to be worth the precision.
inline constexpr std::size_t min_matrix_unit_rank = 25;

// Whether the processor has AMX with BF16 and the system lets this process use it. The first call asks Linux
// for that permission, which holds for every thread.
bool enable_matrix_unit();

}  // namespace lacuna::kernels::cpu
