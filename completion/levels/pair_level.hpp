#pragma once

#include <algorithm>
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
  const PairLevel* find(Pair pair) const {
    const auto found = std::ranges::lower_bound(pairs, pair, {}, &PairLevel::pair);
    return found != pairs.end() && found->pair == pair ? &*found : nullptr;
  }
  std::size_t nodes = 0;
  std::vector<PairLevel> pairs;
};

}  // namespace lacuna::completion
