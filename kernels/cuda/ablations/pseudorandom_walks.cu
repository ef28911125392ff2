// Walks that draw from a hash, in place of the low-discrepancy sequence.
#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/cuda/pagerank.cuh"
#include "kernels/reference/pseudorandom_draws.hpp"

namespace lacuna::kernels::cuda {
namespace {

using reference::PseudorandomDraws;

__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    walk_at_random(Paths paths, PseudorandomDraws draws, std::uint32_t walks, std::uint32_t* counts) {
  take_walks(paths, draws, walks, counts);
}

class PseudorandomWalker final : public CudaWalker {
 public:
  Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) override {
    return run(walk_at_random, PseudorandomDraws(options.damping), table, seeds, options.walks);
  }
};

}  // namespace

std::unique_ptr<Walker> make_pseudorandom_walker() {
  return std::make_unique<PseudorandomWalker>();
}

}  // namespace lacuna::kernels::cuda
