// A window's measurements as a solver takes them: scaled, and only those of the pairs in the fit.
#pragma once

#include <vector>

#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"
#include "kernels/resident_window.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

kernels::Shape shape_of(const Window& window, const Scaling& pairs);

std::vector<kernels::SlabEntry> scaled_slab(const Slab& slab, const Scaling& pairs);

// Replaces the solver's tensor, and returns each bin's projection on the node factors. A solver that keeps
// the window does both by itself.
std::vector<kernels::Projection> load_and_project(kernels::Solver& solver, const Window& window,
                                                  const Scaling& pairs, const kernels::Factors& factors,
                                                  const Workers& workers);

}  // namespace lacuna::completion
