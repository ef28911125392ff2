// Chooses the tensor's rank and penalty by how well they predict cells that are held back.
//
// Cells are held back in stretches of hours, as gaps come, so that a fit gains nothing by learning single
// pairs by heart. The strongest penalty leaves nothing of the tensor, and wins where pairs share nothing.
#pragma once

#include <cstdint>

#include "completion/options.hpp"
#include "completion/tensor/fit.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// Which ranks are tried. A lower one saves time, but where the tensor is one covariate among several, and
// weighted by what it adds, spare components do no harm and may still help.
enum class Search : std::uint8_t { none, any_rank, no_lower_rank };

// Goes from `start` to better neighbours for as long as there is one. If the options name a rank, it stays.
// `hour` is the number of periods in one. The trials run on the CPU, so that both back ends choose alike.
FitSettings choose_fit_settings(const Window& periods, const Scaling& pairs, FitSettings start, Search search,
                                float hour, Options options, const Workers& workers);

}  // namespace lacuna::completion
