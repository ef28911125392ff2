// Network coordinates: each node has a position and a height, and a pair's latency is
//
//     ‖position(origin) − position(destination)‖ + height(origin) + height(destination).
//
// The positions stand for the backbone and the heights for access links. This needs far fewer measured pairs
// than free factors do, because distances constrain each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "completion/levels/pair_level.hpp"

namespace lacuna::completion {

class Coordinates {
 public:
  // Fits by gradient descent on a robust relative error, from a start that `seed` decides. Levels should be
  // centred, so that a typical latency is about 1.
  Coordinates(const MeshLevels& mesh, std::size_t dimensions, std::uint32_t seed);

  float level(Pair pair) const;

 private:
  float distance(Pair pair) const;
  float latency(Pair pair, float distance) const;

  std::size_t dimensions_;
  std::vector<float> positions_;  // by node, then dimension
  std::vector<float> heights_;
};

}  // namespace lacuna::completion
