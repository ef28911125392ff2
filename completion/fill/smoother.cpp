#include "completion/fill/smoother.hpp"

#include <cstddef>
#include <utility>

namespace lacuna::completion {

LACUNA_LANES_KERNEL Series smooth(const Series& values, const Series& seen, const Dynamics& dynamics) {
  Explained explained;
  States states;
  const auto pass = [&](std::size_t bin) {
    states.pass(values[bin], explained.pass(seen[bin], dynamics), dynamics);
  };
  std::vector<std::pair<Explained, States>> earlier;
  earlier.reserve(values.size());
  for (std::size_t bin = 0; bin < values.size(); pass(bin++)) earlier.emplace_back(explained, states);
  explained = {};
  states = {};
  Series means(values.size());
  for (std::size_t bin = values.size(); bin-- > 0; pass(bin))
    means[bin] = Bridge(earlier[bin].first, explained, dynamics).mean(earlier[bin].second, states);
  return means;
}

}  // namespace lacuna::completion
