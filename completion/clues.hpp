// All that the rest of a recording says about a missing cell.
#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "completion/guides.hpp"

namespace lacuna::completion {

// Values are a panel's centred logarithms.
struct Clues {
  // The rivals are whole estimates, then a step of one deviation, then each guide's bend.
  static constexpr std::size_t whole_rivals = 11;
  static constexpr std::size_t rival_count = whole_rivals + 1 + Guides::count;
  static constexpr std::size_t context_count = 18;

  // From a regression on the guides, with a Kalman smoother over what they leave.
  float estimate = 0;
  float deviation = 0;
  // What other ways to fill the cell would add to the estimate: the nearest values, straight lines, and so
  // on.
  std::array<float, rival_count> rivals{};
  // How far the nearest values are, and how restless the pair is; all of about size 1.
  std::array<float, context_count> context{};
};

// How a block's series persist, without and with their guides. The second is chosen on first use.
struct Persistence {
  Dynamics alone;
  std::optional<Dynamics> guided;
};

// Calls visit(pair, bin, clues) for each missing cell of a block that `wanted(pair, bin)` accepts. A pair
// that was never seen has no clues.
void gather_clues(const Panel& panel, std::size_t block, const Guides& guides, Persistence& persistence,
                  const Pace& pace, const std::function<bool(std::size_t, std::size_t)>& wanted,
                  const std::function<void(std::size_t, std::size_t, const Clues&)>& visit);

}  // namespace lacuna::completion
