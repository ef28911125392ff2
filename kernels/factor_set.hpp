// Between Factors and a back end's own three factors, which are in the same order and may pad their rows.
#pragma once

#include <array>
#include <cstddef>

#include "kernels/solver.hpp"

namespace lacuna::kernels {

template <typename Factor>
void assign_all(std::array<Factor, 3>& held, const Factors& factors) {
  held[0].assign(factors.origin);
  held[1].assign(factors.destination);
  held[2].assign(factors.time);
}

template <typename Factor>
Factors all_unpadded(const std::array<Factor, 3>& held, std::size_t rank) {
  return {rank, held[0].unpadded(), held[1].unpadded(), held[2].unpadded()};
}

}  // namespace lacuna::kernels
