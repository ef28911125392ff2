#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace lacuna::completion {

// Reorders the values, of which there must be some.
inline float quantile(std::vector<float>& values, float share) {
  const auto at = values.begin() + std::lround(share * static_cast<float>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace lacuna::completion
