// Defined only in builds with LACUNA_HAS_CUDA.
#pragma once

#include <memory>

#include "kernels/correlation.hpp"

namespace lacuna::kernels::cuda {

std::unique_ptr<Correlator> make_correlator();

}  // namespace lacuna::kernels::cuda
