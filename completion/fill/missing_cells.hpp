// Takes the model in completion/gaps over one block of a panel: first to learn its pairs, and then from each
// end, which gives every cell its two sides.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "completion/fill/covariates.hpp"
#include "completion/gaps/features.hpp"

namespace lacuna::completion {

Dynamics learn_dynamics(const PanelBlock& block, float hour);

// Of the block's pairs in each of `bins`, which ascend.
std::vector<Features> features_at(std::span<const std::size_t> bins, const Panel& panel, std::size_t block,
                                  const PanelCovariates& covariates, const Dynamics& dynamics, float hour);

}  // namespace lacuna::completion
