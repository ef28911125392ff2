// The entry points of each method on each back end. Those of cuda are defined only in builds with
// LACUNA_HAS_CUDA.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/descent/block_sgd.hpp"
#include "kernels/descent/tucker.hpp"

namespace lacuna::kernels {

namespace cpu {
std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank, std::size_t threads);
std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank, std::size_t threads);
}  // namespace cpu

namespace cuda {
std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank);
std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank);
}  // namespace cuda

// One entry at a time, in float64.
namespace reference {
std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank);
std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank);
}  // namespace reference

}  // namespace lacuna::kernels
