// Defined only in builds with LACUNA_HAS_CUDA.
#pragma once

#include <memory>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels::cuda {

std::unique_ptr<Walker> make_walker();

}  // namespace lacuna::kernels::cuda
