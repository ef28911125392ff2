#pragma once

#include <cstddef>
#include <vector>

#include "core/node.hpp"

namespace lacuna::completion {

// The logarithm of a pair's typical value.
struct PairLevel {
  Pair pair;
  float level = 0;
};

// The measured pairs of a mesh, ascending, between nodes that are numbered below `nodes`.
struct MeshLevels {
  std::size_t nodes = 0;
  std::vector<PairLevel> pairs;
};

}  // namespace lacuna::completion
