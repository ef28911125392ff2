// Which pairs are cheaper to hold dense. The choice rests on counts of entries and bins alone.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "kernels/cpu/dense_block.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/cpu/window.hpp"

namespace lacuna::kernels::cpu {

// The best set, ascending; or nothing if the window's present set is nearly as good. Of the window's lists,
// only those of the bins are read.
std::optional<std::vector<Pair>> better_dense_pairs(const Window& window, std::size_t min_dense_bins,
                                                    Team& team);

}  // namespace lacuna::kernels::cpu
