#pragma once

#include <cstdint>

#include "kernels/pagerank_walk.hpp"

namespace lacuna::kernels::reference {

// The plain method: one hash a step tosses the coin and picks the edge.
struct PseudorandomDraws {
  explicit PseudorandomDraws(float damping) : threshold(static_cast<std::uint32_t>(damping * 0x1p32)) {}

  LACUNA_HOST_DEVICE bool takes(std::uint32_t walk, int step) const {
    return random_bits(walk * max_walk_steps + step) >> 32U < threshold;
  }
  LACUNA_HOST_DEVICE static std::uint32_t draw(std::uint32_t walk, int step) {
    return static_cast<std::uint32_t>(random_bits(walk * max_walk_steps + step));
  }

  std::uint32_t threshold;
};

}  // namespace lacuna::kernels::reference
