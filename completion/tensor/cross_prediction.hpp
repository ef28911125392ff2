// What the tensor says of each pair in one bin, given only the other pairs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/lanes.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// What a time row predicts for one block of pairs, whose loadings begin at `loading`.
inline Lanes dot(const Lanes* loading, std::span<const float> row) {
  Lanes product{};
  for (std::size_t r = 0; r < row.size(); ++r) product += loading[r] * row[r];
  return product;
}

// Solves the bin's time row from the pairs' values, and returns for each pair what that row would predict had
// the pair itself been left out. `loadings` are by block and then component, and `ridge` is the precision of
// each component's prior.
std::vector<Lanes> predict_from_others(std::span<const Lanes> loadings, std::span<const Lanes> values,
                                       std::span<const Lanes> weights, std::span<const double> ridge,
                                       const Workers& workers = {});

}  // namespace lacuna::completion
