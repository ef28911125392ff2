#pragma once

#include <optional>

#include "kernels/solver.hpp"

namespace lacuna::pipeline {

// Settles which back end runs, and logs it. No wish takes the GPU if there is one. Throws Error if the wish
// is for a GPU and none can be used.
kernels::Backend choose_backend(std::optional<kernels::Backend> wish);

}  // namespace lacuna::pipeline
