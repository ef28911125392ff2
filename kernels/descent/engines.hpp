// The doors of each method on each back end. Those of cuda are defined only in builds with LACUNA_HAS_CUDA.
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

// The peer of block SGD in benchmarks: the same steps in a shuffled order, this many at a time, with nothing
// to keep them from overwriting one another. Its runs do not repeat.
std::unique_ptr<descent::SgdEngine> make_lock_free_sgd(std::size_t rank, std::size_t concurrent_updates);
}  // namespace cuda

// One entry at a time, in float64.
namespace reference {
std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank);
std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank);
}  // namespace reference

}  // namespace lacuna::kernels
