// Variants of the kernels that each lack one technique, so that a benchmark can show what the technique
// gains. They are in the library lacuna_ablations, which the product does not link, and they need a usable
// GPU.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/correlation.hpp"
#include "kernels/descent/block_sgd.hpp"
#include "kernels/pagerank.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// These two are values of Tuning::sparse_kernel. They throw std::invalid_argument unless the rank is from 17
// to 32 and there is no Huber threshold.
void run_pass_without_tensor_cores(const Device& device, const SparsePass& pass);
void run_pass_with_stored_products(const Device& device, const SparsePass& pass);

// Takes the steps of block SGD in a shuffled order, this many at a time, with nothing to keep them from
// overwriting one another. Its runs do not repeat.
std::unique_ptr<descent::SgdEngine> make_lock_free_sgd(std::size_t rank, std::size_t concurrent_updates);

// Launches the whole square or cube of blocks, and not only those that have work.
std::unique_ptr<Correlator> make_bounding_box_correlator();

// Counts the same visits as reference::make_pseudorandom_walker.
std::unique_ptr<Walker> make_pseudorandom_walker();

}  // namespace lacuna::kernels::cuda
