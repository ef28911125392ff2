// Chooses the tensor's rank and penalty by how well they predict cells that are held back.
//
// Cells are held back in stretches of hours, as gaps come, so that a fit gains nothing by learning single
// pairs by heart. The strongest penalty leaves nothing of the tensor, and wins where pairs share nothing.
#pragma once

#include "completion/options.hpp"
#include "completion/tensor/fit.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// Goes from `start` to better neighbours for as long as there is one. If the options name a rank, it stays.
// `hour` is the number of periods in one. The trials run on the CPU, so that both back ends choose alike.
FitSettings choose_fit_settings(const Window& periods, const Scaling& pairs, FitSettings start, float hour,
                                Options options, const Workers& workers);

}  // namespace lacuna::completion
